"""Train the runs that have no record yet: here, on several cores or GPUs, or on a cluster."""

import dataclasses
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from .. import checks, datasets
from .records import reading_once
from .worker import Job, Outcome, Worker, loaded

NODES_AT_ONCE = 8000  # summed over the seeds that advance together; it bounds what an interruption loses
QUIET_SECONDS = 10

Backend = Callable[[Worker, list[Job]], Iterator[Outcome]]


class Tally(NamedTuple):
    trained: int
    reused: int

    def __str__(self) -> str:
        return f"Trained {self.trained} runs and reused {self.reused}."


class RunsFailed(ValueError):
    """Raised once all the other runs have finished."""

    def __init__(self, failures: list[Outcome], tally: Tally) -> None:
        seeds: dict[tuple[str, str], list[int]] = {}
        for failure in failures:
            seeds.setdefault((failure.job.label, failure.error), []).extend(failure.job.seeds)
        lines = [f"  {label}, seeds {sorted(failed)}: {error}" for (label, error), failed in seeds.items()]
        super().__init__("\n".join([f"{sum(map(len, seeds.values()))} runs failed. {tally}", *lines]))
        self.tally = tally


def pieces(jobs: Sequence[Job], worker: Worker) -> list[Job]:
    """The missing runs, as groups of seeds that advance together."""
    groups = []
    for job in jobs:
        seeds, source, size = job.missing(worker.out, worker.since), datasets.CATALOGUE[job.cell.dataset], 1
        if seeds and job.cell.procedure.lockstep:
            size = max(1, NODES_AT_ONCE // loaded(source.name, source.fingerprint()).num_nodes)
        groups += [job._replace(seeds=tuple(seeds[first : first + size])) for first in range(0, len(seeds), size)]
    return groups


def in_turn(worker: Worker, jobs: list[Job]) -> Iterator[Outcome]:
    """What another process is training comes last, by when it is usually done."""
    later = []
    for job in jobs:
        if (outcome := worker(job, wait=False)).busy:
            later.append(job)
        else:
            yield outcome
    yield from map(worker, later)


def _say(line: str) -> None:
    """A label such as ν1DRew-GIN must not stop a sweep whose output goes to a file on Windows."""
    encoding = sys.stdout.encoding or "utf-8"
    print(line.encode(encoding, "backslashreplace").decode(encoding), flush=True)


def execute(jobs: Sequence[Job], worker: Worker, backend: Backend = in_turn) -> Tally:
    """Write a record as each run ends, and print progress."""
    datasets.require(job.cell.dataset for job in jobs)
    with reading_once():
        work = pieces(jobs, worker)
    if work and worker.device == "auto":  # once, not in each process
        worker = dataclasses.replace(worker, device=str(checks.device("auto")))
    total, last = sum(len(job.seeds) for job in work), {job.label: job for job in work}
    ended, trained, failures, printed = 0, 0, [], time.perf_counter()
    for outcome in backend(worker, work) if work else ():
        job, trained, ended = outcome.job, trained + outcome.trained, ended + len(outcome.job.seeds)
        failures += [outcome] * bool(outcome.error)
        if outcome.error or job == last[job.label] or ended == total or time.perf_counter() - printed > QUIET_SECONDS:
            _say(f"[{ended}/{total}] {job.label}" + f" failed: {outcome.error}" * bool(outcome.error))
            printed = time.perf_counter()
    tally = Tally(
        trained, sum(len(job.seeds) for job in jobs) - trained - sum(len(failure.job.seeds) for failure in failures)
    )
    if failures:
        raise RunsFailed(failures, tally)
    return tally
