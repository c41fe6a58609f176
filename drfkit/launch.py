"""Execute a notebook with papermill, in a kernel of the interpreter that is running."""

import logging
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import papermill
from ipykernel.kernelspec import write_kernel_spec
from nbclient.exceptions import DeadKernelError
from traitlets.config import Config

KERNEL = "drfkit-launcher"
# Python otherwise spends seconds searching torch for garbage, as it is imported.
LESS_COLLECTING = "__import__('gc').set_threshold(50_000)"
LONGEST_TMPDIR = 70  # bytes; a socket's whole path may have 103 on macOS
SHUTDOWN_SECONDS = 30.0  # a kernel that is killed before it has ended leaves a warning about numba's semaphore
# papermill takes an annotated parameter for an unknown one, and `launch` itself reports a kernel's death.
NOISE = ("Passed unknown parameter", "Kernel died")

logging.getLogger("papermill").addFilter(lambda entry: not entry.getMessage().startswith(NOISE))


def _literal(path: Path) -> str:
    """papermill reads a path as a format string."""
    return str(path).replace("{", "{{").replace("}", "}}")


def launch(notebook: Path, executed: Path, parameters: dict[str, Any], cwd: Path) -> str:
    """Run `notebook` in `cwd`, save it as `executed`, and pass on what it prints. Returns what went wrong, or ""."""
    print(f"Running {notebook.stem}", flush=True)
    executed.parent.mkdir(parents=True, exist_ok=True)
    too_long = os.name == "posix" and len(os.fsencode(tempfile.gettempdir())) > LONGEST_TMPDIR
    with tempfile.TemporaryDirectory(dir="/tmp" if too_long else None) as folder:
        # The kernel named python3 may belong to another environment.
        quiet = ["--IPKernelApp.log_level=CRITICAL"]  # or it reports its own shutdown as an error
        write_kernel_spec(
            Path(folder) / "kernels" / KERNEL, extra_arguments=[*quiet, f"--IPKernelApp.exec_lines={LESS_COLLECTING}"]
        )
        os.environ["JUPYTER_PATH"] = folder
        sockets = {"transport": "ipc", "ip": f"{folder}/socket"} if os.name == "posix" else {}  # private, unlike ports
        try:
            papermill.execute_notebook(
                _literal(notebook),
                _literal(executed.absolute()),
                parameters,
                kernel_name=KERNEL,
                language="python",
                cwd=cwd,
                progress_bar=False,
                request_save_on_cell_execute=False,
                stdout_file=sys.stdout,
                stderr_file=sys.stderr,
                config=Config(KernelManager=Config(sockets, shutdown_wait_time=SHUTDOWN_SECONDS)),
            )
        except papermill.PapermillExecutionError as error:
            return f"{error.ename}: {error.evalue}\nThe notebook as far as it ran is {executed}."
        except DeadKernelError:
            return f"The kernel of {notebook.stem} died, perhaps for lack of memory. Its finished runs are kept."
    return ""
