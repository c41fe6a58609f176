"""The graph Transformers of the LRGB tables. Attention stays within each graph."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.utils import to_dense_batch

from ..layers.dropout import Dropout
from ..settings import Amount, Count, Flag, Share
from .message_passing import Body, GatedConv, Slot


def _check_heads(hidden: int, heads: int) -> None:
    if hidden % heads:
        raise ValueError(f"hidden must be a multiple of heads, but they are {hidden} and {heads}.")


class FullAttention(nn.MultiheadAttention):
    """A CPU takes the graphs one by one: padding a batch of peptides to its largest makes five times the pairs."""

    def __init__(self, hidden: int, heads: int, dropout: float) -> None:
        _check_heads(hidden, heads)
        super().__init__(hidden, heads, dropout, batch_first=True)
        self.drop = Dropout(dropout)

    def _within(self, projected: Tensor) -> Tensor:
        query, key, value = projected.view(len(projected), 3, self.num_heads, -1).permute(1, 2, 0, 3)
        weights = (query * self.head_dim**-0.5 @ key.mT).softmax(2)
        return (self.drop(weights) @ value).transpose(0, 1).flatten(1)

    def forward(self, h: Tensor, e: Tensor | None, batch: Data) -> Tensor:  # type: ignore[override]
        if h.is_cpu:
            each = F.linear(h, self.in_proj_weight, self.in_proj_bias).split(batch.ptr.diff().tolist())
            return self.out_proj(torch.cat([self._within(graph) for graph in each]))
        padded, real = to_dense_batch(h, batch.batch)
        return super().forward(padded, padded, padded, key_padding_mask=~real, need_weights=False)[0][real]


class SANAttention(nn.Module):
    """A pair scores exp(Σ q ⊙ k ⊙ e / √d), clamped to ±5, with separate maps for edges and for non-edges.

    Non-edges share the vector `absent`, and count γ times as much. A node does not attend to itself.
    """

    def __init__(self, d: int, heads: int, gamma: float, absent: nn.Parameter) -> None:
        super().__init__()
        _check_heads(d, heads)
        self.heads, self.gamma, self.absent = heads, gamma, absent
        self.nodes, self.out = nn.Linear(d, 5 * d, bias=False), nn.Linear(d, d)
        self.edge, self.non_edge = nn.Linear(d, d, bias=False), nn.Linear(d, d, bias=False)

    def forward(self, h: Tensor, e: Tensor, batch: Data) -> Tensor:
        (u, v), (query, key, far_query, far_key, value) = batch.edge_index, self.nodes(h).chunk(5, dim=1)
        scale = (h.size(1) // self.heads) ** -0.5

        def by_head(x: Tensor) -> Tensor:
            return to_dense_batch(x, batch.batch)[0].unflatten(2, (self.heads, -1)).transpose(1, 2)  # [B, heads, N, d]

        real = to_dense_batch(h[:, :1], batch.batch)[1]
        apart = real[:, None] & ~torch.eye(real.size(1), dtype=torch.bool, device=h.device)
        graph, first = batch.batch[v], batch.ptr[batch.batch[v]]
        apart[graph, v - first, u - first] = False
        far = (by_head(far_query * self.non_edge(self.absent) * scale) @ by_head(far_key).mT).clamp(-5, 5).exp()
        far = far * (self.gamma * apart.unsqueeze(1))
        sums, mass = (part.transpose(1, 2)[real] for part in (far @ by_head(value), far.sum(3, keepdim=True)))

        products = (query.index_select(0, v) * key.index_select(0, u) * self.edge(e)).unflatten(1, (self.heads, -1))
        near = (products.sum(2, keepdim=True) * scale).clamp(-5, 5).exp()
        sums = sums.index_add(0, v, near * value.index_select(0, u).unflatten(1, (self.heads, -1)))
        return self.out((sums / (mass.index_add(0, v, near) + 1e-6 * (1 + self.gamma))).flatten(1))


class Block(nn.Module):
    """Z = BN(H + attention(H)), plus BN(GatedGCN(H)) if `local`; then H ← BN(Z + FFN(Z))."""

    def __init__(self, d: int, dropout: float, attention: nn.Module, local: GatedConv | None = None) -> None:
        super().__init__()
        self.attention = attention
        self.local, self.local_norm = local, nn.BatchNorm1d(d) if local else None
        self.feed = nn.Sequential(nn.Linear(d, 2 * d), nn.ReLU(), nn.Dropout(dropout), nn.Linear(2 * d, d))
        self.first_norm, self.second_norm = nn.BatchNorm1d(d), nn.BatchNorm1d(d)

    def forward(self, h: Tensor, e: Tensor | None, batch: Data) -> tuple[Tensor, Tensor | None]:
        z = self.first_norm(h + self.attention(h, e, batch))
        if self.local and self.local_norm:
            near, e = self.local(h, e, batch.edge_index)
            z = z + self.local_norm(near)
        return self.second_norm(z + self.feed(z)), e


class Blocks(Body):
    def __init__(self, slot: Slot, layers: int, block: Callable[[nn.Parameter], Block]) -> None:
        super().__init__()
        absent = nn.Parameter(torch.randn(slot.hidden))  # SAN's; all draw it, since the seed's later draws depend on it
        self.blocks = nn.ModuleList(block(absent) for _ in range(layers))

    def forward(self, h: Tensor, e: Tensor | None, batch: Data) -> Tensor:
        for block in self.blocks:
            h, e = block(h, e, batch)
        return h


class Transformer(Blocks):
    def __init__(
        self, slot: Slot, *, layers: Count = 5, heads: Count = 4, attention_dropout: Share = 0.0, dropout: Share = 0.0
    ) -> None:
        d = slot.hidden
        super().__init__(slot, layers, lambda _: Block(d, dropout, FullAttention(d, heads, attention_dropout)))


class GPS(Blocks):
    uses_edges = True

    def __init__(
        self,
        slot: Slot,
        *,
        layers: Count = 5,
        heads: Count = 4,
        attention_dropout: Share = 0.0,
        dropout: Share = 0.0,
        tuned: Flag = False,
    ) -> None:
        def block(_: nn.Parameter) -> Block:
            d = slot.hidden
            return Block(d, dropout, FullAttention(d, heads, attention_dropout), GatedConv(d, dropout, tuned))

        super().__init__(slot, layers, block)


class SAN(Blocks):
    uses_edges = True

    def __init__(
        self, slot: Slot, *, layers: Count = 5, heads: Count = 4, gamma: Amount = 1e-6, dropout: Share = 0.0
    ) -> None:
        d = slot.hidden
        super().__init__(slot, layers, lambda absent: Block(d, dropout, SANAttention(d, heads, gamma, absent)))
