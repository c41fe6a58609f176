"""A trainer as a cell of an experiment has it, from just the settings that a test cares for."""

import torch

import drfkit
from drfkit.plans.shared.setups import SETUPS

KINDS = {"demo_qm9": "qm9", "ring-10": "ring"}
FIXED = {"target": "all", "function": "tanh", "quantile": 0.8}


def trainer_for(method, data, seed=0, device="cpu", kind=None, **values):
    graphs = drfkit.load(data) if isinstance(data, str) else data
    setup = SETUPS[kind or KINDS.get(graphs.name, "lrgb")]
    return setup.trainer(method, values | setup.settings(method, FIXED | values), graphs, seed, torch.device(device))
