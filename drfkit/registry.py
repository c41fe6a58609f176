"""Named parts, built in or added by the user."""

import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any

from . import checks


class Registry[T]:
    def __init__(self, kind: str) -> None:
        self.kind = kind
        self.entries: dict[str, T] = {}
        self.built_in: dict[str, T] = {}
        self.by_name: dict[str, T] = {}  # built in too, but in no default
        self.reserved: Collection[str] = ()
        self.files: dict[str, str] = {}  # where each was registered

    def register(self, name: str, entry_of: Callable[[Any], T] = lambda given: given) -> Callable[[Any], Any]:
        if checks.name(self.kind, name).lower() in self.reserved:
            raise ValueError(f"{name!r} is a built-in {self.kind}. Choose another name.")

        def add(given: Any) -> Any:
            # Names ignore case, and registering again replaces, as running a notebook cell again should.
            self.entries = {other: kept for other, kept in self.entries.items() if other.lower() != name.lower()}
            self.entries[name], self.files[name] = entry_of(given), sys._getframe(1).f_code.co_filename
            return given

        return add

    def seal(self, reserved: Collection[str] | None = None) -> tuple[str, ...]:
        """Mark everything so far as built in. A user's part may replace any but the `reserved`, by default all."""
        self.built_in = dict(self.entries)
        self.reserved = self.built_in if reserved is None else reserved
        return tuple(self.built_in)

    def set_aside(self) -> tuple[str, ...]:
        """Offer all that came after `seal` only to those who name it. A user's part may take such a name."""
        self.by_name = {name: self.entries.pop(name) for name in self.added}
        return tuple(self.by_name)

    @property
    def names(self) -> list[str]:
        taken = {name.lower() for name in self.entries}
        return [*self.entries, *(name for name in self.by_name if name not in taken)]

    def known(self, name: str) -> str:
        return checks.known(self.kind, name, self.names)

    @property
    def added(self) -> list[str]:
        return [name for name, entry in self.entries.items() if self.built_in.get(name) is not entry]

    @contextmanager
    def built_in_only(self) -> Iterator[None]:
        every, self.entries = self.entries, dict(self.built_in)
        try:
            yield
        finally:
            self.entries = every

    def __getitem__(self, name: str) -> T:
        return (self.by_name | self.entries)[self.known(name)]
