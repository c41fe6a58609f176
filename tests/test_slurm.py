"""Sweeps on Slurm. The tests that need a cluster run under tests/slurm.sh, which starts one."""

import math
import os
import subprocess
import sys
import threading
import time
from unittest import mock

import pytest
import torch

from drfkit import plans
from drfkit.runs import Cell, Job, RunsFailed, Worker, slurm
from drfkit.runs.plugins import load_plugin
from drfkit.runs.procedure import PROCEDURES

from .test_jobs import BROKEN, SWEEP, scores_in

cluster = pytest.mark.skipif(not os.environ.get("DRFKIT_TEST_SLURM"), reason="run this under tests/slurm.sh")


@pytest.fixture
def settings(tmp_path, monkeypatch):
    monkeypatch.setattr(slurm, "POLL_SECONDS", 1)

    def write(text=""):
        (tmp_path / "slurm.toml").write_text(f"cpus_per_task = {min(2, torch.get_num_threads())}\n{text}")
        return tmp_path / "slurm.toml"

    return write


def test_short_runs_are_packed_and_a_long_one_goes_alone():
    jobs = [Job(str(seconds), None, (0, 1)) for seconds in (100, 100, 150, 9000, math.nan, 10)]
    packed = slurm.packs(jobs, lambda job: float(job.label), limit=650)
    assert [[job.label for job in pack] for pack in packed] == [["100", "100"], ["150"], ["9000"], ["nan", "10"]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("partiton = 'a'", "Did you mean 'partition'"), ("time = '1:00'", "minutes"), ("#SBATCH\nx", "TOML")],
)
def test_bad_settings_name_the_cause(text, cause, settings):
    with pytest.raises(ValueError, match=cause):
        plans.node_classification(slurm=settings(text))


def test_a_login_node_needs_no_gpu(settings):
    assert plans.node_classification(slurm=settings(), device="cuda").request.device == "cuda"


def test_a_task_brings_the_plugin_that_its_procedure_needs(tmp_path, monkeypatch):
    from submitit.core.utils import cloudpickle_dump, pickle_load

    (plugin := tmp_path / "mine.py").write_text(BROKEN)
    monkeypatch.delitem(PROCEDURES, "of_a_plugin", raising=False)  # another test's copy of the file
    load_plugin(plugin)
    job = Job("mine", Cell(PROCEDURES["of_a_plugin"], "mine", "demo_homophilic", {}), (0,))
    cloudpickle_dump(slurm.Pack(Worker(tmp_path, plugins=[plugin]), [job]), tmp_path / "task.pkl")
    del sys.modules[PROCEDURES.pop("of_a_plugin").carry_out.__module__]  # as on a node
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", str(torch.get_num_threads()))
    assert pickle_load(tmp_path / "task.pkl")() == [(job, 1, "", False)]


@pytest.mark.parametrize("tells_its_limit", [True, False])
def test_a_plan_larger_than_an_array_may_be(tells_its_limit, settings, tmp_path, monkeypatch):
    import submitit

    arrays = []

    def submit_array(executor, array):
        if len(array) > 500:
            raise submitit.core.utils.FailedJobError("Invalid job array specification")
        arrays.append((len(array), executor.parameters["array_parallelism"]))
        return [mock.Mock() for _ in array]

    config = b"MaxArraySize            = 500\n" * tells_its_limit
    monkeypatch.setattr("shutil.which", lambda name: name)
    monkeypatch.setattr(subprocess, "run", lambda command, **_: subprocess.CompletedProcess(command, 0, config))
    monkeypatch.setattr(submitit.SlurmExecutor, "submit_array", submit_array)
    monkeypatch.setattr(slurm, "POLL_SECONDS", 0)
    monkeypatch.setattr(slurm, "_outcomes", lambda task, pack: pack.jobs)
    jobs = [Job(str(number), None, (0,)) for number in range(622)]
    sweep = slurm.Slurm(settings("array_parallelism = 32"))(lambda job: 3600, Worker(tmp_path), jobs)
    if tells_its_limit:
        assert (list(sweep), arrays) == (jobs, [(500, 16), (122, 16)])
    else:
        with pytest.raises(ValueError, match=r"0 of 622 tasks.*raise pack_minutes"):
            list(sweep)


@cluster
def test_a_sweep_through_slurm_equals_a_local_one(tmp_path, settings):
    assert plans.node_classification(out=tmp_path / "slurm", slurm=settings(), **SWEEP).run() == (12, 0)
    plans.node_classification(out=tmp_path / "local", **SWEEP).run()
    assert scores_in(tmp_path / "slurm") == scores_in(tmp_path / "local")


@cluster
@pytest.mark.parametrize("fate", ["pre-empted", "cancelled"])
def test_a_task_that_is_stopped(fate, tmp_path, settings, monkeypatch):
    monkeypatch.setenv("DRFKIT_CACHE", str(tmp_path))
    sweep = {"datasets": "demo_classes", "models": "gin", "overrides": "epochs=300,patience=none"}
    plan = plans.graph_classification(out=tmp_path / "slurm", slurm=settings(), **sweep)

    def stop():
        while not list(tmp_path.glob("slurm/checkpoints/*/*/*.pt")):
            time.sleep(0.1)
        how = ["--signal=USR2"] * (fate == "pre-empted")  # the signal that Slurm sends submitit beforehand
        subprocess.run(["scancel", "--name=drfkit", *how], check=True)

    threading.Thread(target=stop, daemon=True).start()
    if fate == "cancelled":
        with pytest.raises(RunsFailed, match="ended early"):
            plan.run()
        return
    assert plan.run() == (1, 0)
    assert "Requeued" in "".join(log.read_text() for log in tmp_path.glob("slurm/*_log.out"))
    plans.graph_classification(out=tmp_path / "local", **sweep).run()
    assert scores_in(tmp_path / "slurm") == scores_in(tmp_path / "local")
