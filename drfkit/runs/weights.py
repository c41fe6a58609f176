"""The chosen weights of a long run, kept beside its record so that anyone can score them again."""

import hashlib
import io
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from ..datasets import GraphSet
from ..datasets.graph_set import LEVELS, SIZED_BY
from ..storage import atomic
from ..training.mini_batch import Trainer
from ..training.settings import settings_from
from .records import Record


def _checksum(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def save_weights(model: nn.Module, path: Path) -> str:
    """Write the model's state as CPU tensors, and return the file's checksum."""
    buffer = io.BytesIO()
    torch.save({name: tensor.to("cpu", copy=True) for name, tensor in model.state_dict().items()}, buffer)
    with atomic(path) as temporary:
        temporary.write_bytes(buffer.getvalue())
    return _checksum(buffer.getvalue())


def load_weights(path: Path, checksum: str) -> dict[str, Tensor]:
    if not path.is_file():
        raise ValueError(f"The weights {path} are missing.")
    if _checksum(content := path.read_bytes()) != checksum:
        raise ValueError(f"The weights {path} are damaged: their checksum is not the record's.")
    return torch.load(io.BytesIO(content), weights_only=True)


def _test_graphs(graphs: GraphSet) -> GraphSet:
    """The test split, and one training graph to build the model on. Encoding the others would be most of the work."""
    tensors, kept = graphs.tensors, np.zeros(len(graphs), bool)
    kept[graphs.splits["test"].numpy()] = kept[int(graphs.splits["train"][0])] = True
    rows, smaller = {"graphs": kept}, {}
    for level in SIZED_BY.keys() & tensors.keys():
        sizes = tensors[level].diff().numpy()
        rows[level], smaller[level] = kept.repeat(sizes), np.cumsum([0, *sizes[kept]])
    levels = LEVELS | {"y": "nodes" if graphs.task == "nodes" else "graphs"}
    for name in tensors.keys() - SIZED_BY.keys():
        smaller[name] = tensors[name].numpy()[rows[levels.get(name, "graphs")]]
    return graphs.with_tensors("test split", **{name: torch.from_numpy(array) for name, array in smaller.items()})


def score_again(record: Record, weights: dict[str, Tensor], graphs: GraphSet) -> dict[str, float]:
    """The test scores of a record's model with these weights, on the CPU."""
    settings = settings_from(record["settings"])
    trainer = Trainer(record["method"], _test_graphs(graphs), settings, record["seed"], torch.device("cpu"))
    try:
        trainer.model.load_state_dict(weights)
    except RuntimeError as error:
        raise ValueError(f"The weights do not fit the model. {error}") from None
    scores = trainer.evaluate("test")
    del scores["loss"]  # on links it draws false pairs, which differ between devices
    return scores
