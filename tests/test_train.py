"""One named model on the user's data."""

import pandas as pd
import pytest
import torch
from torch import nn

import drfkit
from drfkit import MpnnDRF
from drfkit.baselines.registry import MODELS
from drfkit.datasets import generate


def molecules():
    table = pd.DataFrame({"smiles": ["C" * (1 + i // 3) + "O" * (i % 3) for i in range(45)]})
    return drfkit.read_graph(table.assign(label=[i % 3 + 0.5 for i in range(45)]))


@pytest.mark.parametrize(
    ("make", "name"),
    [(lambda: generate(80, 0.7), name) for name in MODELS.names]
    + [(molecules, name) for name in ("gin", "pna", "diffpool", "bonds", "residual", "drew_gcn", "drew_gatedgcn")],
)
def test_a_saved_model_gives_the_scores_of_its_training(make, name, tmp_path):
    result = drfkit.train(data := make(), name, epochs=2, hidden=16, weight_decay=0)
    result.model.save(tmp_path / "model.pt")
    expected = torch.from_numpy(result.scores().T)
    torch.testing.assert_close(MpnnDRF.load(tmp_path / "model.pt")(data), expected, atol=1e-4, rtol=1e-4)


def test_drew_learns_on_molecules_and_takes_its_own_settings():
    result = drfkit.train(molecules(), "DRew_GIN", layers=4, nu=2, max_hops=3, epochs=40, batch=16, lr=0.01)
    assert result.runs.test[0] < 0.6 * result.runs.majority[0]
    assert (result.runs.layers[0], result.model.module.hops) == (4, 3)


def test_a_given_setting_is_not_tuned():
    tuned, given = (drfkit.train(generate(80, 0.7), "gcn", epochs=2, **fixed) for fixed in ({}, {"lr": 0.02}))
    assert (len(tuned.candidates), len(given.candidates)) == (4, 2)


@pytest.mark.parametrize("make", [lambda: generate(80, 0.7), molecules])
def test_a_registered_model_is_saved_and_asks_for_its_file(make, tmp_path):
    @drfkit.register_model("mine")
    class Mine(nn.Linear):
        def __init__(self, features, classes):
            super().__init__(features, classes)

        def forward(self, x, edge_index):
            return super().forward(x)

    result = drfkit.train(data := make(), "mine", epochs=2)
    result.model.save(tmp_path / "model.pt")
    assert torch.equal(MpnnDRF.load(tmp_path / "model.pt")(data), result.model(data))
    with MODELS.built_in_only(), pytest.raises(ValueError, match="Import the file that registers it"):
        MpnnDRF.load(tmp_path / "model.pt")


@pytest.mark.parametrize(
    ("name", "settings", "cause"),
    [
        ("dreww_gcn", {}, "Did you mean 'drew_gcn'"),
        ("bonds", {}, "Unknown model"),
        ("gcn", {"nu": 1}, "setting for gcn"),
        ("residual", {"layers": 0}, "layers must be"),
        ("drew_gcn", {"nu": -1}, "nu must be"),
    ],
)
def test_bad_input_names_the_cause(name, settings, cause):
    with pytest.raises(ValueError, match=cause):
        drfkit.train(generate(80, 0.7), name, **settings)
