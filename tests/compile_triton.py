"""Compile every Triton kernel for an H100, which needs no GPU, and print their names. The interpreter forgives more."""

import numpy as np
import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

import drfkit
from drfkit import kernels
from drfkit.kernels.gpu import hop_sum, hops, propagate, random
from drfkit.mpnndrf.neighbours import Unlabelled, neighbourhoods

POINTERS = {torch.float32: "*fp32", torch.int32: "*i32", torch.int64: "*i64"}
SCALARS = {int: "i32", float: "fp32"}


def compile_instead(kernel, rows, others, *args, **block):
    given = dict(zip(kernel.arg_names, args, strict=False))
    ones = (name for name, value in given.items() if isinstance(value, int) and value == 1)
    constants = block | {name: 1 for name in ones if name not in kernel.do_not_specialize}  # as Triton does
    signature = {
        name: POINTERS[value.dtype] if torch.is_tensor(value) else SCALARS[type(value)] for name, value in given.items()
    }
    source = ASTSource(kernel, signature | dict.fromkeys(constants, "constexpr"), constants)
    assert triton.compile(source, GPUTarget("cuda", 90, 32)).asm["cubin"]
    print(kernel.__name__)


if __name__ == "__main__":
    hop_sum.launch = hops.launch = propagate.launch = random.launch = compile_instead
    data = drfkit.datasets.generate(20, 0.5)
    graphs = neighbourhoods([Unlabelled(data.x, data.edge_index)], ["first_order"], [])
    leaves = [torch.empty(2, *own, device="meta", requires_grad=True) for own in [(5, 20), (2, 5), (2, 2), (6, 3)]]
    with kernels.on_gpu(triton=True):
        random.uniform(torch.zeros(2, dtype=torch.long), 9)
        kernels.propagate(*leaves, graphs, np.zeros((2, 3), int), np.array([[0, 0], [1, 2]])).sum().backward()
        for kind in ("gcn", "gin", "qm9_gin"):
            model = drfkit.DRew(kind, 42, 2).to("meta")
            model(torch.empty(20, 42, device="meta"), drfkit.HopShells(2)(data)).sum().backward()
