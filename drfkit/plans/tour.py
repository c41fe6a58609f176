"""The three ideas in pictures. Nothing is recorded."""

from ..runs import Entry, Request, experiment


@experiment("A tour of the three ideas")
def tour(request: Request) -> list[Entry]:
    request.without_overrides("tour")
    return []
