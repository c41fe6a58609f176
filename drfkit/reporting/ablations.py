"""Tables 9, 10 and 11 of MpnnDRF, paired differences, and the verdicts."""

import functools
from pathlib import Path

import pandas as pd

from .. import plans
from ..plans import Plan
from ..plans.ablations import CONTROLS, VARIANTS, table_of
from ..plans.node_classification import PROTOCOLS
from ..plans.plan import PAPER_GRAPHS, Entry
from ..plans.searches import PAPER_SEARCH
from . import comparisons, judging, results, tables, times
from .judging import Claim

RESTRICTED = [title for title, only in VARIANTS.values() if only]


def _entries(plan: Plan, protocol: str, table: str | None = None) -> list[Entry]:
    return [own for own in plan.entries if own.protocol == protocol and table in (None, table_of(own.column))]


def variant_table() -> pd.DataFrame:
    def words(only: dict) -> str:
        return "; ".join(name if value is True else f"{name}: {', '.join(value)}" for name, value in only.items())

    rows = [(title, name, words(only) or "all of Table 3") for name, (title, only) in VARIANTS.items()]
    return pd.DataFrame(rows, columns=["Model", "Name", "Space"])


def accuracy_table(plan: Plan, table: str) -> comparisons.Tables:
    """Table 10 or 11, under the released protocol."""
    entries, theirs = _entries(plan, "released", table), results.published(plan.notebook, table)
    tidy = results.side_by_side(plan, lambda out: results.summary(entries, out, scale=100), theirs)
    return tables.comparison(tidy), tidy.rename(columns={"column": "dataset"}).assign(split="quota", score="peak_test")


def difference_table(plan: Plan) -> comparisons.Tables:
    models = [*RESTRICTED, *CONTROLS.values()]
    return comparisons.lead_table(_entries(plan, "sound"), plan.request.out, models, [PAPER_SEARCH])


def cost_table(plan: Plan) -> comparisons.Tables:
    entries = [entry for entry in _entries(plan, "sound") if entry.model not in RESTRICTED]
    return times.table(plan, entries, 1)


def scoreboard_rows(out: Path) -> pd.DataFrame:
    ours = results.best_available(
        lambda profile: _entries(plans.ablations(profile=profile), "released"),
        functools.partial(results.summary, out=out, scale=100),
    )
    return judging.judged(results.published("ablations"), ours).assign(protocol="released: quota split, peak test")


def _tally(found: pd.DataFrame) -> str:
    return (
        f"Of {len(found)} paired comparisons, the full space is ahead in {(found.lead > 0).sum()}, by more than the "
        f"95% interval in {(found.lead > found.interval).sum()}, and behind by more than it in "
        f"{(-found.lead > found.interval).sum()}. Its mean lead is {found.lead.mean():+.1f} points."
    )


def claims(out: Path) -> list[Claim]:

    @functools.cache
    def entries(protocol: str, profile: str) -> list[Entry]:
        return _entries(plans.ablations(profile=profile), protocol)

    def over(protocol: str, rivals: list[str]) -> pd.DataFrame:
        own = functools.partial(entries, protocol)
        return pd.concat(comparisons.best_leads(own, out, PAPER_SEARCH, [rival]) for rival in rivals)

    variants = {protocol: over(protocol, RESTRICTED) for protocol in PROTOCOLS}
    expected = sum(entry.model in RESTRICTED for entry in entries("sound", "paper"))
    return [
        ("Every part of the space helps (Tables 10 and 11)", *comparisons.lead_claim(variants, expected, _tally)),
        (
            "The one-shot search beats random search at equal cost (our control, not the paper's claim)",
            *comparisons.lead_claim({"sound": over("sound", [CONTROLS["random"]])}, len(PAPER_GRAPHS)),
        ),
    ]
