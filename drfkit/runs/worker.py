"""Train some seeds of one cell and record them, in whichever process or on whichever machine."""

import contextlib
import functools
import shutil
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout
from torch_geometric.data import Data

from .. import checks, datasets, kernels
from ..datasets import GraphSet
from .errors import in_a_line, interrupted
from .hardware import hardware
from .plugins import load_plugin
from .procedure import Run
from .records import Cell, beside, read_cell, write_record
from .weights import save_weights


class Job(NamedTuple):
    label: str
    cell: Cell
    seeds: tuple[int, ...]
    keeps_weights: bool = False

    def missing(self, out: Path, since: float = 0) -> list[int]:
        """The seeds without a record, or with one older than the time `since`."""
        done = read_cell(out, self.cell, since)
        return [seed for seed in self.seeds if seed not in done]


class Outcome(NamedTuple):
    job: Job
    trained: int = 0
    error: str = ""
    busy: bool = False  # another process has it


@functools.lru_cache(maxsize=1)
def loaded(name: str, version: str | None) -> Data | GraphSet:
    return datasets.load(name)


@contextlib.contextmanager
def _claim(path: Path, wait: bool) -> Iterator[None]:
    """The system frees the lock if its holder is killed. Where there can be no lock, work is at worst done twice."""
    lock = FileLock(path, blocking=wait)
    try:
        lock.acquire()
    except (OSError, NotImplementedError) as error:
        if isinstance(error, Timeout):
            raise
    try:
        yield
    finally:
        lock.release()


def _checked(fields: Any) -> dict[str, Any]:
    if not isinstance(fields, dict) or not isinstance(fields.get("scores"), dict):
        raise ValueError(f'A procedure must return a dict such as {{"scores": {{"test": 0.8}}}}, not {fields!r:.80}.')
    if taken := fields.keys() & {"format", "kind", "method", "dataset", "seed", "settings", "data", "revisions"}:
        raise ValueError(f"A procedure cannot return {taken.pop()!r}, which every record has already.")
    return fields | {"scores": {name: _number(value) for name, value in fields["scores"].items()}}


def _number(score: Any) -> float | None:
    """Python's float, from numpy's or torch's."""
    return score if score is None or isinstance(score, int) else float(score)


@dataclass(frozen=True)
class Worker:
    """Records older than `since` count for nothing. A checkpoint always counts: it is a run that has not finished."""

    out: Path
    device: str = "auto"
    plugins: Sequence[Path] = ()
    since: float = 0
    gpu: Sequence[str] = ()  # of "triton" and "deterministic"

    def __setstate__(self, state: dict[str, Any]) -> None:
        """It arrives in another process ahead of its jobs, whose procedures may use what the plugins define."""
        vars(self).update(state)
        for plugin in self.plugins:
            load_plugin(plugin)

    def __call__(self, job: Job, wait: bool = True) -> Outcome:
        """The job's seeds advance together. A failure is returned, not raised."""
        try:
            version = str(datasets.CATALOGUE[job.cell.dataset].fingerprint())
            checkpoint = job.cell.checkpoint(self.out, job.seeds[0], version)
            lock = checkpoint.with_suffix(".lock")
            with _claim(lock, wait), kernels.on_gpu(**dict.fromkeys(self.gpu, True)):
                if seeds := job.missing(self.out, self.since):
                    self._train(job, seeds, version, checkpoint)
            with contextlib.suppress(OSError):  # whoever claims the run next finds its record
                lock.unlink()
            return Outcome(job, len(seeds))
        except Timeout:
            return Outcome(job, busy=True)
        except Exception as error:
            if interrupted(error):
                raise KeyboardInterrupt from None
            return Outcome(job, error=in_a_line(error))

    def _train(self, job: Job, seeds: list[int], version: str, checkpoint: Path) -> None:
        cell = job.cell
        data, device, resumed = loaded(cell.dataset, version), checks.device(self.device), checkpoint.exists()
        machine, start, core_start = hardware(device, self.gpu), time.perf_counter(), time.process_time()
        weights = beside(cell.path(self.out, seeds[0], version), "weights")
        keep = functools.partial(save_weights, path=weights) if job.keeps_weights else None
        returned = cell.procedure.carry_out(Run(cell.method, data, cell.settings, seeds, str(device), checkpoint, keep))
        results = list(map(_checked, returned if cell.procedure.lockstep else [returned]))
        times = {"seconds": round((time.perf_counter() - start) / len(seeds), 3)}
        if not resumed:
            times["core_seconds"] = round((time.process_time() - core_start) / len(seeds), 3)
        for seed, result in zip(seeds, results, strict=True):
            write_record(self.out, cell, seed, version, times | result | machine)
        if checkpoint.is_dir():  # a search keeps one for each of its trainings
            shutil.rmtree(checkpoint)
        else:
            checkpoint.unlink(missing_ok=True)
