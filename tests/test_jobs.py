"""Sweeps that are shared, killed or partly broken, and reading their records back."""

import itertools
import json
import os
import subprocess
import sys
import time

import pandas as pd
import psutil
import pytest
import torch

import drfkit
from drfkit import backlog, plans
from drfkit.plans.shared.classification import NODE_BASELINE_REVISIONS
from drfkit.runs import Cell, Job, RunsFailed, Worker, processes
from drfkit.runs.procedure import PROCEDURES

SWEEP = {"datasets": "demo_homophilic", "tables": "sound", "models": "gcn,h2gcn,mpnndrf_paper", "seeds": "0-3"}
BROKEN = """
import os, drfkit

@drfkit.register_model("raises")
def raises(features, classes):
    raise KeyError("mistake")

@drfkit.register_model("dies")
def dies(features, classes):
    os._exit(1)

def half():
    return 0.5

@drfkit.plans.procedure("of_a_plugin")
def of_a_plugin(run):
    return {"scores": {"test": half()}}
"""
ENDLESS = """
import os, time, drfkit

@drfkit.register_model("endless")
def endless(features, classes):
    open(f"{os.getpid()}.pid", "w").close()
    time.sleep(3600)
"""


def scores_in(out):
    return [(run.method, run.seed, run.scores, run.curve) for run in drfkit.load_runs(out).itertuples()]


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    plans.node_classification(out=(out := tmp_path_factory.mktemp("undisturbed")), **SWEEP).run()
    return out


def test_kill_9_loses_nothing_and_two_processes_share_the_rest(tmp_path, undisturbed, monkeypatch):
    monkeypatch.setenv("DRFKIT_CACHE", str(tmp_path / "cache"))
    code = f"from drfkit import plans; print(plans.node_classification(out={str(tmp_path)!r}, **{SWEEP}).run().trained)"
    victim = subprocess.Popen([sys.executable, "-c", code])
    while victim.poll() is None and len(list(tmp_path.glob("runs/*/*/*.json"))) < 2:
        time.sleep(0.005)
    victim.kill()
    assert victim.wait() == -9
    finished = {path: path.read_bytes() for path in tmp_path.glob("runs/*/*/*.json")}
    pair = [subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) for _ in range(2)]
    assert sum(int(process.communicate()[0].split()[-1]) for process in pair) == 12 - len(finished)
    assert all(path.read_bytes() == before for path, before in finished.items())
    assert scores_in(tmp_path) == scores_in(undisturbed)


