"""The Triton forms against the plain ones: on a GPU if there is one, and otherwise in Triton's interpreter."""

import copy
import itertools
import math
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import drfkit
from drfkit import Architecture, Space, device_check, kernels
from drfkit.datasets import generate
from drfkit.mpnndrf.neighbours import NEIGHBOURS, Unlabelled, neighbourhoods
from drfkit.mpnndrf.supernet import node_classifier
from drfkit.training import full_graph, resident
from drfkit.training.lockstep import Streams
from drfkit.training.task import NodeTask

from .reference.trainers import trainer_for

pytest.importorskip("triton")

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def both_forms(compute):
    with kernels.on_gpu(triton=True):
        ours = compute()
    with kernels.plain():
        return zip(ours, compute(), strict=True)


def ring(n):
    """Of low degree, since the interpreter takes a millisecond for each step along a row."""
    edges = torch.stack([torch.arange(n - 1), torch.arange(1, n)])
    return torch.cat([edges, torch.tensor([[0, 2], [5, 2]])], dim=1)


@pytest.mark.parametrize(("n", "width", "kinds", "searched"), [(9, 3, range(6), False), (70, 20, [3], True)])
def test_propagate(n, width, kinds, searched):
    graphs = neighbourhoods([Unlabelled(torch.randn(n, 4), ring(n), 2)], NEIGHBOURS[::2][:2], Space().weights)
    pairs = list(itertools.product(kinds, [2] if searched else range(4)))
    choice = np.array([(i % 2, *pair) for i, pair in enumerate(pairs + [(5, 1)] * searched)])
    rivals = np.array([(0, 0), (1, 0), (1, 1), (3, 1), (4, 1), (0, 2), (3, 2)])
    shapes = [(width, n), (2, width), (2, 2), (6, 3)][: 3 + searched]
    leaves = [torch.randn(len(choice), *shape, device=DEVICE) for shape in shapes]
    leaves[1] /= width  # a saturated tanh would make ties of its own
    leaves[0][:, 0] = 1  # ties under max and min
    direction = torch.randn_like(leaves[0])

    def compute():
        copies = [leaf.clone().requires_grad_() for leaf in leaves]
        out = kernels.propagate(*copies, *[None] * (not searched), graphs, choice, rivals)
        return out, *torch.autograd.grad(out, copies, direction, materialize_grads=True)

    for ours, exact in both_forms(compute):
        assert exact.abs().max() > 0.01
        torch.testing.assert_close(ours, exact, atol=2e-4, rtol=1e-4)


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize(
    ("kind", "nu", "width"),
    [("gcn", 1, 42), ("gcn", math.inf, 5), ("gin", 2, 7), ("spn", math.inf, 6), ("qm9_gin", 1, 6)],
)
def test_drew(kind, nu, width, training):
    data = drfkit.HopShells(3)(drfkit.datasets.nodes.Data(edge_index=ring(20), num_nodes=22))
    model = drfkit.DRew(kind, width, 3, nu, activation=nn.PReLU() if nu == 1 else None).to(DEVICE).train(training)
    x, direction = torch.randn(2, 22, width, device=DEVICE)

    def compute():
        twin, leaf = copy.deepcopy(model), x.clone().requires_grad_()
        out = twin(leaf, data)
        return (
            out,
            *twin.buffers(),
            *torch.autograd.grad(out, [leaf, *twin.parameters()], direction, materialize_grads=True),
        )

    for ours, exact in both_forms(compute):
        torch.testing.assert_close(ours, exact, atol=2e-4 * max(1, exact.abs().max().item()), rtol=0)
    with kernels.on_gpu(triton=True), pytest.raises(RuntimeError, match="no second derivative"):
        torch.autograd.grad(model(x.requires_grad_(), data).sum(), x, create_graph=True)


@pytest.mark.parametrize(
    ("method", "task", "settings"),
    [
        ("drew_gcn", "demo_multilabel", {"pe": "lappe", "schedule": "cosine"}),
        ("tuned_gcn", "demo_regression", {"pe": "rwse", "hidden": 32, "clip": 0.5}),
        ("drew_gin", "demo_qm9", {"bond_types": False}),
    ],
)
def test_padded_and_replayed_steps_train_as_plain_ones_do(method, task, settings, monkeypatch):
    monkeypatch.setattr(torch, "randint", lambda _, size, device: torch.ones(size, device=device))  # LapPE's signs
    monkeypatch.setattr(resident, "SIZES", 1)
    on_gpu = DEVICE == "cuda"  # there, long enough to be replayed
    short = {"layers": 2, "hidden": 20, "batch": 2, "train_graphs": 23 if on_gpu else 3, "epochs": 2, "lr": 1e-4}

    def train():
        trainer = trainer_for(method, task, device=DEVICE, **short | settings)
        assert (trainer.replays is not None) == kernels.uses_triton(torch.empty(0, device=DEVICE))
        before = trainer.predict(np.arange(2))
        losses = [trainer._train_epoch(epoch) for epoch in range(1, 2 + on_gpu)]
        norms = [buffer.flatten() for name, buffer in trainer.model.named_buffers() if "running" in name]
        return torch.tensor(losses), torch.cat(norms), trainer.predict(np.arange(2)) - before

    for ours, exact in both_forms(train):
        torch.testing.assert_close(ours, exact, atol=0.01 * exact.abs().max().item(), rtol=0)


