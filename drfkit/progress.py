"""Signs of life while a person waits: one bar of epochs, which comes after a moment and goes at the end."""

import multiprocessing
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any

QUIET_SECONDS = 1.5

_bar: ContextVar[Any] = ContextVar("bar", default=None)


def _watched() -> bool:
    """papermill and nbval, whose outputs are saved, tell the kernel that nobody is there to type."""
    if multiprocessing.parent_process():
        return False
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if kernel := getattr(shell, "kernel", None):
        return bool(kernel.get_parent().get("content", {}).get("allow_stdin"))
    return sys.stderr is not None and sys.stderr.isatty()


@contextmanager
def counting_epochs(title: str, total: int | None = None, done: int = 0) -> Iterator[None]:
    """Within another, as in the many trainings of a search, the epochs count on the outer bar."""
    if _bar.get() is not None or not _watched():
        yield
        return
    from tqdm.auto import tqdm

    bar = tqdm(desc=title, total=total, initial=done, unit=" epochs", delay=QUIET_SECONDS, leave=False, miniters=0)
    token = _bar.set(bar)
    try:
        yield
    finally:
        _bar.reset(token)
        bar.total = None  # or a notebook keeps the bar of a run that stopped early, in red
        bar.close()


@contextmanager
def doing(stage: str) -> Iterator[None]:
    """Name a stage beside the bar."""
    if (bar := _bar.get()) is not None:
        bar.set_postfix_str(stage, refresh=False)
    yield


def advance(epochs: int = 1) -> None:
    """With 0, only the clock moves."""
    if (bar := _bar.get()) is not None:
        bar.update(epochs)


def say(line: str) -> None:
    """Print a line for the log, clear of the bar."""
    with nullcontext() if (bar := _bar.get()) is None else bar.external_write_mode():
        print(line, flush=True)
