"""The settings of the loop over batches of graphs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from ..settings import Amount, Count, CountOrOff, Rate, settings_of


@dataclass(frozen=True, kw_only=True)
class BatchTraining:
    batch: Count = 128
    accumulate: Count = 1  # batches in a step
    optimiser: Literal["adam", "rmsprop"] = "adam"
    lr: Rate = 1e-3
    weight_decay: Amount = 0.0
    clip: Amount = 0.0  # on the gradient's norm
    schedule: Literal["plateau", "cosine", "constant"] = "plateau"
    plateau: CountOrOff = 20  # validations without a lower loss, before that schedule halves the rate
    warmup: CountOrOff = 0  # epochs, under the cosine schedule
    epochs: Count = 300
    validate_every: Count = 1
    stop_after: CountOrOff = 0  # epochs without a better validation score
    train_graphs: CountOrOff = 0  # an epoch draws only this many

    @classmethod
    def read(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        """Its settings among `values`, less those of another schedule."""
        settings = settings_of(cls, values)
        if settings["schedule"] != "plateau":
            del settings["plateau"]
        if settings["schedule"] != "cosine":
            del settings["warmup"]
        return settings
