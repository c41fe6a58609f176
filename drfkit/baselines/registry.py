"""Models by name: the baselines of Table 4, and the user's."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from torch import nn

from ..registry import Registry

Factory = Callable[..., nn.Module]

WEIGHT_DECAYS, RATES = (5e-4, 1e-5), (0.01, 0.05)


def required(function: Callable[..., Any]) -> list[str]:
    """Its parameters without a default, after the first two."""
    parameters = list(inspect.signature(function).parameters.values())[2:]
    return [each.name for each in parameters if each.default is each.empty]


class Model(NamedTuple):
    factory: Factory
    tuning: dict[str, list[Any]]

    def shares(self, setting: str) -> bool:
        """Whether it takes the table's `hidden`, `dropout` or `layers`. Listed values, or a default depth, are kept."""
        offered = required(self.factory) if setting == "layers" else inspect.signature(self.factory).parameters
        return setting in offered and setting not in self.tuning

    def build(self, inputs: int, outputs: int, settings: Mapping[str, Any]) -> nn.Module:
        """The factory gets those of `hidden`, `dropout`, `layers` and its tuned settings that it asks for."""
        offered = {name: values[0] for name, values in self.tuning.items()} | dict(settings)
        wanted = inspect.signature(self.factory).parameters.keys() & {"hidden", "dropout", *self.tuning}
        wanted |= {"layers"} if self.shares("layers") else set()
        return self.factory(inputs, outputs, **{name: offered[name] for name in wanted - {"lr", "weight_decay"}})


MODELS: Registry[Model] = Registry("model")


def register_model(name: str, **tuning: Sequence[Any]) -> Callable[[Factory], Factory]:
    """Decorate a function or class that takes (features, classes) and gives a module.

    The module maps (x, edge_index) to class scores [n, classes]. If the function also has a parameter named
    `hidden` or `dropout`, it receives that setting. On sets of graphs it stands between the shared encoder and head,
    and both sizes are the hidden width. A parameter `layers` without a default receives the table's depth, and
    `forward` may likewise ask for `edge_attr`, `batch` or `shells`: see `extras.Extras`.

    Table 4 tries two weight decays with each combination of `tuning`, which lists values for the function's own
    parameters or for training settings. By default that is two learning rates.
    """
    for setting, values in tuning.items():
        if not isinstance(values, list | tuple) or not values:
            raise ValueError(f"{setting} must list the values to try, as in {setting}=(1, 2), not {values!r}.")
    grid = {"weight_decay": WEIGHT_DECAYS, **(tuning or {"lr": RATES})}
    return MODELS.register(name, lambda factory: Model(factory, {key: list(values) for key, values in grid.items()}))
