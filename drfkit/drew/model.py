"""DRew: dynamically rewired message passing with delay (Gutteridge et al., ICML 2023)."""

from typing import Literal

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from .. import checks, kernels
from ..kernels import Shells
from .layers import Activation, GatedLayer, GCNLayer, GINLayer, WeightedGINLayer
from .shells import shells_of

LAYERS = {"gcn": GCNLayer, "gin": GINLayer, "gatedgcn": GatedLayer}
KINDS = (*LAYERS, "qm9_gin", "spn")


class DRew(nn.Module):
    """A stack of layers, of which layer t = 0, 1, ... hears from the nodes at distances k = 1 to t + 1.

    Hop k reads the state of max(0, k − ν) layers ago: ν = 1 is the longest delay and `math.inf` is none.
    "wrapped" is what the authors' QM9 program does for ν = ∞: hop k ≥ 2 reads state (t − k − 1) mod (t + 1).
    `model(x, data)` maps x [n, channels] to the same shape, for a `Data` or `Batch` that went through `HopShells`.
    Every hop is computed even if no pair is that far apart, so evaluation never depends on the rest of the batch.

    kind:         "gcn", "gin" or "gatedgcn"; "qm9_gin", the form used on QM9; "spn", that with one MLP for hops 2 on
    max_hops:     the largest k; by default, `layers`
    static:       every layer hears all `max_hops` hops, as under static rewiring
    hop_weights:  "sum" or "mean" over a layer's hops; the QM9 kinds learn theirs
    edge_types:   for the QM9 kinds: above 1, hop 1 has an MLP for each value of `data.edge_type`
    activation:   in place of ReLU. ReLU and `nn.PReLU()` are fused; others take the plain form
    """

    def __init__(
        self,
        kind: str,
        channels: int,
        layers: int,
        nu: float | Literal["wrapped"] = 1,
        *,
        max_hops: int | None = None,
        static: bool = False,
        hop_weights: Literal["sum", "mean"] = "sum",
        edge_types: int = 1,
        activation: Activation | None = None,
    ) -> None:
        super().__init__()
        self.kind, self.channels = checks.known("kind of DRew", kind, KINDS), checks.whole("channels", channels)
        self.nu = checks.delay(nu)
        self.edge_types = checks.whole("edge_types", edge_types)
        self.activation = None if isinstance(activation, nn.ReLU) else activation
        most = checks.whole("layers", layers) if max_hops is None else checks.whole("max_hops", max_hops)
        self.hops = [most if static else min(t + 1, most) for t in range(checks.whole("layers", layers))]
        mean = checks.known("hop_weights", hop_weights, ("sum", "mean")) == "mean"
        if self.kind in LAYERS and edge_types > 1:
            raise ValueError(f"DRew-{self.kind} reads no edge types. Only 'qm9_gin' and 'spn' do.")
        self.layers = nn.ModuleList(
            LAYERS[self.kind](channels, hops, 1 / hops if mean else 1.0)
            if self.kind in LAYERS
            else WeightedGINLayer(channels, hops, edge_types, shared=self.kind == "spn")
            for hops in self.hops
        )

    def _typed(self, data: Data, shells: Shells) -> Shells:
        if self.edge_types == 1:
            return shells
        return Shells.of_types(*checks.typed_edges(data, self.edge_types), self.edge_types, shells.num_nodes)

    def _read(self, layer: int, hop: int) -> int:
        """Which state a hop reads."""
        if self.nu == "wrapped":
            return layer if hop == 1 else (layer - hop - 1) % (layer + 1)
        return max(0, layer - int(max(0, hop - self.nu)))

    @torch.compiler.disable  # the kernels are compiled already, and the shells are not tensors
    def states(self, x: Tensor, data: Data) -> list[Tensor]:
        """H^0 = x, H^1, ..., H^L."""
        if not isinstance(x, Tensor) or x.dim() != 2 or x.size(1) != self.channels or not x.is_floating_point():
            raise ValueError(f"x must be a float tensor of shape [nodes, {self.channels}], not {checks.describe(x)}.")
        dtype, device = next(self.parameters()).dtype, x.device.type
        if torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device):
            with torch.autocast(device, enabled=False):  # as torch does for its own norms
                return self.states(x.to(dtype), data)
        if x.dtype != dtype:
            raise ValueError(f"x is {x.dtype}, but the model's weights are {dtype}.")
        shells = shells_of(data, max(self.hops), len(x))
        extra = () if self.kind in LAYERS else (self._typed(data, shells),)
        states = [x]
        with kernels.workspace(self):
            for t, (layer, hops) in enumerate(zip(self.layers, self.hops, strict=True)):
                sources = [states[self._read(t, k)] for k in range(1, hops + 1)]
                states.append(layer(states[t], sources, shells, self.activation, *extra))
        return states

    def forward(self, x: Tensor, data: Data) -> Tensor:
        return self.states(x, data)[-1]

    def __repr__(self) -> str:
        return f"DRew({self.kind!r}, channels={self.channels}, layers={len(self.layers)}, nu={self.nu})"
