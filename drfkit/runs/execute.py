"""Train the runs that have no record yet."""

import functools
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch

from .. import checks, datasets
from .methods import METHODS, results
from .records import Cell, read_cell, write_record

NODES_AT_ONCE = 8000  # summed over the seeds that advance together; it bounds what an interruption loses


class Job(NamedTuple):
    label: str
    cell: Cell
    seeds: tuple[int, ...]

    def missing(self, out: Path) -> list[int]:
        done = read_cell(out, self.cell)
        return [seed for seed in self.seeds if seed not in done]


class Tally(NamedTuple):
    trained: int
    reused: int

    def __str__(self) -> str:
        return f"Trained {self.trained} runs and reused {self.reused}."


def execute(jobs: Sequence[Job], out: Path, device: str = "auto", force: bool = False) -> Tally:
    """Write a record under `out` as each run ends, and print progress. `force` trains finished runs again."""
    where = checks.device(device)
    datasets.require(job.cell.dataset for job in jobs)
    hardware = torch.cuda.get_device_name(where) if where.type == "cuda" else "cpu"
    load = functools.lru_cache(maxsize=1)(datasets.load)
    wanted = sum(len(job.seeds) for job in jobs)
    total, trained = wanted if force else sum(len(job.missing(out)) for job in jobs), 0
    for job in jobs:
        cell, seeds = job.cell, list(job.seeds) if force else job.missing(out)
        if not seeds:
            continue
        data, version = load(cell.dataset), str(datasets.data_fingerprint(cell.dataset))
        size, began = max(1, NODES_AT_ONCE // data.num_nodes) if cell.method in METHODS else 1, time.perf_counter()
        for batch in (seeds[first : first + size] for first in range(0, len(seeds), size)):
            start = time.perf_counter()
            finished = list(results(cell.method, data, batch, str(where), cell.settings))
            cost = {"seconds": round((time.perf_counter() - start) / len(batch), 3), "device": hardware}
            for seed, result in zip(batch, finished, strict=True):
                write_record(out, cell, seed, version, result | cost | {"threads": torch.get_num_threads()})
            trained += len(batch)
            if batch[-1] == seeds[-1] or time.perf_counter() - began > 10:
                print(f"[{trained}/{total}] {job.label}", flush=True)
                began = time.perf_counter()
    return Tally(trained, wanted - trained)
