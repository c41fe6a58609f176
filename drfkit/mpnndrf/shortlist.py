"""Standard members of the space, which join what the search found, and the rule that keeps one of them.

The one-shot search is weak. The encoder fits the training nodes by itself, which leaves α little to learn from.
"""

from collections.abc import Mapping
from enum import StrEnum

import numpy as np
import torch

from ..training.full_graph import Fit
from ..training.ledgers import accuracy_less_brier
from .space import LAYER_DIMENSIONS, Architecture, Layer, Space


class Origin(StrEnum):
    NAMED = "named"
    SEARCHED = "searched"
    RANDOM = "random"
    STANDARD = "standard"
    NETWORK = "network"  # outside the space
    PLAIN = "plain"  # a standard member that only smooths, with at most a weight for each layer


SMOOTH = Layer("first_order", "sys_norm", "sum", "none")
COUNT = Layer("first_order", "non_norm", "sum", "none")
MEAN = Layer("first_order", "non_norm", "mean", "none")
SAGE = Layer("first_order", "non_norm", "mean", "concat")

# Each with its depth (the shallowest or the deepest on offer), and the model that it resembles.
MEMBERS = (
    (SMOOTH, min, "first", Origin.PLAIN),  # MLP
    (SMOOTH, min, "last", Origin.PLAIN),  # GCN
    (SMOOTH, max, "decay", Origin.PLAIN),  # APPNP
    (SMOOTH, min, "gpr", Origin.PLAIN),  # GPRGNN, starting near the MLP
    (SMOOTH, max, "gpr", Origin.PLAIN),  # GPRGNN, starting at APPNP
    (SMOOTH, min, "concat", Origin.STANDARD),  # H2GCN
    (SAGE, min, "last", Origin.STANDARD),  # GraphSAGE
)


# For a set of graphs. Those that are not plain are coupled.
GRAPH_MEMBERS = (
    (SMOOTH, min, "first", Origin.PLAIN),  # no edges
    (MEAN, min, "concat", Origin.PLAIN),  # SIGN
    (COUNT, max, "concat", Origin.STANDARD),  # GIN
    (COUNT._replace(combination="concat"), min, "concat", Origin.STANDARD),  # GraphConv
)
DRAWS = 3  # at each depth: a one-shot search costs about two trainings, and its retraining a third


def random_members(space: Space, depths: tuple[int, ...], seed: int) -> dict[Architecture, Origin]:
    """Uniform draws from the space, at about the cost of the paper's strategy."""
    rng = np.random.default_rng([seed, 2])

    def draw(dimension: str) -> str:
        return str(rng.choice(getattr(space, dimension)))

    def member(depth: int) -> Architecture:
        return Architecture(
            tuple(Layer(*map(draw, LAYER_DIMENSIONS)) for _ in range(depth)), draw("fusions"), space.coupled
        )

    return {member(depth): Origin.RANDOM for depth in depths for _ in range(DRAWS)}


def standard_members(space: Space, depths: tuple[int, ...], of_graphs: bool = False) -> dict[Architecture, Origin]:
    """`MEMBERS`, with any choice that the user ruled out replaced by the first that they allow."""

    def allowed(dimension: str, name: str) -> str:
        options = getattr(space, dimension)
        return name if name in options or options == getattr(Space(), dimension) else options[0]

    members: dict[Architecture, Origin] = {}
    for layer, depth, fusion, origin in GRAPH_MEMBERS if of_graphs else MEMBERS:
        layers = (Layer(*map(allowed, LAYER_DIMENSIONS, layer, strict=True)),) * depth(depths)
        coupled = space.coupled or (of_graphs and origin != Origin.PLAIN)
        members.setdefault(Architecture(layers, allowed("fusions", fusion), coupled), origin)
    return members


def choose[T](fits: Mapping[T, Fit], origins: Mapping[T, Origin], nodes: np.ndarray, y: np.ndarray) -> T:
    """The one with the highest mean of `accuracy_less_brier` on the validation `nodes`, whose labels are `y`.

    The best plain member holds its place unless it is beaten by more than one standard error, node for node. On a
    few dozen validation nodes, the best of many similar candidates is mostly the luckiest.
    """
    by_node = {
        name: accuracy_less_brier(torch.from_numpy(fit.scores[None, :, nodes]), y)[0] for name, fit in fits.items()
    }
    ranked = sorted(fits, key=lambda architecture: -by_node[architecture].mean())
    holder = next((architecture for architecture in ranked if origins[architecture] == Origin.PLAIN), ranked[0])
    for rival in ranked[: ranked.index(holder)]:
        gains = by_node[rival] - by_node[holder]
        if gains.mean() > gains.std() / np.sqrt(len(gains)):
            return rival
    return holder
