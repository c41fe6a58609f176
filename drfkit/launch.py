"""Execute a notebook with papermill, in a kernel of the interpreter that is running."""

import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import papermill
from ipykernel.kernelspec import write_kernel_spec
from traitlets.config import Config

KERNEL = "drfkit-launcher"
# Python otherwise spends seconds collecting garbage during the imports, and as many taking torch apart at exit.
HASTE = "__import__('gc').set_threshold(50_000); __import__('atexit').register(__import__('os')._exit, 0)"


def _literal(path: Path) -> str:
    """papermill reads a path as a format string."""
    return str(path).replace("{", "{{").replace("}", "}}")


def declared_parameters(notebook: Path) -> list[str]:
    """The names assigned in the cell tagged `parameters`."""
    return list(papermill.inspect_notebook(_literal(notebook)))


def launch(notebook: Path, executed: Path, parameters: dict[str, Any]) -> str:
    """Run `notebook`, save it as `executed`, and pass on what it prints. Returns what went wrong, if anything."""
    print(f"Running {notebook.stem}", flush=True)
    executed.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        # The kernel named python3 may belong to another environment.
        quiet = ["--IPKernelApp.log_level=CRITICAL"]  # or it reports its own shutdown as an error
        write_kernel_spec(
            Path(folder) / "kernels" / KERNEL, extra_arguments=[*quiet, f"--IPKernelApp.exec_lines={HASTE}"]
        )
        os.environ["JUPYTER_PATH"] = folder
        sockets = {"transport": "ipc", "ip": f"{folder}/socket"} if os.name == "posix" else {}  # private, unlike ports
        try:
            papermill.execute_notebook(
                _literal(notebook),
                _literal(executed),
                parameters,
                kernel_name=KERNEL,
                progress_bar=False,
                request_save_on_cell_execute=False,
                stdout_file=sys.stdout,
                stderr_file=sys.stderr,
                config=Config(KernelManager=Config(sockets)),
            )
        except papermill.PapermillExecutionError as error:
            return f"{error.ename}: {error.evalue}\nThe traceback is in {executed}."
    return ""
