"""Execute a notebook with papermill, in a kernel of the interpreter that is running."""

import ast
import logging
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import nbformat
import papermill
from ipykernel.kernelspec import write_kernel_spec
from IPython.core.inputtransformer2 import TransformerManager
from nbclient.exceptions import DeadKernelError
from traitlets.config import Config

KERNEL = "drfkit-launcher"
# Python otherwise spends seconds collecting garbage during the imports, and as many taking torch apart at exit.
HASTE = "__import__('gc').set_threshold(50_000); __import__('atexit').register(__import__('os')._exit, 0)"
LONGEST_TMPDIR = 70  # bytes; a socket's whole path may have 103 on macOS
# papermill takes an annotated parameter for an unknown one, and `launch` itself reports a kernel's death.
NOISE = ("Passed unknown parameter", "Kernel died")

logging.getLogger("papermill").addFilter(lambda entry: not entry.getMessage().startswith(NOISE))


def _literal(path: Path) -> str:
    """papermill reads a path as a format string."""
    return str(path).replace("{", "{{").replace("}", "}}")


def declared_parameters(notebook: Path) -> list[str]:
    """The names assigned in the cell tagged `parameters`."""
    cells = nbformat.read(notebook, as_version=4).cells
    source = next((cell.source for cell in cells if "parameters" in cell.metadata.get("tags", ())), "")
    try:
        statements = ast.parse(TransformerManager().transform_cell(source)).body
    except SyntaxError as error:
        raise ValueError(f"The parameters cell of {notebook} is not Python: {error}") from None
    parts = (part for line in statements if isinstance(line, ast.Assign | ast.AnnAssign) for part in ast.walk(line))
    return [part.id for part in parts if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store)]


def launch(notebook: Path, executed: Path, parameters: dict[str, Any]) -> str:
    """Run `notebook`, save it as `executed`, and pass on what it prints. Returns what went wrong, if anything."""
    print(f"Running {notebook.stem}", flush=True)
    executed.parent.mkdir(parents=True, exist_ok=True)
    too_long = os.name == "posix" and len(os.fsencode(tempfile.gettempdir())) > LONGEST_TMPDIR
    with tempfile.TemporaryDirectory(dir="/tmp" if too_long else None) as folder:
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
        except DeadKernelError:
            return f"The kernel of {notebook.stem} died, perhaps for lack of memory. Its finished runs are kept."
    return ""
