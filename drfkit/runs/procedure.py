"""How a kind of run is carried out, and which version of the code its records stand for."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from .. import checks
from ..storage import PREPROCESSING_REVISION, fingerprint

Settings = dict[str, Any]
Revisions = dict[str, int | str]


@dataclass(frozen=True)
class Run:
    """What a procedure is given. `data` is the loaded data set, and `checkpoint` a path that is removed at the end."""

    method: str
    data: Any
    settings: Settings
    seeds: list[int]
    device: str
    checkpoint: Path
    keep: Callable[[nn.Module], str] | None = None  # saves the chosen model, and returns a checksum for the record

    @property
    def seed(self) -> int:
        (only,) = self.seeds
        return only


@dataclass(frozen=True)
class Procedure:
    """A record names its procedure as its `kind`. That alone is compared, as another process returns only a copy.

    carry_out:  a run's fields for its record, with `scores` among them; in `lockstep`, a list with those of each seed
    revisions:  of all the code that a method's results depend on. Raise one when numerics change by more than rounding.
    work:       the cost of some settings, in any unit, given the record of a run that is alike
    rescore:    the test scores of a record's model with these weights, on this data
    """

    kind: str
    carry_out: Callable[[Run], Any]
    revisions: Callable[[str, Settings], Revisions]
    lockstep: bool = False
    work: Callable[[Settings, dict[str, Any]], float] | None = None
    rescore: Callable[[dict[str, Any], dict[str, Tensor], Any], dict[str, float]] | None = None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Procedure) and self.kind == other.kind

    def __hash__(self) -> int:
        return hash(self.kind)

    def __repr__(self) -> str:
        return self.kind

    def revisions_of(self, method: str, settings: Settings) -> Revisions:
        return {"preprocessing": PREPROCESSING_REVISION} | self.revisions(method, settings)


PROCEDURES: dict[str, Procedure] = {}


def source_hash(function: Callable[..., Any], file: str = "") -> str:
    """Of the whole file, which may hold the function's helpers; in a notebook, of the definition alone."""
    if Path(file).is_file():
        return fingerprint(Path(file).read_bytes())
    try:
        return fingerprint(inspect.getsource(function))
    except (OSError, TypeError) as error:
        raise ValueError(
            f"A record needs the source of {function!r}. Put it in a file and name that in plugins."
        ) from error


def procedure(
    kind: str, revision: int | Callable[[str, Settings], Revisions] | None = None, **options: Any
) -> Callable[[Callable[[Run], Any]], Procedure]:
    """Decorate a function from a `Run` to the fields of its record, such as `{"scores": {"test": 0.8}}`.

    Records count for as long as `revision` stays the same. With none given, that is until the function is edited.
    """
    if callable(kind):
        raise ValueError('A procedure needs a name for its records, as in @procedure("my_search").')
    checks.name("kind of run", kind)

    def register(function: Callable[[Run], Any]) -> Procedure:
        if kind in PROCEDURES and PROCEDURES[kind].carry_out.__module__ != function.__module__:
            raise ValueError(f"There is already a kind of run named {kind!r}. Choose another name.")
        fixed: Revisions = {}
        if not callable(revision):
            fixed["method"] = source_hash(function) if revision is None else checks.whole("revision", revision)
        revisions = revision if callable(revision) else lambda method, settings: fixed
        PROCEDURES[kind] = Procedure(kind, function, revisions, **options)
        return PROCEDURES[kind]

    return register


def is_current(record: dict[str, Any]) -> bool:
    """Whether it has today's revisions. A procedure or plugin that is not loaded is taken on trust."""
    if record["kind"] not in PROCEDURES:
        return True
    recorded, today = record["revisions"], PROCEDURES[record["kind"]].revisions_of(record["method"], record["settings"])
    hashes = {name: value for name, value in recorded.items() if isinstance(value, str)}
    return recorded == today | {name: value for name, value in hashes.items() if not isinstance(today.get(name), str)}
