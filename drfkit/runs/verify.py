"""Score kept weights again, against their records."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from .. import datasets
from .frames import Entry
from .records import Record, beside, files_of, read_record
from .weights import load_weights
from .worker import loaded

TOLERANCE = 1e-3  # relative; another processor or a GPU rounds otherwise


class Finding(NamedTuple):
    state: str  # "ok", "FAILED", or "no weights" if the run kept none
    run: str
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.state:<12}{self.run}" + f": {self.detail}" * bool(self.detail)


def _compare(entry: Entry, record: Record, weights_file: Path) -> tuple[bool, str]:
    weights, source = load_weights(weights_file, record["weights"]), datasets.CATALOGUE[record["dataset"]]
    source.fetch()
    assert entry.cell.procedure.rescore
    scores = entry.cell.procedure.rescore(record, weights, loaded(source.name, source.fingerprint()))
    recorded = {name: math.nan if (value := record["scores"].get(name)) is None else value for name in scores}
    agrees = all(math.isclose(scores[name], recorded[name], rel_tol=TOLERANCE) for name in scores)
    detail = "; ".join(f"{name} {score:.5g}, recorded {recorded[name]:.5g}" for name, score in scores.items())
    if not agrees and source.fingerprint() != record["data"]:
        detail += f". Your files of {source.name} are not those that it was trained on."
    return agrees, detail


def verify(entries: Iterable[Entry], out: Path) -> Iterator[Finding]:
    """A finding for each record of the entries that keep their weights, whatever its seed and its copy of the data."""
    for entry in {entry.cell.key: entry for entry in entries if entry.keeps_weights}.values():
        for path in files_of(out, entry.cell):
            if (record := read_record(path)) is None:
                yield Finding("FAILED", entry.label, f"The record {path} is damaged.")
                continue
            run = f"{entry.label}, seed {record['seed']}"
            if "weights" not in record:
                yield Finding("no weights", run)
                continue
            try:
                agrees, detail = _compare(entry, record, beside(path, "weights"))
            except ValueError as error:
                agrees, detail = False, str(error)
            yield Finding("ok" if agrees else "FAILED", run, detail)
