"""The search space of Table 3, and its members."""

import itertools
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

from .. import checks
from ..kernels import AGGREGATIONS, WEIGHTS
from .fusions import FUSIONS, TABLE_3_FUSIONS
from .neighbours import NEIGHBOURS, REWIRINGS

COMBINATIONS = ("sum", "concat", "none")  # `none`, H = M, comes from the released program
LAYER_DIMENSIONS = ("neighbours", "weights", "aggregations", "combinations")  # as the fields of `Layer`
DIMENSIONS = (*LAYER_DIMENSIONS, "fusions")
FIXED_WEIGHTS = ("non_norm", "sys_norm", "rw_norm")  # the edge weights that learn nothing


def candidates(dimension: str) -> tuple[str, ...]:
    """Every name that a dimension may take, the user's rewirings included."""
    every: dict[str, Iterable[str]] = {
        "neighbours": REWIRINGS.names,
        "weights": WEIGHTS,
        "aggregations": AGGREGATIONS,
        "combinations": COMBINATIONS,
        "fusions": FUSIONS,
    }
    return tuple(every[dimension])


def _candidate(dimension: str, name: str) -> str:
    return checks.known(f"candidate for {dimension}", name, candidates(dimension))


class Layer(NamedTuple):
    neighbours: str
    weight: str
    aggregation: str
    combination: str


@dataclass(frozen=True)
class Architecture:
    """One member of the space. `coupled` ends each layer with ReLU(W ·), the variant of Table 9.

    As text: "first_order/sys_norm/sum/none x2, attr_rewire/rw_norm/mean/sum -> gpr", then " coupled" if it is.
    """

    layers: tuple[Layer, ...]
    fusion: str
    coupled: bool = False

    @property
    def weightless(self) -> bool:
        """Whether it has no weights beyond the encoder's."""
        fixed = all(layer.weight in FIXED_WEIGHTS and layer.combination != "concat" for layer in self.layers)
        return fixed and self.fusion in ("first", "last", "mean", "decay") and not self.coupled

    def __str__(self) -> str:
        runs = [("/".join(layer), len(list(same))) for layer, same in itertools.groupby(self.layers)]
        layers = ", ".join(text if count == 1 else f"{text} x{count}" for text, count in runs)
        return f"{layers} -> {self.fusion}" + " coupled" * self.coupled

    @classmethod
    def parse(cls, text: str | Architecture) -> Architecture:
        form = "An architecture reads like 'first_order/sys_norm/sum/none x2 -> gpr'"
        whole = re.fullmatch(r"(.+)->\s*(\S+)(\s+coupled)?\s*", str(text), re.IGNORECASE)
        if not whole:
            raise ValueError(f"{form}, not {text!r}.")
        layers: list[Layer] = []
        for part in whole[1].split(","):
            layer = re.fullmatch(r"([^/]+)/([^/]+)/([^/]+)/\s*(\S+)(?:\s+x([1-9]\d*))?\s*", part, re.IGNORECASE)
            if not layer:
                raise ValueError(f"{form}; {part.strip()!r} is not neighbours/weight/aggregation/combination.")
            *names, count = layer.groups()
            layers += [Layer(*map(_candidate, LAYER_DIMENSIONS, names, strict=True))] * int(count or 1)
        return cls(tuple(layers), _candidate("fusions", whole[2]), bool(whole[3]))


@dataclass(frozen=True)
class Space:
    """The candidates of each dimension: by default, all of Table 3. Give a name or several to restrict one."""

    neighbours: tuple[str, ...] = NEIGHBOURS
    weights: tuple[str, ...] = WEIGHTS
    aggregations: tuple[str, ...] = AGGREGATIONS
    combinations: tuple[str, ...] = COMBINATIONS
    fusions: tuple[str, ...] = TABLE_3_FUSIONS
    coupled: bool = False

    def __post_init__(self) -> None:
        for dimension in DIMENSIONS:
            given = getattr(self, dimension)
            names = {
                _candidate(dimension, name) for name in (given if isinstance(given, list | tuple | set) else [given])
            }
            if not names:
                raise ValueError(f"The space needs at least one candidate for {dimension}.")
            object.__setattr__(self, dimension, tuple(name for name in candidates(dimension) if name in names))
        checks.flag("coupled", self.coupled)

    @classmethod
    def of(cls, space: Space | Mapping[str, Any] | None) -> Space:
        if isinstance(space, Space):
            return space
        if not isinstance(space, Mapping | None):
            raise ValueError(
                f"space must be a Space or a dict such as {{'neighbours': ['first_order']}}, not {space!r}."
            )
        legal = [field.name for field in fields(cls)]
        return cls(**{checks.known("dimension", name, legal): value for name, value in (space or {}).items()})

    @classmethod
    def around(cls, architectures: Iterable[Architecture]) -> Space:
        """The smallest space that holds these architectures, which are all coupled or all not."""
        members = list(architectures)
        neighbours, weights, aggregations, combinations = zip(*(x for a in members for x in a.layers), strict=True)
        fusions = tuple(member.fusion for member in members)
        return cls(neighbours, weights, aggregations, combinations, fusions, members[0].coupled)
