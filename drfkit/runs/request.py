"""The parameters that notebooks share, checked. papermill hands lists over as text, so text is accepted everywhere."""

import ast
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .. import checks
from ..datasets import canonical
from ..locations import reports_folder
from ..storage import fingerprint
from .plugins import load_plugin
from .slurm import Slurm

REFERENCE_PROFILE = "reference"
PROFILES = ("demo", "quick", "paper")
CHOICES = ("tables", "datasets", "models", "targets", "seeds", "overrides", "tag", "force", "plugins", "slurm")


def items(value: Any) -> list[str]:
    """None, one value, a list, or text such as "a,b" or "[a, b]"."""
    if value is None:
        return []
    parts = value if isinstance(value, list | tuple | range) else str(value).strip("[] ").split(",")
    return [text for part in parts if (text := str(part).strip("'\" "))]


def _seeds(value: Any) -> tuple[int, ...]:
    seeds: list[int] = []
    for item in items(value):
        span = re.fullmatch(r"(\d+)(?:-(\d+))?", item)
        if not span or not (named := range(int(span[1]), int(span[2] or span[1]) + 1)):
            raise ValueError(f"seeds must be whole numbers, as in 0,1,2 or 0-9, not {value!r}.")
        seeds += named
    return tuple(dict.fromkeys(seeds))


def literal(text: str) -> Any:
    """A number, None, True or False, a list of numbers, or else the text itself."""
    text = text.strip()
    try:
        return ast.literal_eval(text.capitalize() if text.isalpha() else text)
    except ValueError, SyntaxError:
        return text


def _overrides(value: Any) -> dict[str, Any]:
    if isinstance(value, Mapping | None):
        return dict(value or {})
    # Only a comma before `name=` starts a setting, which leaves lists such as layers=2,4 whole.
    pairs = [part.partition("=") for part in re.split(r",(?=\s*\w+\s*=)", str(value).strip(", ")) if part]
    if not all(equals and "=" not in text for _, equals, text in pairs):
        raise ValueError(f"overrides must read like 'lr=0.003,layers=2,4', not {value!r}.")
    return {name.strip(): literal(text) for name, _, text in pairs}


@dataclass(frozen=True)
class Request:
    profile: str
    out: Path
    device: str
    tables: list[str]
    datasets: list[str]
    models: list[str]
    targets: list[str]
    seeds: tuple[int, ...]
    overrides: dict[str, Any]
    tag: str
    force: bool
    plugins: list[Path]
    jobs: int
    slurm: Slurm | None
    gpu: list[str]

    @property
    def trimmed(self) -> bool:
        """With no data set or model named, `quick` keeps to the cells that fit in a quarter of an hour."""
        return self.profile == "quick" and not (self.datasets or self.models)

    def without_overrides(self, notebook: str) -> Request:
        if self.overrides:
            raise ValueError(f"{notebook} trains nothing, so it has no setting to override.")
        return self

    @classmethod
    def parse(
        cls,
        profiles: Collection[str] = PROFILES,
        /,
        profile: str = "demo",
        out: str | Path = "reports",
        device: str = "auto",
        tables: Any = None,
        datasets: Any = None,
        models: Any = None,
        targets: Any = None,
        seeds: Any = None,
        overrides: Any = None,
        tag: Any = None,
        plugins: Any = None,
        force: Any = False,
        jobs: Any = 1,
        slurm: str | Path | None = None,
        gpu: Any = None,
    ) -> Request:
        """Check the parameters and load the plugins. Overrides without a tag get one made from them."""
        processes = checks.whole("jobs", literal(str(jobs)))
        if slurm and processes > 1:
            raise ValueError("Give jobs or slurm, not both. On Slurm, array_parallelism limits the tasks at a time.")
        if device != "auto" and not (slurm and re.fullmatch(r"cuda(:\d+)?", str(device))):  # a login node has no GPU
            checks.device(device)
        modes = [checks.known("gpu mode", mode, ("triton", "deterministic")) for mode in items(gpu)]
        if modes and not str(device).startswith("cuda"):
            raise ValueError("gpu says how to compute on a GPU, so it needs device=cuda.")
        changes, tag = _overrides(overrides), "" if tag is None else str(tag)
        if changes and not tag:
            words = re.sub(r"[^\w.]+", "-", "-".join(f"{name}-{value}" for name, value in changes.items())).strip("-")
            tag = words if len(words) <= 40 else fingerprint(words)[:8]
        if not re.fullmatch(r"[\w.+-]{0,100}", tag):
            raise ValueError(f"tag becomes part of a folder's name, so use letters, digits and _ . + -, not {tag!r}.")
        folder = reports_folder(out)
        how = [load_plugin(plugin) for plugin in items(plugins)], processes, Slurm(slurm) if slurm else None
        forced = checks.known("value for force", force, ("true", "false")) == "true"
        parts = items(tables), list(map(canonical, items(datasets))), items(models), items(targets), _seeds(seeds)
        profile = checks.known("profile", profile, [REFERENCE_PROFILE, *profiles])
        request = cls(profile, folder, device, *parts, changes, tag, forced, *how, modes)
        if profile == REFERENCE_PROFILE and (chosen := [name for name in CHOICES if getattr(request, name)]):
            raise ValueError(
                f"The reference profile shows drfkit's own results and trains nothing, so it takes no {chosen[0]}. "
                f"Set profile to one of: {', '.join(profiles)}."
            )
        return request


def choose(kind: str, asked: list[str], legal: Collection[str], default: Collection[str] | None = None) -> list[str]:
    """The names asked for, or else `default`, which is all legal ones unless given."""
    return list(dict.fromkeys(checks.known(kind, name, legal) for name in asked)) or list(default or legal)
