"""The class of MPNNs that the mixing theory covers, with the constants of its bound read off the weights."""

from collections.abc import Callable
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .. import checks
from .bound import TANH_MIXING, Matrix, message_matrix, mixing_bound

# Each with the larger of sup |σ′| and sup |σ″|.
ACTIVATIONS: dict[str, tuple[Callable[[Tensor], Tensor], float]] = {
    "tanh": (torch.tanh, 1.0),
    "sin": (torch.sin, 1.0),
    "softplus": (F.softplus, 1.0),
    "gelu": (F.gelu, 1.129),
}
READOUTS = {"sum": torch.sum, "mean": torch.mean, "max": torch.amax}


class SmoothMPNN(nn.Module):
    """h_v ← σ(Ω h_v + W Σ_u A_vu ψ(h_v, h_u)), then y = θᵀ READ(h). `model(x, edge_index)` gives that one number.

    ψ is C₁ h_v + C₂ h_u, or the tanh of that. Every part is twice differentiable, so autograd sees all the mixing.
    Each layer's matrices start with the operator norms given.
    """

    def __init__(
        self,
        channels: int,
        layers: int,
        *,
        activation: str = "tanh",
        message: Literal["linear", "tanh"] = "linear",
        matrix: Matrix = "sym",
        readout: Literal["sum", "mean", "max"] = "sum",
        w: float = 1,
        omega: float = 0.5,
        c1: float = 0,
        c2: float = 0.5,
    ) -> None:
        super().__init__()
        self.activation, self.matrix = checks.known("smooth activation", activation, ACTIVATIONS), matrix
        self.message, self.readout = (
            checks.known("message", message, ("linear", "tanh")),
            checks.known("readout", readout, READOUTS),
        )

        def with_norm(norm: float) -> nn.Parameter:
            weights = torch.randn(checks.whole("layers", layers), checks.whole("channels", channels), channels)
            return nn.Parameter(norm * weights / torch.linalg.matrix_norm(weights, 2, keepdim=True))

        self.W, self.Omega, self.C1, self.C2 = map(with_norm, (w, omega, c1, c2))
        self.theta = nn.Parameter(F.normalize(torch.randn(channels), dim=0))

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        a = message_matrix(edge_index, len(x), self.matrix).tocoo()
        v, u = (torch.as_tensor(ends, dtype=torch.long, device=x.device) for ends in a.coords)
        h, weight = x, torch.as_tensor(a.data).to(x).unsqueeze(1)
        for w, omega, c1, c2 in zip(self.W, self.Omega, self.C1, self.C2, strict=True):
            psi = F.linear(h, c1)[v] + F.linear(h, c2)[u]
            total = torch.zeros_like(h).index_add(0, v, weight * (psi.tanh() if self.message == "tanh" else psi))
            h = ACTIVATIONS[self.activation][0](F.linear(h, omega) + F.linear(total, w))
        return READOUTS[self.readout](h, 0) @ self.theta  # type: ignore[operator]

    @torch.no_grad()
    def constants(self) -> dict[str, float]:
        """The largest norms over the layers, as keywords for `metrics.mixing_bound`."""
        both = torch.cat([self.C1, self.C2], dim=2)
        w, omega, c1, c2, joint = (
            torch.linalg.matrix_norm(m, 2).max().item() for m in (self.W, self.Omega, self.C1, self.C2, both)
        )
        curvature = TANH_MIXING * joint**2 * (self.message == "tanh")
        return {
            "w": w,
            "omega": omega,
            "c1": c1,
            "c2": c2,
            "curvature": curvature,
            "c_sigma": ACTIVATIONS[self.activation][1],
        }

    def bound(self, edge_index: Tensor, num_nodes: int) -> Tensor:
        """[n, n]: no input makes `metrics.measured_mixing` of this model larger."""
        scale = self.theta.norm().item() / (num_nodes if self.readout == "mean" else 1)
        return scale * mixing_bound(edge_index, num_nodes, len(self.W), matrix=self.matrix, **self.constants())  # type: ignore[arg-type]
