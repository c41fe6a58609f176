"""Where a data set comes from."""

import functools
import os
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from torch import Tensor

from ..storage import cached_tensors, fingerprint
from .download import checksums, download, is_published, stamp

Tensors = dict[str, Tensor]

ONE_GRAPH = "nodes_of_one_graph"  # the task of a source that is not a set


class MissingData(FileNotFoundError, ValueError):
    """A data set's raw files are not in `DRFKIT_DATA`."""


@functools.cache
def _hash_files(*stamped: tuple[str, int, int, int]) -> str:
    return fingerprint(*(Path(path).read_bytes() for path, *_ in stamped))


@dataclass(frozen=True)
class Source:
    """Raw files, and the function that reads them. `task` is `ONE_GRAPH`, or that of a `GraphSet`."""

    name: str
    title: str
    task: str
    folder: str  # under DRFKIT_DATA
    files: Mapping[str, str]  # each with its address, or that of a zip archive which holds it
    read: Callable[[Path], Tensors]

    @property
    def path(self) -> Path:
        return Path(os.environ.get("DRFKIT_DATA") or "data").expanduser().absolute() / self.folder

    def missing(self) -> str | None:
        """What to put where; None if nothing."""
        folder = self.path
        absent = [file for file in self.files if not os.path.isfile(os.path.join(folder, file))]
        if not absent:
            return None
        origins: dict[str, list[str]] = {}
        for file in absent:
            origins.setdefault(self.files[file].removesuffix(file), []).append(file)
        wanted = " and ".join(f"{', '.join(files)} from {origin}" for origin, files in origins.items())
        return (
            f"No data for {self.name}. Put {wanted} into {self.path}, "
            f"or set DRFKIT_DATA to the folder that holds {self.folder}."
        )

    def fetch(self) -> None:
        """Download the files that are missing, if any."""
        if problem := self.missing():
            try:
                tensors = download(self.folder, self.path, self.files, self.read)
            except OSError as error:
                raise MissingData(f"{problem} It could not be downloaded: {error}") from None
            cached_tensors(self.name, (self.fingerprint(),), lambda: tensors)  # so that they are read only once

    def changed(self) -> str | None:
        """Which of the files that are present differ from their known checksum; None if none does."""
        known = checksums().get(self.folder, {})
        present = (file for file in self.files if file in known and (self.path / file).is_file())
        if files := [file for file in present if not is_published(self.path / file, known[file])]:
            return (
                f"In {self.path}, {', '.join(files)} differ from the published files, so this is not {self.title}. "
                f"Move them away, and `drfkit data {self.name}` fetches them again."
            )
        return None

    def fingerprint(self) -> str | None:
        """A hash of the raw files; None if they are absent."""
        folder = self.path
        try:
            return _hash_files(*(stamp(os.path.join(folder, file)) for file in self.files))
        except OSError:
            return None

    def tensors(self) -> Tensors:
        def read() -> Tensors:
            try:
                return self.read(self.path)
            except ImportError:
                raise
            except Exception as error:
                raise ValueError(f"The files of {self.name} in {self.path} cannot be read: {error!r}") from error

        self.fetch()
        if problem := self.changed():
            warnings.warn(problem, stacklevel=3)
        tensors = cached_tensors(self.name, (self.fingerprint(),), read)
        return {name: tensor.contiguous() for name, tensor in tensors.items()}  # or each batch would copy it whole


@dataclass(frozen=True)
class Recipe:
    """A generated data set, with the same methods as a `Source`."""

    name: str
    task: str
    make: Callable[..., Tensors]
    arguments: dict[str, Any] = field(default_factory=dict)

    @property
    def title(self) -> str:
        return self.name

    def missing(self) -> None:
        return None

    def fetch(self) -> None:
        return None

    def changed(self) -> None:
        return None

    def fingerprint(self) -> str:
        return fingerprint(self.arguments)

    def tensors(self) -> Tensors:
        return self.make(**self.arguments)
