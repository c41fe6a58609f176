"""What a model's scores mean, and the table of predictions that they make."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ..datasets.targets import MAX_CLASSES
from .schema import Schema


@dataclass(frozen=True)
class Answers:
    """A model learns a score for each of its `classes`, by number, or for each of its `targets`."""

    kind: str
    classes: tuple[int, ...] = ()
    targets: tuple[str, ...] = ()

    def by_class_number(self, scores: Tensor) -> Tensor:
        """Class c's scores in column c, with -inf in the gaps, unless the numbers reach `MAX_CLASSES`."""
        if not self.classes or not len(self.classes) <= self.classes[-1] < MAX_CLASSES:
            return scores
        wide = scores.new_full((len(scores), self.classes[-1] + 1), -torch.inf)
        return wide.index_copy(1, torch.tensor(self.classes, device=scores.device), scores)

    def probabilities(self, scores: Tensor) -> Tensor:
        if self.kind == "regression":
            raise ValueError("A regression has no probabilities. Use predict().")
        return scores.softmax(1) if self.kind == "class" else scores.sigmoid()

    def predict(self, scores: Tensor) -> Tensor:
        if self.kind == "class":
            return torch.tensor(self.classes)[scores.argmax(1)]
        return scores.clone() if self.kind == "regression" else (scores > 0).long()

    def table(
        self,
        scores: Tensor,
        ids: Sequence[Any] | None,
        class_names: Sequence[str] | None,
        schema: Schema | None,
        labels: np.ndarray | None,
        **further: np.ndarray,
    ) -> pd.DataFrame:
        """A row for each of the scores [n, outputs]: id, prediction, label if given, `further`, and probabilities."""
        table: dict[str, Any] = {"id": ids or range(len(scores))}
        values = {"predicted": self.predict(scores).numpy()} | ({} if labels is None else {"label": labels})
        if self.kind == "class":

            def named(number: int) -> Any:
                return "" if number < 0 else class_names[number] if number < len(class_names or ()) else number  # type: ignore[index]

            table |= {name: np.array([*map(named, numbers.tolist())], object) for name, numbers in values.items()}
            outputs = [*map(named, self.classes)]
        else:
            outputs = [*self.targets]
            for name, columns in values.items():
                for place, (target, column) in enumerate(zip(self.targets, columns.T, strict=True)):
                    words = schema.targets[place].categories if schema and self.kind == "multilabel" else ("0", "1")
                    if words != ("0", "1"):
                        column = np.array([*words, ""], object)[np.nan_to_num(column, nan=-1).astype(int)]
                    table[f"{name} {target}" if len(outputs) > 1 else name] = column
        if self.kind == "regression":
            return pd.DataFrame(table | further)
        shares = self.probabilities(scores).T.double().numpy().round(6)
        return pd.DataFrame(
            table | further | {f"p({name})": share for name, share in zip(outputs, shares, strict=True)}
        )
