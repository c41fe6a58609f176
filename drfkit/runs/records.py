"""Run records: one small JSON file for each (method, settings, data set, seed)."""

import functools
import json
import math
import os
import platform
import re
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

from .. import __version__, checks, datasets
from ..locations import REFERENCE
from ..storage import fingerprint, write_text
from .migration import upgraded
from .procedure import Procedure, Revisions

FORMAT = 2
FORMAT_1_NAME = re.compile(r"([0-9a-f]{10})-([0-9a-f]{10}-\d+\.json)")
FIELDS: dict[str, Any] = {"seed": int, "scores": dict, "seconds": int | float, "settings": dict, "revisions": dict}
FIELDS |= dict.fromkeys(("method", "dataset", "data"), str)

Record = dict[str, Any]

_read: ContextVar[dict[Any, Any]] = ContextVar("read")
_upgraded_stems: dict[tuple[Path, str], str] = {}


def _stem(kind: str, settings: dict[str, Any], revisions: Revisions) -> str:
    return f"{kind}-{fingerprint(json.dumps([settings, revisions], sort_keys=True))[:10]}"


@dataclass(frozen=True)
class Cell:
    """A run without its seed. `settings` is complete and made of JSON's types."""

    procedure: Procedure
    method: str
    dataset: str
    settings: dict[str, Any]

    def __post_init__(self) -> None:
        if not isinstance(self.procedure, Procedure):
            raise ValueError(f"A cell's procedure must be decorated with @procedure, and {self.procedure!r} is not.")
        checks.name("method", self.method)
        if self.dataset not in datasets.CATALOGUE:
            vars(self)["dataset"] = checks.known("data set", datasets.canonical(self.dataset), datasets.CATALOGUE)

    @functools.cached_property
    def revisions(self) -> Revisions:
        return self.procedure.revisions_of(self.method, self.settings)

    @functools.cached_property
    def stem(self) -> str:
        """How its records' names begin. With the revisions in it, a stale record is never found."""
        try:
            return _stem(self.procedure.kind, self.settings, self.revisions)
        except TypeError as error:
            raise ValueError(f"A cell's settings must be numbers, text, lists and dicts: {error}.") from None

    @property
    def key(self) -> tuple[str, str, str]:
        return self.dataset, self.method, self.stem

    def folder(self, out: Path) -> Path:
        return out / "runs" / self.dataset / self.method

    def path(self, out: Path, seed: int, data: str) -> Path:
        return self.folder(out) / f"{self.stem}-{data[:10]}-{seed}.json"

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


def _as_json(value: Any) -> Any:
    """Python's numbers and lists for numpy's and torch's, and None for NaN."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, dict):
        return {key: _as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def write_record(out: Path, cell: Cell, seed: int, data: str, result: dict[str, Any]) -> None:
    identity = {
        "format": FORMAT,
        "kind": cell.procedure.kind,
        "method": cell.method,
        "dataset": cell.dataset,
        "seed": seed,
    }
    record = identity | {"settings": cell.settings, "data": data, "revisions": cell.revisions} | result | _provenance()
    lines = (f"{json.dumps(key)}: {json.dumps(_as_json(value))}" for key, value in record.items())
    path = cell.path(out, seed, data)
    replaced = [file for file in files_of(out, cell, data) if file.stem.endswith(f"-{seed}") and file != path]
    write_text(path, "{\n  " + ",\n  ".join(lines) + "\n}\n")
    for file in replaced:  # the same run, under its name of format 1
        file.unlink(missing_ok=True)
        beside(file, "weights").unlink(missing_ok=True)


def _parsed(path: Path) -> Record | None:
    try:
        record = json.loads(path.read_bytes())
        version = record["format"] + 0
    except ValueError, KeyError, TypeError:
        return None
    if version > FORMAT:
        raise ValueError(f"{path} has record format {version}, but this drfkit reads up to {FORMAT}. Upgrade it.")
    if not all(isinstance(record.get(name), kind) for name, kind in FIELDS.items()):
        return None
    return upgraded(record) if version == 1 else record if isinstance(record.get("kind"), str) else None


def read_record(path: Path) -> Record | None:
    """None, with a warning that names the file, if it is damaged."""
    if (record := _parsed(path)) is None:
        warnings.warn(f"The record {path} is damaged and is not counted.", stacklevel=2)
    return record


def _name_today(folder: Path, name: str) -> str:
    """That of a file of format 1 follows from its content, or from that of another seed's."""
    if not (old := FORMAT_1_NAME.fullmatch(name)):
        return name
    if (folder, old[1]) not in _upgraded_stems and (record := _parsed(folder / name)):
        _upgraded_stems[folder, old[1]] = _stem(record["kind"], record["settings"], record["revisions"])
    return f"{_upgraded_stems.get((folder, old[1]), old[1])}-{old[2]}"


def record_files(folder: Path) -> dict[str, str]:
    """A folder's files, by the name that each would be written under today. A newer one stands for one of format 1."""
    names = sorted(name for name in os.listdir(folder) if name.endswith(".json")) if folder.is_dir() else []
    files: dict[str, str] = {}
    for name in names:
        if (today := _name_today(folder, name)) == name or today not in files:
            files[today] = name
    return files


def files_of(out: Path, cell: Cell, data: str = "") -> list[Path]:
    """The cell's record files, of any version of the data unless one is given."""
    folder, read, start = cell.folder(out), _read.get({}), f"{cell.stem}-{data[:10]}"
    if folder not in read:
        read[folder] = record_files(folder)
    of_damaged = start.removeprefix(f"{cell.procedure.kind}-")  # a file of format 1 that does not tell its kind
    return [folder / file for name, file in read[folder].items() if name.startswith((start, of_damaged))]


def read_cell(out: Path, cell: Cell, since: float = 0) -> dict[int, Record]:
    """The cell's current records by seed, of those written after the time `since`.

    Any version of the data counts if it is absent, or when reading `REFERENCE`, which had its own copies.
    """
    key, read = (out, out is REFERENCE, cell.key, since), _read.get({})
    if key not in read:
        data = None if out is REFERENCE else datasets.CATALOGUE[cell.dataset].fingerprint()
        paths = (path for path in files_of(out, cell, data or "") if not since or path.stat().st_mtime >= since)
        read[key] = dict(sorted({record["seed"]: record for record in map(read_record, paths) if record}.items()))
    return read[key]


@contextmanager
def reading_once() -> Iterator[None]:
    """While nothing is trained, a folder or a cell need only be read once."""
    token = _read.set(_read.get({}))
    try:
        yield
    finally:
        _read.reset(token)
