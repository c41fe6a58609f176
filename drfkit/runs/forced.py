"""A forced sweep remembers when it began, so that repeating it after an interruption does not start it again."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ..storage import fingerprint, write_text
from .execute import RunsFailed
from .worker import Job


def _marker(out: Path, jobs: Sequence[Job]) -> Path:
    return out / "checkpoints" / f"forced-{fingerprint([(job.cell.key, job.seeds) for job in jobs])}.txt"


def forced_since(out: Path, jobs: Sequence[Job]) -> float:
    """When an interrupted forced sweep of just these jobs began; now, if there is none."""
    marker = _marker(out, jobs)
    return float(marker.read_text()) if marker.exists() else time.time()


@contextmanager
def forcing(out: Path, jobs: Sequence[Job]) -> Iterator[float]:
    """Yield the time before which records count for nothing. It is kept until every run has had its turn."""
    marker, since = _marker(out, jobs), forced_since(out, jobs)
    if marker.exists():
        print(f"Going on with the forced runs begun on {time.ctime(since)}.", flush=True)
    write_text(marker, repr(since))
    try:
        yield since
    except RunsFailed:
        marker.unlink(missing_ok=True)
        raise
    marker.unlink(missing_ok=True)
