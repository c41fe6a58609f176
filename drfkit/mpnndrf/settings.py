"""The settings of a search."""

import json
from dataclasses import dataclass, field
from typing import Any

from .. import checks
from ..training.full_graph import Training
from ..training.graph_task import GraphTraining
from .space import Architecture, Space

STRATEGIES = ("shortlist", "paper", "standard", "random")
WITH_SHORTLIST = ("shortlist", "standard")
DEPTHS = (2, 4)


@dataclass(frozen=True)
class Search(Training):
    strategy: str = "shortlist"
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

    def as_dict(self) -> dict[str, Any]:
        """Keywords for `search`, in JSON's types."""
        return json.loads(json.dumps(vars(self) | {"space": vars(self.space)}, default=str))


@dataclass(frozen=True)
class GraphSearch(GraphTraining, Search):
    """On a set of graphs, two class scores a node would be too narrow to propagate."""

    width: int | None = 32

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(width=self.width or GraphSearch.width)
