"""The settings of a search."""

import json
from dataclasses import dataclass, field
from typing import Any

from .. import checks
from ..training.full_graph import Training
from ..training.graph_task import GraphTraining
from .space import DIMENSIONS, Architecture, Space

STRATEGIES = ("shortlist", "paper", "standard", "random")
WITH_SHORTLIST = ("shortlist", "standard")
DEPTHS = (2, 4)


@dataclass(frozen=True)
class Search(Training):
    strategy: str = "shortlist"
    ensemble: bool | None = None
    layers: tuple[int, ...] = DEPTHS
    space: Space = field(default_factory=Space)
    architecture: Architecture | None = None
    width: int | None = None
    k: int | None = None
    tau: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(
            strategy=checks.known("strategy", self.strategy, STRATEGIES),
            ensemble=None if self.ensemble is None else checks.flag("ensemble", self.ensemble),
            layers=tuple(sorted(checks.wholes("layers", self.layers))),
            space=Space.of(self.space),
            width=None if self.width is None else checks.whole("width", self.width),
            k=None if self.k is None else checks.whole("k", self.k),
            tau=checks.number("tau", self.tau, positive=True),
        )
        if self.architecture is not None:
            named = Architecture.parse(self.architecture)
            self._set(architecture=named, layers=(len(named.layers),), space=Space.around([named]))

    @property
    def uses_shortlist(self) -> bool:
        """Whether the shortlist's rules choose, rather than validation accuracy alone."""
        return self.strategy in WITH_SHORTLIST

    @property
    def is_default(self) -> bool:
        return self.strategy == Search.strategy and not self.architecture

    @property
    def uses_networks(self) -> bool:
        """Whether members from outside the space join in. Whoever restricts it wants its members alone."""
        whole = all({*getattr(Space(), name)} <= {*getattr(self.space, name)} for name in DIMENSIONS)
        return self.is_default and whole and not self.space.coupled

    @property
    def combines(self) -> bool:
        return self.is_default if self.ensemble is None else self.ensemble

    def as_dict(self) -> dict[str, Any]:
        """Keywords for `search`, in JSON's types."""
        values = {name: value for name, value in vars(self).items() if name != "ensemble" or self.is_default or value}
        return json.loads(json.dumps(values | {"space": vars(self.space)}, default=str))


@dataclass(frozen=True)
class GraphSearch(GraphTraining, Search):
    """On a set of graphs, two class scores a node would be too narrow to propagate."""

    width: int | None = 32

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(width=self.width or GraphSearch.width)
