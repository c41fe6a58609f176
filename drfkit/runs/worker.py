"""Train some seeds of one cell and record them, in whichever process or on whichever machine."""

import contextlib
import functools
import shutil
import time
import traceback
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import torch
from filelock import FileLock, Timeout
from torch_geometric.data import Data

from .. import checks, datasets, kernels
from ..datasets import GraphSet
from ..storage import cache_folder, fingerprint
from . import graph_methods, node_methods
from .plugins import load_plugin
from .records import Cell, read_cell, write_record


class Job(NamedTuple):
    label: str
    cell: Cell
    seeds: tuple[int, ...]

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


@dataclass(frozen=True)
class Worker:
    """Records and checkpoints older than `since` count for nothing, so a forced sweep can itself be resumed."""

    out: Path
    device: str = "auto"
    plugins: Sequence[Path] = ()
    since: float = 0
    gpu: Sequence[str] = ()  # of "triton" and "deterministic"

    def load_plugins(self) -> None:
        for plugin in self.plugins:
            load_plugin(plugin)

    def __call__(self, job: Job, wait: bool = True) -> Outcome:
        """The job's seeds advance together. A failure is returned, not raised."""
        try:
            version = str(datasets.CATALOGUE[job.cell.dataset].fingerprint())
            key = fingerprint(job.cell.path(self.out.resolve(), job.seeds[0], version))
            with _claim(cache_folder() / "locks" / key, wait), kernels.on_gpu(**dict.fromkeys(self.gpu, True)):
                if seeds := job.missing(self.out, self.since):
                    self._train(job.cell, seeds, version, cache_folder() / "checkpoints" / f"{key}.pt")
            return Outcome(job, len(seeds))
        except Timeout:
            return Outcome(job, busy=True)
        except Exception as error:
            where = traceback.extract_tb(error.__traceback__)[-1]
            place = "" if isinstance(error, ValueError) else f" ({where.filename}, line {where.lineno})"
            return Outcome(job, error=f"{type(error).__name__}: {error}{place}")

    def _train(self, cell: Cell, seeds: list[int], version: str, checkpoint: Path) -> None:
        def forget() -> None:
            shutil.rmtree(checkpoint) if checkpoint.is_dir() else checkpoint.unlink(missing_ok=True)

        if checkpoint.exists() and checkpoint.stat().st_mtime < self.since:
            forget()
        data, device, start = loaded(cell.dataset, version), checks.device(self.device), time.perf_counter()
        if isinstance(data, GraphSet):
            results = [graph_methods.result(cell.method, data, seeds[0], str(device), cell.settings, checkpoint)]
        else:
            results = list(node_methods.results(cell.method, data, seeds, str(device), cell.settings))
        seconds = {"seconds": round((time.perf_counter() - start) / len(seeds), 3)}
        hardware = {
            "device": torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu",
            "threads": torch.get_num_threads(),
            "kernels": "numba" if device.type == "cpu" else "triton" if "triton" in self.gpu else "torch",
            "deterministic": device.type == "cpu" or torch.are_deterministic_algorithms_enabled(),
        }
        for seed, result in zip(seeds, results, strict=True):
            write_record(self.out, cell, seed, version, seconds | result | hardware)
        forget()
