"""Train the runs that have no record yet."""

import functools
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from torch_geometric.data import Data

from .. import checks, datasets
from ..datasets import GraphSet
from ..storage import cache_folder, fingerprint
from . import graph_methods, node_methods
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


def _run(cell: Cell, data: Data | GraphSet, seeds: list[int], out: Path, device: torch.device, force: bool) -> None:
    """Train seeds that advance together, and write their records."""
    version, start = str(datasets.CATALOGUE[cell.dataset].fingerprint()), time.perf_counter()
    checkpoint = cache_folder() / "checkpoints" / f"{fingerprint(cell.path(out.resolve(), seeds[0], version))}.pt"
    if force:
        checkpoint.unlink(missing_ok=True)
    if isinstance(data, GraphSet):
        results = [graph_methods.result(cell.method, data, seeds[0], str(device), cell.settings, checkpoint)]
    else:
        results = list(node_methods.results(cell.method, data, seeds, str(device), cell.settings))
    seconds = {"seconds": round((time.perf_counter() - start) / len(seeds), 3)}
    hardware = torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu"
    for seed, result in zip(seeds, results, strict=True):
        write_record(
            out, cell, seed, version, seconds | result | {"device": hardware, "threads": torch.get_num_threads()}
        )
    checkpoint.unlink(missing_ok=True)


def execute(jobs: Sequence[Job], out: Path, device: str = "auto", force: bool = False) -> Tally:
    """Write a record under `out` as each run ends, and print progress. `force` trains finished runs again."""
    where = checks.device(device)
    datasets.require(job.cell.dataset for job in jobs)
    load = functools.lru_cache(maxsize=1)(datasets.load)
    wanted = sum(len(job.seeds) for job in jobs)
    total, trained = wanted if force else sum(len(job.missing(out)) for job in jobs), 0
    for job in jobs:
        seeds = list(job.seeds) if force else job.missing(out)
        if not seeds:
            continue
        data, began = load(job.cell.dataset), time.perf_counter()
        size = max(1, NODES_AT_ONCE // data.num_nodes) if job.cell.method in node_methods.METHODS else 1
        for batch in (seeds[first : first + size] for first in range(0, len(seeds), size)):
            _run(job.cell, data, batch, out, where, force)
            trained += len(batch)
            if batch[-1] == seeds[-1] or time.perf_counter() - began > 10:
                print(f"[{trained}/{total}] {job.label}", flush=True)
                began = time.perf_counter()
    return Tally(trained, wanted - trained)
