"""Named parts, built in or added by the user."""

import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

from .. import checks

T = TypeVar("T")


class Registry(Generic[T]):
    def __init__(self, kind: str) -> None:
        self.kind = kind
        self.entries: dict[str, T] = {}
        self.files: dict[str, str] = {}  # where each was registered
        self.built_in: tuple[str, ...] = ()

    def register(self, name: str) -> Callable[[T], T]:
        if not isinstance(name, str) or not re.fullmatch(r"\w[\w.+-]*", name):
            raise ValueError(f"A {self.kind}'s name must be text of letters, digits and _ . + -, not {name!r}.")
        if name.lower() in self.built_in:
            raise ValueError(f"{name!r} is a built-in {self.kind}. Choose another name.")

        def add(entry: T) -> T:
            # Names ignore case, and registering again replaces, as running a notebook cell again should.
            self.entries = {other: kept for other, kept in self.entries.items() if other.lower() != name.lower()}
            self.entries[name], self.files[name] = entry, inspect.stack(0)[1].filename
            return entry

        return add

    def seal(self) -> tuple[str, ...]:
        """Mark everything registered so far as built in."""
        self.built_in = tuple(self.entries)
        return self.built_in

    @property
    def added(self) -> list[str]:
        return [name for name in self.entries if name not in self.built_in]

    @contextmanager
    def built_in_only(self) -> Iterator[None]:
        every, self.entries = self.entries, {name: self.entries[name] for name in self.built_in}
        try:
            yield
        finally:
            self.entries = every

    def __getitem__(self, name: str) -> T:
        return self.entries[checks.known(self.kind, name, self.entries)]
