"""A part's settings are its keyword-only parameters. Each has a default, and a type that says how it is checked."""

import functools
import inspect
import math
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, get_args, get_origin

from . import checks

Check = Callable[[str, Any], Any]


def _delay(name: str, nu: Any) -> float | str:
    """JSON has no infinity."""
    return "inf" if (checked := checks.delay(nu)) == math.inf else checked


Count = Annotated[int, checks.whole]
CountOrOff = Annotated[int, functools.partial(checks.whole, least=0)]  # 0 switches it off
Amount = Annotated[float, checks.number]
Rate = Annotated[float, functools.partial(checks.number, positive=True)]
Share = Annotated[float, functools.partial(checks.number, below=1)]
Flag = Annotated[bool, checks.flag]
Delay = Annotated[Any, _delay]


@functools.lru_cache(maxsize=256)
def declared(part: Callable[..., Any]) -> dict[str, tuple[Check, Any]]:
    """The check and the default of each setting."""

    def check(kind: Any) -> Check:
        if get_origin(kind) is Literal:
            return functools.partial(checks.known, legal=get_args(kind))
        return kind.__metadata__[0]

    parameters = inspect.signature(part).parameters.values()
    return {each.name: (check(each.annotation), each.default) for each in parameters if each.kind is each.KEYWORD_ONLY}


def settings_of(part: Callable[..., Any], values: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `values` that the part reads, checked and in JSON's types, with its defaults for the rest."""
    return {name: check(name, values.get(name, default)) for name, (check, default) in declared(part).items()}


def configured[T](part: Callable[..., T], values: Mapping[str, Any]) -> Callable[..., T]:
    return functools.partial(part, **settings_of(part, values))
