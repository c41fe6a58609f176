"""Runs on a Slurm cluster, through submitit. The nodes must see this environment, the data, the cache and `out`."""

import dataclasses
import math
import os
import re
import shutil
import subprocess
import time
import tomllib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch

from .. import checks
from ..locations import cache_folder
from .execute import in_turn
from .worker import Job, Outcome, Worker

DEFAULTS: dict[str, Any] = {"job_name": "drfkit", "time": 60, "cpus_per_task": 2, "array_parallelism": 256}
UNTIMED_SECONDS = 300
REQUEUES = 100  # after a time limit
POLL_SECONDS = 5


@dataclasses.dataclass
class Pack:
    """What one task of a job array does. When it is requeued, it skips what has finished and resumes the rest."""

    worker: Worker
    jobs: list[Job]

    def __call__(self) -> list[Outcome]:
        torch.set_num_threads(int(os.environ["SLURM_CPUS_PER_TASK"]))
        outcomes = in_turn(self.worker, self.jobs)
        return [ended if ended.error else ended._replace(trained=len(ended.job.seeds)) for ended in outcomes]

    def checkpoint(self) -> Any:
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self)


def packs(jobs: list[Job], seconds: Callable[[Job], float], limit: float) -> list[list[Job]]:
    """Consecutive jobs, which share their data, up to an estimate of `limit` seconds. A longer one goes alone."""
    packed: list[list[Job]] = []
    room = -math.inf
    for job in jobs:
        cost = len(job.seeds) * (UNTIMED_SECONDS if math.isnan(each := seconds(job)) else each)
        if cost > room:
            packed.append([])
            room = limit
        packed[-1].append(job)
        room -= cost
    return packed


class Slurm:
    """A TOML file of submitit's Slurm parameters. `pack_minutes`, by default half of `time`, is a task's share."""

    def __init__(self, file: str | Path) -> None:
        try:
            from submitit.slurm.slurm import SlurmExecutor
        except ImportError:
            raise ValueError("slurm needs submitit: pip install submitit") from None
        try:
            given = tomllib.loads(Path(file).expanduser().read_text(encoding="utf-8-sig"))
        except (OSError, ValueError) as error:
            raise ValueError(
                f"slurm must name a TOML file with lines such as partition = 'gpu'. {file}: {error}"
            ) from None
        legal = [*sorted(SlurmExecutor._valid_parameters()), "pack_minutes"]
        self.parameters = DEFAULTS | {
            checks.known("Slurm setting", name, legal): value for name, value in given.items()
        }
        minutes = checks.whole("time, in minutes,", self.parameters["time"])
        self.limit = 60 * checks.number("pack_minutes", self.parameters.pop("pack_minutes", minutes / 2))

    def __call__(self, seconds: Callable[[Job], float], worker: Worker, jobs: list[Job]) -> Iterator[Outcome]:
        import submitit

        if not shutil.which("sbatch"):
            raise ValueError("slurm needs the command sbatch, which is not on this machine's PATH.")
        executor = submitit.SlurmExecutor(logs := cache_folder().absolute() / "slurm", max_num_timeout=REQUEUES)
        worker = dataclasses.replace(worker, out=worker.out.absolute())
        work = [Pack(worker, pack) for pack in packs(jobs, seconds, self.limit)]
        size = _largest_array() or len(work)
        arrays = [work[first : first + size] for first in range(0, len(work), size)]
        tasks: dict[Any, Pack] = {}
        at_once = max(1, self.parameters["array_parallelism"] // len(arrays))
        executor.update_parameters(**self.parameters | {"array_parallelism": at_once})
        try:
            for array in arrays:
                tasks |= dict(zip(executor.submit_array(array), array, strict=True))
        except submitit.core.utils.FailedJobError as error:
            raise ValueError(
                f"Slurm took {len(tasks)} of {len(work)} tasks and refused the rest. If they are too many, raise "
                f"pack_minutes, which is {self.limit / 60:g}. {error}"
            ) from None
        print(f"Submitted {len(tasks)} Slurm tasks, which go on if this command stops. Logs are in {logs}.", flush=True)
        while tasks:
            time.sleep(POLL_SECONDS)
            queued = _queued()
            for task in [task for task in tasks if queued is not None and task.job_id not in queued]:
                yield from _outcomes(task, tasks.pop(task))


def _largest_array() -> int | None:
    """The cluster's limit on the tasks of one array, if it tells."""
    if not shutil.which("scontrol"):
        return None
    config = subprocess.run(["scontrol", "show", "config"], capture_output=True).stdout
    return min(map(int, re.findall(rb"(?:MaxArraySize|max_array_tasks)\s*=\s*(\d+)", config)), default=None)


def _queued() -> list[str] | None:
    """None if Slurm does not answer. submitit would ask `sacct`, which not every cluster has."""
    answer = subprocess.run(["squeue", "--me", "--all", "--array", "--noheader", "--format=%i"], capture_output=True)
    return None if answer.returncode else answer.stdout.decode().split()


def _outcomes(task: Any, pack: Pack) -> Iterator[Outcome]:
    """Of a task that has left the queue. If it left no result, its records say how far it came."""
    for _ in range(3):  # a shared file system may lag
        if not task.paths.result_pickle.exists():
            time.sleep(POLL_SECONDS)
    if task.paths.result_pickle.exists() and not task.exception():
        yield from task.result()
        return
    for job in pack.jobs:
        lost = tuple(job.missing(pack.worker.out, pack.worker.since))
        problem = f"Slurm task {task.job_id} ended early. See {task.paths.stderr}."
        yield Outcome(job._replace(seeds=lost), error=problem) if lost else Outcome(job, len(job.seeds))
