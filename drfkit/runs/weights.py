"""The chosen weights of a long run, kept beside its record so that anyone can score them again."""

import hashlib
import io
from pathlib import Path

import torch
from torch import Tensor, nn

from ..storage import atomic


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
