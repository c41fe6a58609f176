"""MpnnDRF, Eq. 7 to 9. One module serves as the supernet of a search and as the fixed model after it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from .. import kernels
from ..kernels import Neighbourhoods
from ..training.lockstep import LockstepModel, Streams
from .controller import Controller, one_hot
from .fusions import BETA, FUSIONS, pagerank
from .space import COMBINATIONS, Architecture, Space


class Encoder(LockstepModel):
    """f_θ of Eq. 7: Linear, ReLU, dropout, Linear. Maps x [n, F] to [R, width, n]."""

    def __init__(self, streams: Streams, features: int, hidden: int, width: int, dropout: float) -> None:
        super().__init__()
        self.streams, self.dropout = streams, dropout
        self.first = nn.Parameter(streams.uniform(features, hidden, fan_in=features))
        self.bias = nn.Parameter(streams.uniform(hidden, fan_in=features))
        self.second = nn.Parameter(streams.affine(width, inputs=hidden))

    def stem(self, x: Tensor) -> tuple[Tensor]:
        return (kernels.project(self.first, x),)

    def finish(self, z: Tensor) -> Tensor:
        drops = self.training and self.dropout > 0
        keep = self.streams.survivors(self.dropout, *z.shape[1:]).to(z.device) if drops else None
        return kernels.relu_linear(z, self.bias, self.second, keep, 1 / (1 - self.dropout))


class LinearHead(nn.Module):
    """[R, width, n] to [R, classes, n]."""

    def __init__(self, streams: Streams, width: int, classes: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(streams.affine(classes, inputs=width))

    def forward(self, h: Tensor) -> Tensor:
        return kernels.linear(h, self.weight)


class Supernet(LockstepModel):
    """encoder, then K layers of propagation at `width`, then a fusion, then head.

    The encoder is any `LockstepModel` that gives [R, width, n], and the head any module on that. With `fixed`, run r
    is the architecture fixed[r]. Without, it samples one while it trains and uses the likeliest to evaluate.
    """

    state_dropout, rate_factor = 0.0, 1.0  # see `favour_the_graph`

    def __init__(
        self,
        encoder: LockstepModel,
        head: nn.Module,
        width: int,
        layers: int,
        space: Space,
        fixed: Sequence[Architecture] | None = None,
        tau: float = 0.5,
    ) -> None:
        super().__init__()
        self.streams = streams = encoder.streams
        self.encoder, self.head, self.width, self.layers = encoder, head, width, layers
        self.controller = Controller(space, layers, streams, tau, fixed)
        weightless = [member.weightless for member in fixed] if fixed else [False] * len(streams)
        self.weightless: Tensor = nn.Buffer(torch.tensor(weightless), persistent=False)
        self.gate = nn.Parameter(streams.uniform(layers, 2, width, fan_in=2 * width))
        self.phi_in = nn.Parameter(streams.affine(2, 16, inputs=1))
        self.phi_out = nn.Parameter(streams.affine(2, 1, inputs=16))
        self.merge = nn.Parameter(streams.affine(layers, width, inputs=2 * width))
        self.update = nn.Parameter(streams.affine(layers, width, inputs=width)) if space.coupled else None
        self.fusion_weights = nn.ModuleDict(
            {name: nn.ParameterList(fusion.weights(streams, layers + 1, width)) for name, fusion in FUSIONS.items()}
        )

    def keep(self, runs: np.ndarray) -> None:
        super().keep(runs)
        self.weightless = self.weightless[runs]
        if self.controller.fixed is not None:
            self.controller.fixed = self.controller.fixed[runs]

    def favour_the_graph(self, dropout: float) -> None:
        """Help the weights after the encoder, which otherwise learn little before it has memorised the training nodes.

        Dropout on H⁰, in the runs that have such weights, keeps neighbours useful after that. They learn five times as
        fast, without decay. And a shallow `gpr` starts near the MLP, rather than having to unlearn its smoothing.
        """
        self.state_dropout, self.rate_factor = min(dropout, 0.3), 5
        (gamma,) = self.fusion_weights["gpr"].parameters()
        gamma.detach().copy_(pagerank(len(gamma), self.layers + 1, beta=0.9 if self.layers <= 2 else BETA))

    def make_resident(self) -> bool:
        self.streams.move_to(device := self.gate.device)
        if self.controller.fixed is not None:
            self.controller.fixed = torch.as_tensor(self.controller.fixed, device=device)
        return True

    def pace(self, name: str) -> tuple[float, float]:
        return (1, 1) if self.rate_factor == 1 or name.startswith("encoder") else (self.rate_factor, 0)

    def stem(self, x: Any, graphs: Neighbourhoods) -> tuple[Any, ...]:
        return graphs, *self.encoder.stem(x)

    def finish(self, graphs: Neighbourhoods, *encoded: Any) -> Tensor:
        choice, sample = self.controller()
        states = [self.encoder.finish(*encoded)]
        if self.training and self.state_dropout:
            keep = self.streams.survivors(self.state_dropout, *states[0].shape[1:]) / (1 - self.state_dropout)
            states[0] = states[0] * keep.to(states[0]).masked_fill_(self.weightless[:, None, None], 1)
        phi, gates, merges = self._phi(), self.gate.unbind(1), self._combinations(choice, sample)
        rivals = np.argwhere(self.controller.allowed[:, :3])
        for k in range(self.layers):
            h, decisions = states[-1], slice(4 * k, 4 * k + 3)
            drawn = None if sample is None else sample[:, :, decisions]
            message = kernels.propagate(h, gates[k], phi, drawn, graphs, choice[:, decisions], rivals)
            h = kernels.linear(torch.cat([h, message], dim=1), merges[k])
            states.append(h if self.update is None else kernels.linear(h, self.update[:, k]).relu())
        return self.head(self._fuse(torch.stack(states, dim=1), choice[:, -1], sample))

    def _phi(self) -> Tensor:
        """φ's two linear layers have nothing between them, so they come to a slope and a shift: [R, 2, 2]."""
        inner, outer = self.phi_in.flatten(0, 1), self.phi_out.flatten(0, 1)  # [2R, 16, 2] and [2R, 1, 17]
        homogeneous = torch.cat(
            [inner, torch.arange(2, device=inner.device, dtype=inner.dtype).expand(len(inner), 1, 2)], dim=1
        )
        return kernels.linear(homogeneous, outer).view(-1, 2, 2)

    def _combinations(self, choice: np.ndarray, sample: Tensor | None) -> Sequence[Tensor]:
        """Every `comb` is a matrix on [H ‖ M ‖ 1], so mixing the matrices mixes the outputs. K of [R, C, 2C + 1]."""
        concat = self.merge.flatten(0, 1)
        state = torch.eye(self.width, 2 * self.width + 1, device=concat.device, dtype=concat.dtype)
        message = state.roll(self.width, dims=1)
        matrices = {"sum": state + message, "concat": concat, "none": message}
        options = torch.stack([matrices[name].expand_as(concat) for name in COMBINATIONS], dim=1)
        count = len(COMBINATIONS)
        weights = one_hot(choice[:, 3::4], count, concat) if sample is None else sample[:, :count, 3::4]
        return kernels.mix(options, weights.mT.flatten(0, 1)).view_as(self.merge).unbind(1)

    def _fusion(self, option: int, states: Tensor, runs: Tensor | None = None) -> Tensor:
        name = self.controller.options[-1][option]
        weights = self.fusion_weights[name].parameters()
        return FUSIONS[name].apply(states, *(w if runs is None else w.index_select(0, runs) for w in weights))

    def _fuse(self, states: Tensor, choice: np.ndarray | Tensor, sample: Tensor | None) -> Tensor:
        """Each run's own fusion. Of the others only the values are needed, for the gradient of α."""
        if isinstance(choice, Tensor):  # the host does not know the choice, so every fusion runs
            out = states.new_zeros(())
            drawn = one_hot(choice[:, None], len(FUSIONS), states) if sample is None else sample
            for i in np.flatnonzero(self.controller.allowed[:, -1]).tolist():
                out = out + drawn[:, i, -1, None, None] * self._fusion(i, states)
            return out
        used, sizes = (part.tolist() for part in np.unique(choice, return_counts=True))
        if len(used) == 1:
            out = self._fusion(used[0], states)
        else:
            order = torch.from_numpy(np.argsort(choice, kind="stable")).to(states.device)
            parts = map(self._fusion, used, states.index_select(0, order).split(sizes), order.split(sizes), strict=True)
            out = torch.cat(list(parts)).index_select(0, order.argsort())
        if sample is None:
            return out
        rivals = np.flatnonzero(self.controller.allowed[:, -1]).tolist()
        with torch.no_grad():
            values = torch.stack([out if used == [i] else self._fusion(i, states) for i in rivals], dim=1)
        drawn = sample[:, rivals, -1]
        return out + kernels.mix(values, drawn - drawn.detach())


def node_classifier(
    streams: Streams,
    features: int,
    classes: int,
    layers: int,
    space: Space,
    fixed: Sequence[Architecture] | None = None,
    *,
    hidden: int = 64,
    width: int | None = None,
    dropout: float = 0.5,
    tau: float = 0.5,
) -> Supernet:
    """The paper's model for nodes, which propagates the class scores themselves unless `width` is given."""
    encoder = Encoder(streams, features, hidden, width or classes, dropout)
    head = LinearHead(streams, width, classes) if width else nn.Identity()
    return Supernet(encoder, head, width or classes, layers, space, fixed, tau)
