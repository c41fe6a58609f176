"""Refuse an override that would do nothing, and whatever would put a run under a false label."""

from collections.abc import Callable, Collection

from ...runs import Cell, Entry, Request


def refuse_unread(request: Request, entries: list[Entry], reads: Callable[[Cell], Collection[str]]) -> list[Entry]:
    if request.overrides:
        read = {name for entry in entries if entry.selected for name in reads(entry.cell)}
        if unread := [name for name in request.overrides if name.lower() not in read]:
            raise ValueError(
                f"No chosen model reads {', '.join(unread)} under these settings, so the override would change "
                "nothing. Leave it out, or choose other models or tables."
            )
    return entries


def swept_error(name: str, where: str) -> ValueError:
    return ValueError(
        f"{name} cannot be overridden here: it is set by {where}, whose label would then be false. "
        "Leave it out, or choose other models or tables."
    )


def added_name(name: str, taken: Collection[str]) -> str:
    if name.lower() in taken:
        raise ValueError(f"A registered model cannot be called {name!r}: a built-in row has that name.")
    return name
