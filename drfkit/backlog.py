"""The missing runs, most valuable first, for a machine that is ours for a limited time."""

import _thread
import dataclasses
import functools
import json
import signal
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import joblib
import torch

from . import checks, datasets
from .device_check import check
from .plans import EXPERIMENTS
from .plans.graph_classification import TABLE_5, TABLE_12
from .plans.node_classification import TITLES
from .plans.shared.papers import PAPER_SETS
from .plans.shared.rival_searches import ON_GRAPHS, ON_NODES
from .runs import Job, Worker, execute
from .runs.execute import in_turn
from .runs.processes import in_processes
from .storage import write_text

REMINDER_SECONDS = 20


class TimeIsUp(BaseException):
    """Not an `Exception`, which would count as a failed run."""


def _jobs(notebook: str, only: dict[str, Collection[Any]] | None = None, /, **parameters: Any) -> list[Job]:
    """Of the `paper` profile unless another is given, and `only` at these places."""
    plan, places = EXPERIMENTS[notebook](**{"profile": "paper"} | parameters), (only or {}).items()
    entries = [entry for entry in plan.entries if all(entry.place[name] in values for name, values in places)]
    return dataclasses.replace(plan, entries=entries).jobs


def _by_value() -> Iterator[Job]:
    """First one run or a few for each published claim, then more seeds, then everything else."""
    peptides = functools.partial(_jobs, "lrgb", datasets="peptides-func")
    yield from peptides(models="drew_gcn_lappe_released", seeds="0")

    yield from _jobs("zinc_mixing", tables="mixing", seeds="0-2")
    yield from _jobs("zinc_mixing", {"percentile": range(0, 101, 20)}, tables="quantile", seeds="0")
    yield from _jobs("zinc_mixing", {"layers": (7, 11, 16, 32)}, tables="depth", seeds="0")

    yield from peptides(models="gcn_tuned", seeds="0")
    yield from peptides(models="gcn", seeds="0")
    yield from _jobs("node_classification", tables="4", models=["majority", *TITLES, "mpnndrf_paper"], seeds="0-2")
    yield from _jobs("node_classification", tables="sound", models="mpnndrf", seeds="0-2")
    yield from _jobs("node_classification", tables="4", models=list(ON_NODES), seeds="0-2")

    yield from _jobs("qm9", targets="mu", models="drew_gin_nu1_released", seeds="0")
    yield from _jobs("qm9", profile="ten_epochs")

    rows = ["majority", "no_edges", "mpnndrf_paper"]
    for name in PAPER_SETS:  # the paper gives no epochs for Table 5, so the quick profile's serve
        part = {"datasets": name, "models": [*rows, *TABLE_5], "seeds": "0-2" if name == "dd" else "0-9"}
        yield from _jobs("graph_classification", profile="quick", tables="5", **part)
    searches = {"datasets": list(PAPER_SETS), "models": list(ON_GRAPHS), "seeds": "0-2"}
    yield from _jobs("graph_classification", profile="quick", tables="5", **searches)
    yield from _jobs("graph_classification", tables="12", models=[*rows, *TABLE_12], seeds="0")

    yield from _jobs("smoothing_squashing", tables="3", seeds="0-2")
    yield from _jobs("remedies")
    yield from peptides(models="drew_gcn_lappe", seeds="0")

    yield from peptides(models="drew_gcn", seeds="0-2")
    yield from peptides(seeds="0-2")
    yield from _jobs("drew_depth", tables="depth")
    for notebook in ("qm9", *EXPERIMENTS):
        yield from _jobs(notebook)


def backlog() -> Iterator[Job]:
    """Every run whose data is present, once."""
    listed = set()
    for job in _by_value():
        seeds = tuple(seed for seed in job.seeds if (job.cell.key, seed) not in listed)
        listed |= {(job.cell.key, seed) for seed in seeds}
        if seeds and not datasets.missing_files(job.cell.dataset):
            yield job._replace(seeds=seeds)


@contextmanager
def _time_limit(seconds: float) -> Iterator[None]:
    """Raise `TimeIsUp` in the main thread. It goes by way of SIGTERM, since Windows has no alarm signal."""
    expired, ended = threading.Event(), threading.Event()

    def stop(number: int, _: Any) -> None:
        raise TimeIsUp if expired.is_set() else SystemExit(128 + number)

    def watch() -> None:
        wait = seconds
        while not ended.wait(wait):  # more than once, as a callback from the compiler would swallow the exception
            expired.set()
            _thread.interrupt_main(signal.SIGTERM)
            wait = REMINDER_SECONDS

    before = signal.signal(signal.SIGTERM, stop)
    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        ended.set()
        signal.signal(signal.SIGTERM, before)


def _triton_is_better(device: str, out: Path) -> bool:
    """Checked in another process, because a fault in a kernel spoils the process's GPU for good."""
    outcome: dict[str, Any]
    try:
        (outcome,) = joblib.Parallel(2)([joblib.delayed(check)(device)])
    except Exception as error:
        outcome = {"use": False, "failure": repr(error)}
    about = {"device": torch.cuda.get_device_name(device), "torch": torch.__version__}
    write_text(out / "device-check.json", text := json.dumps(about | outcome, indent=2) + "\n")
    print(text, "Using the Triton forms." if outcome["use"] else "Using plain torch.", sep="", flush=True)
    return outcome["use"]


def work(minutes: float, out: Path, device: str = "cuda", jobs: int = 1) -> None:
    """Check and time the Triton forms if `device` is a GPU, then train until the time is up."""
    on_gpu, began = checks.device(device).type == "cuda", time.time()
    backend: Any = functools.partial(in_processes, jobs) if checks.whole("jobs", jobs) > 1 else in_turn
    seconds = 60 * checks.number("minutes", minutes, positive=True)
    try:
        with _time_limit(seconds):
            gpu = ["triton"] * (on_gpu and _triton_is_better(device, out))
            if not (todo := list(backlog())):
                raise ValueError("There is nothing to run. Put data into DRFKIT_DATA with `drfkit data`.")
            execute(todo, Worker(out, device, gpu=gpu), backend)
    except TimeIsUp:
        print("Time is up. A run on a set of graphs will resume from its checkpoint.")
    finally:
        new = sum(path.stat().st_mtime >= began for path in out.glob("runs/*/*/*.json"))
        print(f"Wrote {new} records. To merge them, copy runs, weights and checkpoints from {out} to another folder.")
