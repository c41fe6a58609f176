"""Times, which compare only on one kind of hardware. A record that does not name its hardware is `not timed`."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import pandas as pd

from ..plans import Plan
from ..plans.plan import Entry
from ..runs import read_cell
from ..runs.records import Record
from . import judging, results, tables

NOT_TIMED = "not timed"
PUBLISHED_HARDWARE = "V100"
SECONDS = {"seconds": 1, "hours": 3600}


def hardware_of(record: Record) -> str | None:
    if "cpu" in record and "core_seconds" not in record:  # it was resumed, perhaps from another machine
        return None
    if record.get("device", "cpu") != "cpu":
        return f"{record['device']}, {record.get('kernels', 'torch')} kernels"
    if "cpu" not in record:
        return None
    return f"{record['cpu']}, {record['threads']} thread{'s' * (record['threads'] != 1)}"


def commonest_hardware(entries: Sequence[Entry], folders: Iterable[Path]) -> str | None:
    """The hardware that timed the most entries, in the first of the folders where any is named."""
    for out in folders:
        kinds = (set(map(hardware_of, read_cell(out, entry.cell).values())) for entry in entries)
        if counts := Counter(kind for named in kinds for kind in named if kind):
            return max(sorted(counts), key=counts.__getitem__)
    return None


def summary(
    entries: Iterable[Entry], out: Path, hardware: str | None, score: str = "seconds", scale: float = 1
) -> pd.DataFrame:
    """A `results.summary` of the runs on this hardware alone."""
    entries = list(entries)
    rows = results.summary(
        entries, out, score, scale, lambda record: bool(hardware) and hardware_of(record) == hardware
    )
    return rows.assign(note=rows.note.mask(rows.note.eq("") & rows.runs.eq(0), NOT_TIMED))


def table(
    plan: Plan,
    entries: list[Entry],
    decimals: int,
    unit: str = "seconds",
    theirs: pd.DataFrame | None = None,
    score: str = "seconds",
    axis: str = "dataset",
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """To show and as numbers. The reference's times stand beside the user's only if their hardware is the same."""
    hardware = commonest_hardware(entries, reversed(results.sources(plan).values()))
    tidy = results.side_by_side(plan, lambda out: summary(entries, out, hardware, score, 1 / SECONDS[unit]), theirs)
    shown = tables.comparison(tidy.assign(std=None), lambda cell: tables.score_text(cell, decimals))

    def named(source: str) -> str:
        return PUBLISHED_HARDWARE if source == results.THEIRS else hardware or "none named"

    shown.insert(2, "Hardware", shown.Source.map(named))
    return shown, tidy.rename(columns={"column": axis}).assign(unit=unit, hardware=tidy.source.map(named))


def scoreboard_rows(published: pd.DataFrame, entries_of: Callable[[str], list[Entry]], out: Path) -> pd.DataFrame:
    """Our times beside a published table of them, which they can neither confirm nor refute."""

    def timed(profile: str) -> list[Entry]:
        return [entry for entry in entries_of(profile) if entry.model in set(published.model)]

    hardware, scale = (
        commonest_hardware([*timed("paper"), *timed("quick")], [out]),
        1 / SECONDS[published.metric.iloc[0]],
    )
    ours = results.best_available(timed, lambda entries: summary(entries, out, hardware, scale=scale))
    ran = results.best_available(timed, lambda entries: results.summary(entries, out, "seconds")).runs > 0
    protocols = pd.Series(f"a run's time on {hardware or 'our hardware'}, against a {PUBLISHED_HARDWARE}", ours.index)
    untimed = ran & ours.runs.eq(0)
    ours = ours.assign(protocol=protocols.mask(untimed, NOT_TIMED), note=ours.note.mask(untimed, "not run"))
    return judging.judged(published, ours, comparable=False)
