"""Run records: one small JSON file for each (method, settings, data set, seed)."""

import functools
import json
import math
import os
import platform
import shutil
import subprocess
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

from .. import __version__, datasets
from ..locations import REFERENCE
from ..storage import fingerprint, write_text
from .revisions import revisions

FORMAT = 1

Record = dict[str, Any]

_read: ContextVar[dict[Any, dict[int, Record]]] = ContextVar("read")


@dataclass(frozen=True)
class Cell:
    """A run without its seed. `settings` is complete and made of JSON types."""

    method: str
    dataset: str
    settings: dict[str, Any]

    @functools.cached_property
    def revisions(self) -> dict[str, int | str]:
        return revisions(self.method, self.dataset, self.settings)

    def path(self, out: Path, seed: int | str, data: str) -> Path:
        """Settings, revisions and the data's fingerprint are all in the name, so a stale record is never found."""
        key = fingerprint(json.dumps([self.settings, self.revisions], sort_keys=True))[:10]
        return out / "runs" / self.dataset / self.method / f"{key}-{data[:10]}-{seed}.json"

    def checkpoint(self, out: Path, seed: int, data: str) -> Path:
        return beside(self.path(out, seed, data), "checkpoints")


def beside(record: Path, folder: str) -> Path:
    """A run's file in another folder of the same reports folder. Like the record's, its name is the same anywhere."""
    return record.parents[3] / folder / record.relative_to(record.parents[2]).with_suffix(".pt")


@functools.cache
def _provenance() -> dict[str, Any]:
    checkout, commit = Path(__file__).parents[2], None
    if (checkout / ".git").exists() and shutil.which("git"):
        git = ["git", "-C", str(checkout)]
        commit = subprocess.run([*git, "rev-parse", "--short", "HEAD"], capture_output=True, text=True).stdout.strip()
        if subprocess.run([*git, "status", "--porcelain", "drfkit"], capture_output=True).stdout:
            commit += "-modified"
    libraries = {name: metadata.version(name) for name in ("torch", "torch_geometric", "numba", "numpy", "scipy")}
    return {"versions": {"drfkit": __version__, "python": platform.python_version(), **libraries}, "commit": commit}


def _without_nan(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nan(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_nan(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def write_record(out: Path, cell: Cell, seed: int, data: str, result: dict[str, Any]) -> None:
    identity = {"format": FORMAT, "method": cell.method, "dataset": cell.dataset, "seed": seed}
    record = identity | {"settings": cell.settings, "data": data, "revisions": cell.revisions} | result | _provenance()
    lines = (f"{json.dumps(key)}: {json.dumps(_without_nan(value))}" for key, value in record.items())
    write_text(cell.path(out, seed, data), "{\n  " + ",\n  ".join(lines) + "\n}\n")


def read_record(path: Path) -> Record | None:
    """None, with a warning that names the file, if it is damaged."""
    try:
        record = json.loads(path.read_bytes())
        kinds: dict[str, Any] = {"format": int, "seed": int, "scores": dict, "seconds": int | float, "settings": dict}
        kinds |= {"method": str, "dataset": str, "data": str, "revisions": dict}
        if not all(isinstance(record[name], kind) for name, kind in kinds.items()):
            raise TypeError
    except (ValueError, KeyError, TypeError):
        warnings.warn(f"The record {path} is damaged and is not counted.", stacklevel=2)
        return None
    if record["format"] > FORMAT:
        raise ValueError(
            f"{path} has record format {record['format']}, but this drfkit reads up to {FORMAT}. Upgrade it."
        )
    return record


def read_cell(out: Path, cell: Cell, since: float = 0) -> dict[int, Record]:
    """The cell's current records by seed, of those written after the time `since`.

    Any version of the data counts if it is absent, or when reading `REFERENCE`, which had its own copies.
    """
    key, read = (out, out is REFERENCE, repr(cell)), _read.get({})
    if key not in read:
        data = None if out is REFERENCE else datasets.CATALOGUE[cell.dataset].fingerprint()
        pattern = cell.path(out, "*", data or "*")
        names, start = os.listdir(pattern.parent) if pattern.parent.is_dir() else [], pattern.name.partition("*")[0]
        paths = [pattern.parent / name for name in sorted(names) if name.startswith(start) and name.endswith(".json")]
        records = (read_record(path) for path in paths if not since or path.stat().st_mtime >= since)
        read[key] = dict(sorted({record["seed"]: record for record in records if record}.items()))
    return read[key]


@contextmanager
def reading_once() -> Iterator[None]:
    """While nothing is trained, views that share a cell need not each read it."""
    token = _read.set(_read.get({}))
    try:
        yield
    finally:
        _read.reset(token)
