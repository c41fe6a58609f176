"""Time training steps against their matrix products at BLAS speed: python -m tests.benchmarks.steps [CASE ...]

A step is what the training loop does for a batch: joining it, its shells, forward, backward and the optimiser.
A case such as gcn:7:130:inf is forward and backward of `drfkit.DRew` alone, on 128 peptides.
With a GPU, whole steps run on it, in the Triton forms and in plain torch.
"""

import sys
import time
from statistics import median

import numpy as np
import torch

import drfkit
from drfkit import plans
from drfkit.baselines.zinc import MATRICES
from drfkit.plans.shared.setups import SETUPS

LAYERS_ALONE = ["gcn:7:130:inf", "gcn:11:85:1", "gcn:15:64:1", "gcn:19:50:1", "gcn:23:42:1"]
WHOLE_STEPS = ["lrgb:gcn", "lrgb:gcn_tuned", "lrgb:drew_gcn_lappe", "qm9:drew_gin_nu1", "qm9:spn", "qm9:rgin_fa"]
WHOLE_STEPS += [f"zinc_mixing:{model}" for model in (*MATRICES, "drew_gcn")]
PARTS = {"lrgb": {"datasets": "peptides-func"}, "qm9": {"targets": "mu"}, "zinc_mixing": {"tables": "mixing"}}
ROUNDS = 7


def timed(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def blas_speed():
    """Operations a second in numpy's float32 product of [8192, 256] by [256, 256]."""
    a, b, out = (np.random.default_rng(0).random((rows, 256), np.float32) for rows in (8192, 256, 8192))
    speed = 2 * 8192 * 256**2 / median(timed(lambda: np.matmul(a, b, out=out)) for _ in range(30))
    time.sleep(0.3)  # its threads spin for a while
    return speed


def products(method, settings, graphs):
    """How many products of a state by a d × d matrix the cheapest form of the model takes, for each node."""
    layers, terms = settings["layers"], settings["layers"] * (settings["layers"] + 1) / 2
    if method == "rgin_fa":  # an MLP for the self loop, and one on the atoms that have each type of bond
        batch = graphs.batch(np.arange(0, len(graphs), 20))
        typed = len((4 * batch.edge_index[0] + batch.edge_type).unique()) / batch.num_nodes
        return 2 * (layers + (layers - 1) * typed) + 1
    if graphs.task == "qm9":
        return 2 * (3 * layers if method == "spn" else terms + layers) + 1
    return terms if method == "drew_gcn" else layers * MATRICES.get(method, 1)


def layers_alone(kind, layers, width, nu):
    graphs, (layers, width) = drfkit.load("peptides-func"), map(int, (layers, width))
    batch = drfkit.HopShells(layers)(graphs.batch(np.random.default_rng(0).permutation(len(graphs))[:128]))
    model, x = drfkit.DRew(kind, width, layers, float(nu)), torch.randn(batch.num_nodes, width, requires_grad=True)
    return lambda: model(x, batch)[:, 0].sum().backward(), 1, 3 * len(x) * width**2 * layers * (layers + 1)


def whole_steps(notebook, model, device="cpu", longer=1):
    """The QM9 models are the released ones, without bond types."""
    cell = plans.EXPERIMENTS[notebook](profile="paper", models=model, **PARTS[notebook]).jobs[0].cell
    graphs, settings = drfkit.load(cell.dataset), cell.settings
    steps = longer * {"lrgb": 3, "qm9": max(2, 2048 // settings["batch"]), "zinc_mixing": 50}[notebook]
    changes = {"train_graphs": steps * settings["batch"], "bond_types": cell.method == "rgin_fa"}
    trainer = SETUPS[cell.procedure.kind].trainer(cell.method, settings | changes, graphs, 0, torch.device(device))
    chosen = np.random.default_rng([0, 1]).permutation(graphs.splits["train"].numpy())[: steps * settings["batch"]]
    nodes = graphs.batch(chosen).num_nodes / steps
    return (
        lambda: trainer._train_epoch(1),
        steps,
        6 * nodes * settings["hidden"] ** 2 * products(cell.method, settings, graphs),
    )


def on_a_gpu(cases):
    print("| Case | Plain torch, ms | Triton, ms | Ratio |\n|---|---|---|---|")
    for case in cases:
        taken = []
        for triton in (False, True):
            with drfkit.kernels.on_gpu(triton=triton):
                work, steps, _ = whole_steps(*case.split(":"), "cuda", 5 if triton else 2)
                times = [timed(work) for _ in range(7 if triton else 3)]  # each shape is recorded at its fourth step
                taken.append(1e3 * min(times) / steps)
        print(f"| {case} | {taken[0]:.1f} | {taken[1]:.2f} | {taken[0] / taken[1]:.1f} |", flush=True)


def on_the_cpu(cases):
    print("| Case | Step, ms | Products at BLAS speed, ms | Ratio |\n|---|---|---|---|")
    for case in cases:
        parts = case.split(":")
        work, steps, operations = (whole_steps if parts[0] in PARTS else layers_alone)(*parts)
        work()
        rounds = [(operations / blas_speed(), timed(work) / steps) for _ in range(ROUNDS)]
        floor, taken = map(median, zip(*rounds, strict=True))
        print(f"| {case} | {1e3 * taken:.1f} | {1e3 * floor:.1f} | {taken / floor:.2f} |", flush=True)
    print(f"\nBLAS ran at {blas_speed() / 1e9:.0f} GFLOP/s on {torch.get_num_threads()} threads.")


if __name__ == "__main__":
    if torch.cuda.is_available():
        on_a_gpu(sys.argv[1:] or WHOLE_STEPS[:5])
    else:
        on_the_cpu(sys.argv[1:] or LAYERS_ALONE + WHOLE_STEPS)
