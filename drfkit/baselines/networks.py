"""The encoder and head around a body, on LRGB and on RingTransfer."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from ..datasets import GraphSet
from ..datasets.added_nodes import as_given, without_added
from ..datasets.lrgb import VOC_CLASSES
from ..datasets.molecules import ATOM_VALUES, BOND_VALUES
from ..datasets.prepare import Encoding
from ..drew.layers import HopSum
from ..layers.graph_parts import Categories, Head, Numbers, positional
from ..settings import Count, Flag, Share
from .message_passing import Body, Slot


class Network(nn.Module):
    """Encoder, body and head, as on LRGB. A positional encoding takes the last channels of the input.

    `tuned` is the form of Tönshoff et al.: standardised inputs, and an MLP head with GELU and `dropout`.
    """

    def __init__(
        self,
        make_body: Callable[[Slot], Body],
        graphs: GraphSet,
        outputs: int = 0,
        *,
        hidden: Count = 128,
        pe: Encoding = "none",
        head_layers: Count = 1,
        tuned: Flag = False,
        dropout: Share = 0.0,
    ) -> None:
        super().__init__()
        self.body = body = make_body(slot := Slot(hidden, edge_features="edge_attr" in graphs.tensors))
        if body.uses_edges and not slot.edge_features:
            raise ValueError(f"{type(body).__name__} needs edge features, and rewired edges have none.")
        self.positional, taken = positional(pe)
        if hidden <= taken:
            raise ValueError(f"hidden must exceed the {taken} channels of {pe}, but is {hidden}.")

        def encoder(field: str, counts: tuple[int, ...], width: int) -> nn.Module:
            values = graphs.tensors[field]
            if not values.is_floating_point():
                in_use = (values.amax(0) + 1).tolist()  # what a rewiring adds has a category of its own
                return Categories(tuple(map(max, counts, in_use, strict=False)), width)
            sample = graphs.batch(graphs.splits["train"].numpy())[field] if tuned else None
            return Numbers(values.size(1), width, sample)

        self.nodes = encoder("x", ATOM_VALUES, hidden - taken)
        self.edges = encoder("edge_attr", BOND_VALUES, hidden) if body.uses_edges else None
        outputs = outputs or {"links": hidden, "nodes": VOC_CLASSES}.get(graphs.task) or graphs.tensors["y"].size(1)
        self.head = Head(graphs.task, hidden * body.widening, outputs, hidden, head_layers, tuned, dropout)
        self.hops, self.can_stay = body.hops, body.can_stay and self.head.pooled and pe != "lappe_transformer"

    def represent(self, batch: Data) -> Tensor:
        """The last states of the input's nodes."""
        h = self.nodes(batch.x)
        if self.positional:
            h = torch.cat([h, self.positional(batch.pe)], dim=1)
        return without_added(self.body(h, self.edges(batch.edge_attr) if self.edges else None, batch), batch)[0]

    def forward(self, batch: Data) -> Tensor:
        return self.head(self.represent(batch), as_given(batch))


class RingNetwork(nn.Module):
    """Linear, BN, PReLU, N; the body, with that same PReLU; then a Linear on each ring's first node."""

    def __init__(self, make_body: Callable[[Slot], Body], graphs: GraphSet, *, hidden: Count = 128) -> None:
        super().__init__()
        classes = graphs.tensors["x"].size(1)
        self.activation, self.encoder = nn.PReLU(), HopSum(classes, hidden, [0], gcn=True)
        self.body, self.head = make_body(Slot(hidden, activation=self.activation)), nn.Linear(hidden, classes)
        self.hops = self.body.hops

    def forward(self, batch: Data) -> Tensor:
        h = self.body(self.encoder([batch.x], None, self.activation), None, batch)
        return self.head(h.index_select(0, batch.ptr[:-1]))
