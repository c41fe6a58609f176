"""The names of a table's rows: a backbone, alone or on a rewiring as in `gcn+fosr`, and the rows that plugins add."""

import dataclasses
from collections.abc import Collection
from typing import NamedTuple

from ... import checks
from ...baselines.registry import MODELS
from ...mpnndrf.neighbours import REMEDY_REVISION, REWIRINGS
from ...runs import Cell, Request
from ...runs.procedure import Revisions, source_hash
from .overrides import added_name


class RowName(NamedTuple):
    backbone: str
    rewiring: str | None = None

    @classmethod
    def parse(cls, text: str, backbones: Collection[str]) -> RowName:
        """A registered name may hold a + itself, so the longest that fits is the backbone's."""
        words, known = text.split("+"), {name.lower() for name in backbones}
        used = max((n for n in range(1, len(words) + 1) if "+".join(words[:n]).lower() in known), default=1)
        backbone = checks.known("model", "+".join(words[:used]), backbones)
        return cls(backbone, REWIRINGS.known("+".join(words[used:])) if words[used:] else None)

    def title(self, of_backbone: str) -> str:
        return f"{of_backbone}+{self.rewiring}" if self.rewiring else of_backbone

    def cell(self, of_backbone: Cell) -> Cell:
        rewired = {"rewiring": self.rewiring} if self.rewiring else {}
        return dataclasses.replace(of_backbone, settings=of_backbone.settings | rewired)


def refuse_idle_plugins(request: Request, usable: Collection[object], what: str) -> None:
    if request.plugins and not usable:
        raise ValueError(f"The plugins would change nothing here: this notebook takes {what}, and they register none.")


def rows_for(
    request: Request, backbones: Collection[str], usual: Collection[str] | None = None, more: Collection[RowName] = ()
) -> dict[RowName, bool]:
    """The rows to show, and whether to run each: those asked for, or else the `usual` ones and those of plugins.

    `backbones` include the registered models. A registered rewiring gets a row on the GCN, and `more` are added too.
    """
    added = [*map(RowName, MODELS.added), *(RowName("gcn", name) for name in REWIRINGS.added), *more]
    refuse_idle_plugins(request, added, "a model or a rewiring")
    asked = [RowName.parse(text, backbones) for text in request.models]
    chosen = asked or [*map(RowName, backbones if usual is None else usual), *added]
    return {row: row in chosen for row in (*map(RowName, backbones), *added, *asked)}


def with_registered(titles: dict[str, str], methods: Collection[str]) -> dict[str, str]:
    """The backbones' titles by name, and the registered models, none of which may be named as a built-in method."""
    return titles | {added_name(name, [*titles, *methods]): name for name in MODELS.added}


def depth_title(title: str, backbone: str) -> str:
    """In a sweep of depth, which a registered model without a parameter for it does not follow."""
    return f"{title} (fixed depth)" if backbone in MODELS.added and not MODELS[backbone].shares("layers") else title


def rewiring_revisions(*names: str | None) -> Revisions:
    """A user's rewiring has the hash of its file. The seven of Table 3 come under the revision of preprocessing."""
    revisions: Revisions = {f"rewiring {name}": REMEDY_REVISION for name in names if name in REWIRINGS.by_name}
    added = (name for name in REWIRINGS.added if name in names)
    return revisions | {
        f"rewiring {name}": source_hash(REWIRINGS[name].function, REWIRINGS.files[name]) for name in added
    }
