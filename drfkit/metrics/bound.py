"""How much an MPNN can mix two nodes' features (Di Giovanni et al., arXiv 2306.03589).

The networks are h_v ← σ(Ω h_v + W Σ_u A_vu ψ(h_v, h_u)), read out by θᵀ sum, mean or max with ‖θ‖ ≤ 1. In operator
norms, w ≥ ‖W‖, omega ≥ ‖Ω‖, c1 ≥ ‖∇₁ψ‖, c2 ≥ ‖∇₂ψ‖, curvature ≥ ‖∇²ψ‖ and c_sigma ≥ |σ′|, |σ″|.
"""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
import scipy.sparse as sp
import torch
from scipy.sparse.csgraph import connected_components, shortest_path
from torch import Tensor

from .. import checks, graphs
from .commute import commute_time

Matrix = Literal["sym", "rw", "raw"]

TANH_MIXING = 4 / 27**0.5  # sup |tanh″|


def message_matrix(edge_index: Tensor, num_nodes: int, matrix: Matrix = "sym") -> sp.csr_array:
    """D^-1/2 A D^-1/2, D^-1 A or A, with edges read as undirected. No self loop is added."""
    a = graphs.adjacency(edge_index, num_nodes)
    kind = checks.known("matrix", matrix, ("sym", "rw", "raw"))
    return (
        graphs.normalised(a)
        if kind == "sym"
        else a
        if kind == "raw"
        else sp.diags_array(1 / np.maximum(a.sum(1), 1)) @ a
    )


def mixing_bound(
    edge_index: Tensor,
    num_nodes: int,
    depth: int,
    w: float = 1,
    omega: float = 0,
    c1: float = 0,
    c2: float = 1,
    curvature: float = 0,
    *,
    c_sigma: float = 1,
    matrix: Matrix = "sym",
    pairs: Tensor | None = None,
) -> Tensor:
    """The bound B on |∂²y / ∂x_v ∂x_u| after m = `depth` layers, in float64: [n, n], or [P] for `pairs` [2, P].

        B = Σ_{k<m} (c_σ w)^(2m−k−1) [w (S^(m−k))ᵀ diag(s_k) S^(m−k) + curvature · Q_k]
        S = (omega / w) I + c1 diag(A1) + c2 A,   s_k = (S^k)ᵀ 1,   T = S^(m−k−1),   P_k = Tᵀ diag(s_k) A T
        Q_k = P_k + P_kᵀ + Tᵀ diag(s_kᵀ (diag(A1) + A)) T

    B is zero where the nodes are more than 2m apart. Q_k is our derivation: the slides use it without defining it.
    """
    checks.all_pairs_fit(num_nodes, pairs)
    for name, value in {"w": w, "omega": omega, "c1": c1, "c2": c2, "curvature": curvature, "c_sigma": c_sigma}.items():
        checks.number(name, value, positive=name in ("w", "c_sigma"))
    a, gain = message_matrix(edge_index, num_nodes, matrix), c_sigma * w
    rows = a.sum(1)
    step = gain * (sp.diags_array(omega / w + c1 * rows) + c2 * a).tocsr()  # c_σ w S, whose powers carry the factors
    sums = [np.ones(num_nodes)]
    for _ in range(checks.whole("depth", depth) - 1):
        sums.append(sums[-1] @ step)

    def bound(start: np.ndarray, form: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
        total, before = np.zeros(()), start
        for s in reversed(sums):
            after = step @ before
            total = total + form(after, s[:, None] * after) / c_sigma
            if curvature:
                mixed = s[:, None] * (a @ before) + a.T @ (s[:, None] * before) + (s * rows + s @ a)[:, None] * before
                total = total + gain * curvature * form(before, mixed)
            before = after
        return total

    if pairs is None:
        return torch.as_tensor(bound(np.eye(num_nodes), lambda x, y: x.T @ y), device=edge_index.device)
    parts = []
    for chunk in checks.edges(pairs, num_nodes, "pairs").cpu().split(32, dim=1):
        size, start = chunk.size(1), (np.arange(num_nodes)[:, None] == chunk.flatten().numpy()).astype(float)
        parts.append(bound(start, lambda x, y, size=size: (x[:, :size] * y[:, size:]).sum(0)))  # type: ignore[misc]
    return torch.as_tensor(np.concatenate(parts), device=edge_index.device)


def over_squashing(edge_index: Tensor, num_nodes: int, depth: int, *args: Any, **constants: Any) -> Tensor:
    """OSQ = 1 / B, with the arguments of `mixing_bound`. Infinite where the depth does not reach."""
    return 1 / mixing_bound(edge_index, num_nodes, depth, *args, **constants)


def depth_to_reach(
    edge_index: Tensor, num_nodes: int, pair: tuple[int, int], mixing: float, most: int = 256, **constants: Any
) -> float:
    """The smallest depth at which the pair's bound is at least `mixing`; infinity if none up to `most` is."""
    pairs = torch.tensor(pair).view(2, 1)
    # The bound can fall again with depth, so bisection would be wrong.
    depths = range(1, checks.whole("most", most) + 1)
    return next(
        (m for m in depths if mixing_bound(edge_index, num_nodes, m, pairs=pairs, **constants) >= mixing), np.inf
    )


def depth_theorem(
    edge_index: Tensor,
    num_nodes: int,
    mixing: float,
    w: float = 1,
    omega: float = 0.5,
    c1: float = 0,
    c2: float = 0.5,
    curvature: float = 0,
) -> Tensor:
    """The slides' lower bound on the depth that reaches `mixing`, [n, n], on a connected graph with A = "sym".

        τ / (4 c2) + |E| / √(d_v d_u) · [mixing / (γ μ) − ((γ + z^(r−1)) / λ₁ + 2 curvature) / c2]

    r is the distance, γ = √(d_max / d_min), μ = 1 + 2 curvature (1 + γ) and z = max_{l≥1} |1 − c2 λ_l|. It is usually
    negative, and then says nothing; `depth_to_reach` is the informative quantity.
    """
    tau = commute_time(edge_index, num_nodes).cpu().numpy()
    a = graphs.adjacency(edge_index[:, edge_index[0] != edge_index[1]], num_nodes)
    if num_nodes < 2 or connected_components(a)[0] > 1:
        raise ValueError("The depth theorem needs a connected graph of at least two nodes.")
    degree, eigenvalues = a.sum(1), np.linalg.eigvalsh(np.eye(num_nodes) - graphs.normalised(a).toarray())[1:]
    gamma, z = np.sqrt(degree.max() / degree.min()), np.abs(1 - c2 * eigenvalues).max()
    size = max(checks.number("w", w, positive=True), omega / w + c1 * gamma + c2)
    if size > 1 + 1e-12 or z > 1 - 1e-12:
        raise ValueError(
            f"The depth theorem needs max(w, omega / w + c1 γ + c2) ≤ 1 and z < 1, not {size:.3g} and {z:.3g}."
        )
    spectral = (gamma + z ** np.maximum(shortest_path(a, unweighted=True) - 1, 0)) / eigenvalues[0] + 2 * curvature
    bracket = mixing / (gamma * (1 + 2 * curvature * (1 + gamma))) - spectral / c2
    depth = tau / (4 * c2) + degree.sum() / 2 / np.sqrt(np.outer(degree, degree)) * bracket
    return torch.as_tensor(depth, device=edge_index.device)
