"""Interrupted runs go on from where they were, and records say what they ran on."""

import shutil

import numba
import pytest

import drfkit
from drfkit import plans
from drfkit.runs import hardware
from drfkit.training import mini_batch


def plan(out, **more):
    return plans.lrgb(
        profile="demo", out=out, models="gcn", datasets="demo_multilabel", overrides="epochs=3,layers=1", **more
    )


@pytest.fixture
def epochs(monkeypatch):
    """Runs a plan, interrupted before the (seed, epoch) `until`, and returns the (seed, epoch)s that it trained."""
    train = mini_batch.Trainer._train_epoch
    monkeypatch.setattr(mini_batch, "CHECKPOINT_SECONDS", 0)

    def run(plan, until=None):
        trained = []

        def watched(trainer, epoch):
            if (trainer.seed, epoch) == until:
                raise KeyboardInterrupt
            trained.append((trainer.seed, epoch))
            return train(trainer, epoch)

        monkeypatch.setattr(mini_batch.Trainer, "_train_epoch", watched)
        if until:
            with pytest.raises(KeyboardInterrupt):
                plan.run()
        else:
            plan.run()
        return trained

    return run


def test_a_copied_checkpoint_resumes_in_another_folder_without_the_cache(tmp_path, epochs, monkeypatch):
    epochs(plan(tmp_path / "whole"))
    epochs(plan(tmp_path / "here"), until=(0, 3))
    (checkpoint,) = tmp_path.glob("here/checkpoints/demo_multilabel/gcn/*.pt")
    shutil.copytree(tmp_path / "here", tmp_path / "there")
    monkeypatch.setenv("DRFKIT_CACHE", str(tmp_path / "empty"))
    assert epochs(plan(tmp_path / "there")) == [(0, 3)]
    (left,) = (path for path in tmp_path.glob("there/**/*") if path.is_file())
    assert left.name == f"{checkpoint.stem}.json"
    whole, resumed = (drfkit.load_runs(tmp_path / name) for name in ("whole", "there"))
    assert resumed.scores[0] == whole.scores[0]
    assert whole.core_seconds[0] > 0
    assert "core_seconds" not in resumed
    assert whole.cpu[0] == hardware.cpu_name()


def test_an_interrupted_force_resumes_and_a_finished_one_starts_again(tmp_path, epochs):
    every = epochs(plan(tmp_path, seeds="0,1"))
    forced = plan(tmp_path, seeds="0,1", force=True)
    assert epochs(forced, until=(1, 2)) == every[:4]
    assert epochs(forced) == every[4:]
    assert epochs(forced) == every


def test_the_name_of_the_cpu_tells_designs_apart(monkeypatch):
    names = []
    for design in ("znver3", "znver5"):
        monkeypatch.setattr(numba.config, "CPU_NAME", None)
        monkeypatch.setattr("llvmlite.binding.get_host_cpu_name", lambda design=design: design)
        names.append(hardware.cpu_name.__wrapped__())
    assert "znver3" in names[0]
    assert "znver5" in names[1]
