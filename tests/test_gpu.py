"""Whole trainings on a GPU, on the tuned path. The kernels' own tests are in test_triton.py."""

import numpy as np
import pytest
import torch

import drfkit
from drfkit import MpnnDRF, kernels, plans
from drfkit.baselines.classifiers import CLASSIFIERS
from drfkit.baselines.registry import MODELS
from drfkit.datasets import generate

from .reference.trainers import trainer_for

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

TRAINING = [name for name in plans.EXPERIMENTS if name not in ("tour", "your_graph")]


@pytest.fixture(autouse=True)
def _tuned():
    with kernels.on_gpu(triton=True):
        yield


def quantities():
    data = generate(120, 0.8)
    data.y = data.y + torch.rand(120)
    return data


DATA = {"classes": lambda: generate(120, 0.8), "quantities": quantities}
DATA |= {name: lambda name=name: drfkit.load(f"demo_{name}") for name in ("featureless", "regression", "multilabel")}


def assert_predicts_on_the_cpu_as_it_did(result, data, path):
    assert result.task.device.type == "cuda"
    result.model.save(path)
    torch.testing.assert_close(MpnnDRF.load(path)(data), torch.from_numpy(result.scores().T), atol=2e-3, rtol=2e-3)


@pytest.mark.parametrize("name", TRAINING)
def test_every_demo_trains_on_it(name, tmp_path):
    plan = plans.EXPERIMENTS[name](out=tmp_path, seeds="0", device="cuda", gpu="triton")
    assert plan.run().trained
    assert set(drfkit.load_runs(tmp_path).device) == {torch.cuda.get_device_name()}


@pytest.mark.parametrize("kind", DATA)
def test_the_default_search(kind, tmp_path):
    result = drfkit.search(data := DATA[kind](), seeds=[0, 1], layers=2, epochs=6, device="cuda")
    assert_predicts_on_the_cpu_as_it_did(result, data, tmp_path / "model.pt")


@pytest.mark.parametrize(
    ("kind", "name"), [("classes", name) for name in MODELS.names] + [("regression", name) for name in CLASSIFIERS]
)
def test_a_named_model(kind, name, tmp_path):
    result = drfkit.train(data := DATA[kind](), name, epochs=2, hidden=16, device="cuda")
    assert_predicts_on_the_cpu_as_it_did(result, data, tmp_path / "model.pt")


def small(device, epochs):
    sizes = {"layers": 2, "hidden": 20, "batch": 4, "train_graphs": 40, "lr": 1e-4}
    return trainer_for("drew_gcn", "demo_regression", device=device, epochs=epochs, **sizes)


@pytest.mark.parametrize(("first", "second"), [("cuda", "cpu"), ("cpu", "cuda"), ("cuda", "cuda")])
def test_a_checkpoint_resumes_on_either_device(first, second, tmp_path):
    small(first, 2).fit(tmp_path / "checkpoint.pt")
    resumed, whole = small(second, 4), small("cpu", 4)
    resumed.fit(tmp_path / "checkpoint.pt")
    whole.fit()
    losses = ([epoch["train_loss"] for epoch in trainer.progress.curve] for trainer in (resumed, whole))
    np.testing.assert_allclose(*losses, rtol=2e-3)


@pytest.mark.parametrize("triton", [True, False])
def test_the_deterministic_mode_repeats_exactly(triton):
    def scores():
        with kernels.on_gpu(triton, deterministic=True):
            searched = drfkit.search(generate(120, 0.8), strategy="paper", layers=2, epochs=8, device="cuda")
            return small("cuda", 2).fit()["mae"], searched.scores().tobytes()

    assert scores() == scores()
