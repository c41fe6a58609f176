"""Errors as a user should meet them. drfkit's refusals need only their message, and a bug needs its place."""

import dis
import os
import sysconfig
import traceback
from pathlib import Path
from types import TracebackType
from typing import Any

PACKAGE = Path(__file__).parents[1]
INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


class Interrupted(KeyboardInterrupt):
    def __init__(self, out: Path) -> None:
        super().__init__(f"The finished runs are kept in {out}. Run this again to resume.")

    def _render_traceback_(self) -> list[str]:
        """What IPython shows in place of the traceback."""
        return [f"Interrupted. {self}"]


def interrupted(error: BaseException | None) -> bool:
    """numba turns an interrupt that arrives during a kernel into the cause of a SystemError."""
    return error is not None and (isinstance(error, KeyboardInterrupt) or interrupted(error.__cause__))


def is_refusal(error: BaseException) -> bool:
    """Whether it is a ValueError from one of drfkit's `raise` statements, and not from an operation that failed."""
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    if not isinstance(error, ValueError) or last is None:
        return False
    code = last.tb_frame.f_code
    return Path(code.co_filename).is_relative_to(PACKAGE) and dis.opname[code.co_code[last.tb_lasti]] == "RAISE_VARARGS"


def in_a_line(error: Exception) -> str:
    """With its place unless it is a refusal: the last one in the user's code, or else the very last."""
    text, frames = f"{type(error).__name__}: {error}", traceback.extract_tb(error.__traceback__)
    if is_refusal(error):
        return text
    users = [frame for frame in frames if not frame.filename.startswith((*INSTALLED, f"{PACKAGE}{os.sep}"))]
    where = (users or frames)[-1]
    return f"{text} (in {where.name}: {where.filename}, line {where.lineno})"


def _show(shell: Any, kind: type, error: Any, trace: TracebackType, tb_offset: int | None = None) -> None:
    """IPython's own display is kept, since it is what tells JupyterLab and papermill that the cell failed."""
    if is_refusal(error):
        error._render_traceback_ = lambda: [f"{kind.__name__}: {error}", "(%tb shows the traceback.)"]
    shell.showtraceback((kind, error, trace), tb_offset=tb_offset)
    vars(error).pop("_render_traceback_", None)


def shorten_refusals(shell: Any) -> None:
    """In an IPython shell, unless it has a handler of exceptions already."""
    if not shell.custom_exceptions:
        shell.set_custom_exc((ValueError,), _show)