def test_several_processes_give_the_same_scores_and_outlive_one_that_dies(tmp_path, undisturbed):
    (tmp_path / "broken.py").write_text(BROKEN)
    plan = plans.node_classification(
        out=tmp_path, jobs=2, plugins=tmp_path / "broken.py", **SWEEP | {"models": SWEEP["models"] + ",dies"}
    )
    jobs = [job._replace(seeds=(0,)) if job.cell.method == "dies" else job for job in plan.jobs]
    jobs.append(Job("mine", Cell(PROCEDURES["of_a_plugin"], "mine", "demo_heterophilic", {}), (0,)))
    with pytest.raises(
        RunsFailed, match=r"(?s)1 runs failed.*dies, protocol sound, seeds \[0\]: Its process was killed"
    ):
        drfkit.runs.execute(
            jobs, Worker(tmp_path, plugins=plan.request.plugins), lambda *args: processes.in_processes(2, *args)
        )
    assert scores_in(tmp_path)[1:] == scores_in(undisturbed)
    assert scores_in(tmp_path)[0][:3] == ("mine", 0, {"test": 0.5})
    assert set(drfkit.load_runs(tmp_path).threads) == {max(1, torch.get_num_threads() // 2)}


def test_processes_are_dealt_to_the_gpus_in_turn(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(Worker, "__call__", lambda worker, job, wait: worker.device)
    seats, devices = [], []
    for _ in range(3):  # as three processes would, each keeping its seat
        processes._seat.cache_clear()
        devices.append(processes._run(Worker(tmp_path, "cuda"), None, str(tmp_path), os.getpid(), True))
        seats.append(processes._seat(str(tmp_path)))
    assert devices == ["cuda:0", "cuda:1", "cuda:0"]


def test_a_model_that_other_processes_cannot_see_is_refused(tmp_path):
    drfkit.register_model("local")(lambda features, classes: None)
    with pytest.raises(ValueError, match="cannot see the model 'local'"):
        plans.node_classification(out=tmp_path, jobs=2).run()


def test_a_failed_run_stops_no_other_and_the_command_exits_non_zero(tmp_path):
    (tmp_path / "broken.py").write_text(BROKEN)
    part = {"plugins": "broken.py", "models": "raises,mpnndrf_paper", "seeds": "0", "tables": "sound"}
    options = [word for name, value in part.items() for word in ("-p", name, value)]
    command = [sys.executable, "-m", "drfkit", "run", "node_classification", *options]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert "2 runs failed. Trained 2 runs" in done.stderr
    assert f"KeyError: 'mistake' (in raises: {tmp_path / 'broken.py'}, line 6)" in done.stderr
    assert "2 runs failed" in (tmp_path / "reports/demo/node_classification/README.md").read_text()


def test_load_runs_has_settings_scores_and_curves_but_nothing_stale(undisturbed, monkeypatch):
    runs = drfkit.load_runs(undisturbed)
    record = json.loads(next(undisturbed.glob("runs/*/mpnndrf/*-2.json")).read_text())
    (run,) = runs.query("method == 'mpnndrf' and seed == 2").itertuples()
    assert (run.test, run.strategy, run.split) == (record["scores"]["test"], "paper", "stratified")
    assert pd.DataFrame(run.curve).epoch.tolist() == record["curve"]["epoch"]
    monkeypatch.setitem(NODE_BASELINE_REVISIONS, "gcn", 99)
    assert (len(drfkit.load_runs(undisturbed)), len(drfkit.load_runs(undisturbed, stale=True))) == (8, 12)
    with pytest.raises(ValueError, match="holds no records"):
        drfkit.load_runs(undisturbed / "absent")


def test_compare_pairs_by_seed_and_names_what_differs(undisturbed, tmp_path):
    runs = drfkit.load_runs(undisturbed)
    a, b = runs[runs.method == "gcn"], runs[runs.method == "h2gcn"][:0:-1]
    comparison = drfkit.compare(a, b)
    gaps = a.test.to_numpy()[1:] - b.test.to_numpy()[::-1]
    row = comparison.differences.set_index("score").loc["test"]
    assert (row.difference, row.interval, row.runs) == pytest.approx(
        (gaps.mean(), 4.3027 * gaps.std(ddof=1) / 3**0.5, 3), rel=1e-4
    )
    assert comparison.settings.set_index("setting").loc["method"].tolist() == ["gcn", "h2gcn"]
    assert "epochs" not in set(comparison.settings.setting)

    plans.node_classification(out=tmp_path, overrides="epochs=3", **SWEEP | {"models": "gcn,h2gcn"}).run()
    assert set(drfkit.compare(undisturbed, tmp_path).differences.method) == {"gcn", "h2gcn"}
    with pytest.raises(ValueError, match=r"a has several runs .* method"):
        drfkit.compare(runs, b)


def test_the_backlog_lists_each_run_once_and_the_most_valuable_first(monkeypatch):
    monkeypatch.setattr(drfkit.datasets, "missing_files", lambda name: name == "cs")
    jobs = list(backlog.backlog())
    runs = [(job.cell.key, seed) for job in jobs for seed in job.seeds]
    assert len(runs) == len(set(runs))
    assert {(job.cell.key, 29) for job in plans.ablations(profile="paper", datasets="texas").jobs} <= set(runs)
    assert "cs" not in {job.cell.dataset for job in jobs}

    first, zinc = jobs[0], list(itertools.takewhile(lambda job: job.cell.dataset == "zinc", jobs[1:]))
    assert (first.cell.method, first.cell.settings["pe_graph"], first.seeds) == ("drew_gcn", "rewired", (0,))
    assert first.keeps_weights
    assert sum(len(job.seeds) for job in zinc) == 5 * (3 * 3 + 5 + 3)  # the table has the 80th percentile and depth 11
    assert [job.cell.method for job in jobs[1 + len(zinc) :][:2]] == ["tuned_gcn", "gcn"]
    qm9 = [(job.cell.settings["epochs"], job.keeps_weights) for job in jobs if job.cell.dataset == "qm9"]
    assert qm9[:6] == [(301, True), *[(10, False)] * 5]


def ended(process):
    """A process whose parent has gone may never be reaped."""
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture
def endless(tmp_path):
    """A plugin whose runs never end, and a function that waits for two of them and gives their processes."""
    (tmp_path / "endless.py").write_text(ENDLESS)

    def workers(command):
        wait_until(lambda: len(list(tmp_path.glob("*.pid"))) == 2 or command.poll() is not None)
        assert command.poll() is None, command.communicate()
        started.extend(psutil.Process(int(path.stem)) for path in tmp_path.glob("*.pid"))
        return started

    started = []
    yield workers
    for process in started:
        if not ended(process):
            process.kill()


def test_kill_9_on_the_command_ends_its_workers(tmp_path, endless):
    options = ["--jobs", "2", "-p", "plugins", "endless.py", "-p", "models", "endless"]
    command = subprocess.Popen([sys.executable, "-m", "drfkit", "run", "node_classification", *options], cwd=tmp_path)
    workers = endless(command)
    command.kill()
    command.wait()
    wait_until(lambda: all(map(ended, workers)))


def test_work_stops_with_its_workers_without_an_alarm_signal_or_the_notebook_libraries(tmp_path, endless):
    code = f"""
import functools, pathlib, signal, sys, threading, time
sys.modules.update(dict.fromkeys(["papermill", "rdkit", "pooch", "submitit", "IPython", "matplotlib"]))
from drfkit import backlog, cli, plans
del signal.SIGALRM, signal.setitimer  # as on Windows

class Clock(threading.Event):
    def wait(self, seconds):  # the five minutes pass when the test says so
        while seconds == 300 and not pathlib.Path("now").exists():
            time.sleep(0.05)
        return super().wait(0 if seconds == 300 else seconds)

backlog.threading = type("threading", (), dict(Event=Clock, Thread=threading.Thread))
backlog.Worker = functools.partial(backlog.Worker, plugins=["endless.py"])
plan = plans.node_classification(plugins="endless.py", **{SWEEP | {"models": "majority,endless"}})
backlog.backlog = lambda: plan.jobs
cli.app(["work", "--minutes", "5", "--device", "cpu", "--jobs", "2"])
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command = subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path, **pipes)
    workers = endless(command)
    (tmp_path / "now").touch()
    said, complaints = command.communicate(timeout=200)
    assert (command.returncode, complaints) == (0, "")
    assert all(map(ended, workers))
    assert "Time is up" in said
    assert "Wrote 4 records" in said
