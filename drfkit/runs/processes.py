"""Runs in several processes of this machine."""

import contextlib
import dataclasses
import functools
import itertools
import multiprocessing
import os
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

import joblib
import torch
from filelock import FileLock, Timeout

from .worker import Job, Outcome, Worker


@functools.lru_cache(maxsize=1)
def _seat(folder: str) -> tuple[int, FileLock]:
    """The lowest number that no other process of this sweep has. It is held for as long as the lock is."""
    for number in itertools.count():
        with contextlib.suppress(Timeout):
            (lock := FileLock(Path(folder) / str(number), blocking=False)).acquire()
            break
    return number, lock


@functools.cache
def _end_with(parent: int) -> None:
    """End this process when the one that started it does, even by `kill -9`."""

    def watch() -> None:
        if os.name == "nt" and (process := multiprocessing.parent_process()):  # there an orphan keeps its parent's id
            process.join()
        else:
            while os.getppid() == parent:
                time.sleep(0.5)
        os._exit(1)

    if parent != os.getpid():
        threading.Thread(target=watch, daemon=True).start()


def _run(worker: Worker, job: Job, seats: str, parent: int, wait: bool) -> Outcome:
    _end_with(parent)
    if worker.device == "cuda":
        worker = dataclasses.replace(worker, device=f"cuda:{_seat(seats)[0] % torch.cuda.device_count()}")
    return worker(job, wait)


def in_processes(count: int, worker: Worker, jobs: list[Job]) -> Iterator[Outcome]:
    """The processes share torch's threads and, under device="cuda", are dealt to the GPUs in turn.

    What another command is training comes last.
    """
    threads = max(1, torch.get_num_threads() // count)

    def outcomes(some: list[Job]) -> Iterator[Outcome]:
        with joblib.parallel_config("loky", inner_max_num_threads=threads):
            parallel = joblib.Parallel(count, return_as="generator_unordered", batch_size=1, pre_dispatch=count)
        for outcome in parallel([joblib.delayed(_run)(worker, job, seats, os.getpid(), job in busy) for job in some]):
            left.remove(outcome.job)
            if outcome.busy:
                busy.append(outcome.job)
                left.append(outcome.job)
            else:
                yield outcome

    busy: list[Job] = []
    left, worker = list(jobs), dataclasses.replace(worker, out=worker.out.absolute())  # joblib reuses processes
    with tempfile.TemporaryDirectory() as seats:
        while left:
            try:
                yield from outcomes(list(left))
            except BrokenProcessPool:  # one died and took the pool with it, so each suspect runs alone
                for job in left[:count]:
                    try:
                        yield from outcomes([job])
                    except BrokenProcessPool:
                        left.remove(job)
                        yield Outcome(job, error="Its process was killed, perhaps for lack of memory.")
