"""The missing `paper` runs, most valuable first, for a machine that is ours for a limited time."""

import functools
import json
import signal
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import joblib
import torch

from .. import checks, datasets
from ..runs import Job, Worker, execute
from ..runs.execute import in_turn
from ..runs.processes import in_processes
from ..storage import write_text
from ..training.device_check import check
from . import PLANS

FIRST: list[tuple[str, dict[str, str]]] = [
    ("lrgb", {"datasets": "peptides-func", "models": "drew_gcn_lappe,gcn,gcn_tuned", "seeds": "0"}),
    ("node_classification", {"datasets": "cornell,texas,wisconsin"}),
    ("node_classification", {"seeds": "0-2"}),
    ("zinc_mixing", {"tables": "mixing", "seeds": "0"}),
    ("graph_classification", {"seeds": "0-2"}),
    ("ablations", {"seeds": "0-2"}),
    ("smoothing_squashing", {"seeds": "0"}),
    ("qm9", {"targets": "all", "seeds": "0"}),
]


class TimeIsUp(BaseException):
    """Not an `Exception`, which would count as a failed run."""


def backlog() -> Iterator[Job]:
    """Every run whose data is present, once: `FIRST`, and then the rest."""
    listed = set()
    for name, part in [*FIRST, *((name, {}) for name in PLANS)]:
        jobs = PLANS[name](profile="paper", **part).jobs
        for job in sorted(jobs, key=lambda own: not (part and own.cell.method.startswith(("drew", "mpnndrf")))):
            seeds = tuple(seed for seed in job.seeds if (repr(job.cell), seed) not in listed)
            listed |= {(repr(job.cell), seed) for seed in seeds}
            if seeds and not datasets.missing_files(job.cell.dataset):
                yield job._replace(seeds=seeds)


def _triton_is_better(device: str, out: Path) -> bool:
    """Checked in another process, because a fault in a kernel spoils the process's GPU for good."""
    found: dict[str, Any]
    try:
        (found,) = joblib.Parallel(2)([joblib.delayed(check)(device)])
    except Exception as error:
        found = {"use": False, "failure": repr(error)}
    about = {"device": torch.cuda.get_device_name(device), "torch": torch.__version__}
    write_text(out / "device-check.json", text := json.dumps(about | found, indent=2) + "\n")
    print(text, "Using the Triton forms." if found["use"] else "Using plain torch.", sep="", flush=True)
    return found["use"]


def work(minutes: float, out: Path, device: str = "cuda", jobs: int = 1) -> None:
    """Check and time the Triton forms if `device` is a GPU, then train until the time is up."""

    def stop(*_: Any) -> None:
        raise TimeIsUp

    on_gpu, began = checks.device(device).type == "cuda", time.time()
    backend: Any = functools.partial(in_processes, jobs) if checks.whole("jobs", jobs) > 1 else in_turn
    before = signal.signal(signal.SIGALRM, stop)
    signal.setitimer(signal.ITIMER_REAL, 60 * checks.number("minutes", minutes, positive=True))
    try:
        gpu = ["triton"] * (on_gpu and _triton_is_better(device, out))
        if not (todo := list(backlog())):
            raise ValueError("There is nothing to run. Put data into DRFKIT_DATA with `drfkit data`.")
        execute(todo, Worker(out, device, gpu=gpu), backend)
    except TimeIsUp:
        print("Time is up. The run in hand resumes from its checkpoint, if it has one.")
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
        new = sum(path.stat().st_mtime >= began for path in out.glob("runs/*/*/*.json"))
        print(f"Wrote {new} records. To merge them, copy {out / 'runs'} into another reports folder.")
