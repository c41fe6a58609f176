"""The encoders and heads that the LRGB models share."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.data import Data

from .. import kernels
from ..datasets.prepare import WALK_STEPS
from ..datasets.spectrum import FREQUENCIES
from ..drew.layers import MOMENTUM

LAPPE_WIDTH, RWSE_WIDTH = 16, 28


class Categories(nn.Module):
    """The sum of one embedding for each categorical column."""

    def __init__(self, counts: tuple[int, ...], width: int) -> None:
        super().__init__()
        self.table = nn.Parameter(torch.cat([nn.init.xavier_uniform_(torch.empty(count, width)) for count in counts]))
        self.first = nn.Buffer(torch.tensor([0, *counts[:-1]]).cumsum(0), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        if not x.is_cpu:  # a product has a fixed shape, and its gradient needs no atomic sums
            return self.table.new_zeros(len(x), len(self.table)).scatter_(1, x + self.first, 1.0) @ self.table
        # Molecules repeat a few dozen rows, so embedding only the distinct ones is far cheaper, backward above all.
        keys = (x * 127 ** torch.arange(x.size(1), device=x.device)).sum(1)
        distinct, inverse = keys.unique(return_inverse=True)
        rows = x.new_empty(len(distinct), x.size(1)).index_copy_(0, inverse, x)
        return F.embedding(rows + self.first, self.table).sum(1).index_select(0, inverse)


class Numbers(nn.Linear):
    """A linear map of numeric columns, standardised as in `sample` if that is given."""

    def __init__(self, columns: int, width: int, sample: Tensor | None) -> None:
        super().__init__(columns, width)
        self.centre = nn.Buffer(torch.zeros(columns) if sample is None else sample.mean(0))
        self.spread = nn.Buffer(torch.ones(columns) if sample is None else sample.std(0).clamp(min=1e-6))

    def forward(self, x: Tensor) -> Tensor:
        return super().forward((x - self.centre) / self.spread)


class LapPE(nn.Module):
    """A network on each (eigenvector entry, eigenvalue) pair, summed over frequencies. Training flips signs."""

    def __init__(self, transformer: bool) -> None:
        super().__init__()
        self.first, self.masks = nn.Linear(2, LAPPE_WIDTH if transformer else 2 * LAPPE_WIDTH), transformer
        self.rest: nn.Module
        if transformer:
            layer = nn.TransformerEncoderLayer(LAPPE_WIDTH, nhead=4, batch_first=True)
            self.rest = nn.TransformerEncoder(layer, num_layers=2, enable_nested_tensor=False)
        else:
            self.rest = nn.Sequential(nn.ReLU(), nn.Linear(2 * LAPPE_WIDTH, LAPPE_WIDTH), nn.ReLU())

    def forward(self, pe: Tensor) -> Tensor:
        absent, pairs = pe[:, :, 0].isnan(), pe.nan_to_num()
        if self.training:
            pairs[:, :, 0] *= torch.randint(2, (FREQUENCIES,), device=pe.device) * 2 - 1
        if self.masks:
            h = self.rest(self.first(pairs), src_key_padding_mask=absent)
        elif pe.is_cpu:
            linears = (layer for layer in self.modules() if isinstance(layer, nn.Linear))
            first, second = (torch.cat([layer.weight.T, layer.bias[None]])[None] for layer in linears)
            rows = (~absent).flatten().nonzero()[:, 0]
            h = kernels.row_mlps(pairs.flatten(0, 1), first, second, False, rows)
            return kernels.graph_sum(h, F.pad((~absent).sum(1).cumsum(0), (1, 0)), rows // FREQUENCIES)
        else:
            h = self.rest(self.first(pairs))
        return h.masked_fill(absent.unsqueeze(2), 0).sum(1)


class WalkNorm(nn.BatchNorm1d):
    """Batch norm that leaves out rows of NaN, which pad a batch on a GPU, and gives them the shift."""

    def forward(self, pe: Tensor) -> Tensor:
        if pe.is_cpu and not pe[-1, 0].isnan():
            return super().forward(pe)
        running_mean, running_var = self.get_buffer("running_mean"), self.get_buffer("running_var")
        mean, variance = running_mean, running_var
        if self.training:
            count, mean = (~pe[:, 0].isnan()).sum(), pe.nanmean(0)
            variance = (pe - mean).square().nanmean(0)
            running_mean.lerp_(mean, MOMENTUM)
            running_var.lerp_(variance * count / (count - 1).clamp(min=1), MOMENTUM)
        return ((pe - mean) * (variance + self.eps).rsqrt()).nan_to_num() * self.weight + self.bias


def positional(kind: str) -> tuple[nn.Module | None, int]:
    """The encoder of `batch.pe`, and its width."""
    if kind == "rwse":
        return nn.Sequential(WalkNorm(WALK_STEPS), nn.Linear(WALK_STEPS, RWSE_WIDTH)), RWSE_WIDTH
    return (None, 0) if kind == "none" else (LapPE(kind == "lappe_transformer"), LAPPE_WIDTH)


class Unit(nn.Module):
    """N: each row to unit length."""

    def forward(self, x: Tensor) -> Tensor:
        return F.normalize(x)


class Head(nn.Module):
    """Node states to a prediction for each graph or node. For links it gives vectors, whose dot products score."""

    def __init__(
        self, task: str, inputs: int, outputs: int, width: int, depth: int, tuned: bool, dropout: float
    ) -> None:
        super().__init__()
        self.pooled = task not in ("nodes", "links")
        layers: list[nn.Module] = []
        for _ in range(depth - 1):
            if tuned and self.pooled:
                layers += [nn.Dropout(dropout), nn.Linear(inputs, width), nn.GELU()]
            else:  # MixHop's first layer narrows, and has no N
                layers += [nn.Linear(inputs, width), nn.ReLU(), Unit() if inputs == width else nn.Identity()]
            inputs = width
        last_dropout = nn.Dropout(dropout * (tuned and self.pooled))
        self.layers = nn.Sequential(*layers, last_dropout, nn.Linear(inputs, outputs))

    def forward(self, h: Tensor, batch: Data) -> Tensor:
        return self.layers(kernels.graph_mean(h, batch.ptr, batch.batch) if self.pooled else h)