def test_each_run_has_its_own_uniform_stream():
    together, alone = Streams([3, 4]), Streams([4])
    for streams in (together, alone):
        streams.move_to(DEVICE)
    first, second = together.survivors(0.3, 50, 60), together.gumbel(30000)
    assert torch.equal(first[1], alone.survivors(0.3, 50, 60)[0])
    assert not torch.equal(first[0], first[1])
    assert not torch.equal(first, together.survivors(0.3, 50, 60))
    assert (first.float().mean().item(), second.mean().item()) == pytest.approx((0.7, np.euler_gamma), rel=0.03)


def scene(device, fixed=None):
    data = generate(24, 0.8, classes=2, degree=2, features=6, words=3)
    task, space = NodeTask(data, None, [0, 1], "cpu"), Space("first_order", ("sys_norm", "self_gating"), "sum")
    graphs = neighbourhoods([Unlabelled(task.x, task.edge_index)], space.neighbours, space.weights)
    task.x, task.device = data.x.to(device), torch.device(device)
    model = node_classifier(Streams([0, 1]), 6, 2, 1, space, fixed, hidden=4, dropout=0 if fixed else 0.5)
    return model.to(device), (task.x, graphs), task, [0, 1]


@pytest.mark.parametrize("with_brier", [False, True])
def test_a_resident_run_trains_and_stops_as_a_plain_one_does(with_brier):
    fixed = [Architecture.parse(f"first_order/self_gating/sum/concat -> {fusion}") for fusion in ("gpr", "decay")]
    settings = full_graph.Training(epochs=18, patience=2, lr=0.2)
    for ours, exact in both_forms(lambda: full_graph.fit(*scene(DEVICE, fixed), settings, with_brier=with_brier)):
        assert (ours.best, len(ours.curve)) == (exact.best, len(exact.curve))
        assert len(exact.curve) < 18
        np.testing.assert_allclose(ours.curve, exact.curve, atol=1e-3)
        np.testing.assert_allclose(ours.scores, exact.scores, atol=1e-3)
        torch.testing.assert_close(ours.state, exact.state, atol=1e-3, rtol=0)


def test_a_resident_search_learns_alpha():
    with kernels.on_gpu(triton=True):
        model, *others = scene(DEVICE)
        fits = full_graph.fit(model, *others, full_graph.Training(epochs=6, lr=0.05))
    assert all(fit.curve[-1, 0] < fit.curve[0, 0] for fit in fits)
    assert (model.controller.log_alpha[:, ~model.controller.barred].count_nonzero(1) >= 2 + 3 + 7).all()


def test_a_resident_epoch_neither_reads_from_its_device_nor_copies_to_it(monkeypatch):
    """Reading a meta tensor raises. So, with the launches left out, this is what a CUDA graph asks of the step."""
    from drfkit.kernels.gpu import propagate, random

    class NoHostTensors(TorchDispatchMode):
        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            out = func(*args, **kwargs or {})
            assert not any(torch.is_tensor(x) and x.is_cpu and x.dim() for x in tree_leaves([args, kwargs, out])), func
            return out

    def checked(step, device):
        step()
        with NoHostTensors():
            step()
        raise StopIteration

    for module in (propagate, random):
        monkeypatch.setattr(module, "launch", lambda *args, **block: None)
    monkeypatch.setattr(full_graph, "replayed", checked)
    model, *others = scene("meta")
    model.favour_the_graph(0.5)
    with kernels.on_gpu(triton=True), pytest.raises(StopIteration):
        full_graph.fit(model, *others, full_graph.Training(), with_brier=True)


def test_the_device_check_measures_a_small_error_and_sees_a_large_one(monkeypatch):
    from drfkit.kernels.gpu import hop_sum

    checked = device_check.check(DEVICE, nodes=20, seeds=1, epochs=1, layers=2)
    assert max(checked[name]["error"] for name in ("search", "drew")) < 1e-3
    monkeypatch.setattr(hop_sum, "EPS", 1.0)
    data, model = drfkit.HopShells(1)(generate(12, 0.5, features=4)), drfkit.DRew("gin", 4, 1).to(DEVICE)
    assert device_check._error(lambda: device_check._gradients(model, data.x.to(DEVICE), data)) > device_check.TOLERANCE


def test_the_kernels_compile_for_an_h100(tmp_path):
    environment = {name: value for name, value in os.environ.items() if name != "TRITON_INTERPRET"}
    command, environment["TRITON_CACHE_DIR"] = [sys.executable, "-m", "tests.compile_triton"], str(tmp_path)
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert len(set(done.stdout.split())) == 11


def test_the_default_is_plain_torch_and_the_deterministic_mode_ends_with_its_block():
    assert not kernels.uses_triton(torch.empty(1, device="meta"))
    with kernels.on_gpu(deterministic=True):
        assert torch.are_deterministic_algorithms_enabled()
    assert not torch.are_deterministic_algorithms_enabled()
