"""Fingerprints, atomic files, and the cache of derived data in `DRFKIT_CACHE`."""

import hashlib
import uuid
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .kernels.features import sparse_matrix
from .locations import cache_folder

PREPROCESSING_REVISION = 1  # raise it when a loader, split, rewiring or encoding changes its numerics


def fingerprint(*values: Any) -> str:
    """A hash of tensors, bytes and plain values."""
    digest = hashlib.sha256()
    for value in values:
        if isinstance(value, Tensor):
            digest.update(f"{value.dtype}{list(value.shape)}".encode())
            if value.dim() == 2 and value.is_floating_point():  # features are mostly zeros
                matrix = sparse_matrix(value)
                for part in (matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), matrix.data):
                    digest.update(part.tobytes())
            else:
                digest.update(value.cpu().numpy().tobytes())
        else:
            digest.update(value if isinstance(value, bytes) else repr(value).encode())
        digest.update(b"\0")
    return digest.hexdigest()[:16]


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path that becomes `path` on success, so that no reader sees half a file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")


def cached_tensors(name: str, key: tuple[Any, ...], compute: Callable[[], dict[str, Tensor]]) -> dict[str, Tensor]:
    """`compute()`, kept on disk under `key`. An entry that is missing or fails its checksum is made again."""
    path = cache_folder() / name / f"{fingerprint(PREPROCESSING_REVISION, *key)}.npz"
    try:
        with path.open("rb") as file, np.load(file) as arrays:
            return {field: torch.from_numpy(arrays[field]) for field in arrays.files}
    except OSError, ValueError, EOFError, zipfile.BadZipFile:
        pass
    tensors = {field: tensor.cpu() for field, tensor in compute().items()}
    try:
        with atomic(path) as temporary, temporary.open("wb") as sink:
            np.savez(sink, allow_pickle=False, **{field: tensor.numpy() for field, tensor in tensors.items()})
    except OSError as error:
        warnings.warn(f"Could not write to the cache; set DRFKIT_CACHE to a writable folder. {error}", stacklevel=2)
    return tensors


def cached(function: Callable[..., Tensor], *args: Any, **named: Any) -> Tensor:
    """`function(*args)` on the CPU, kept on disk under the function's name and every argument."""
    key = (*args, *named, *named.values())
    return cached_tensors(function.__name__, key, lambda: {"value": function(*args, **named)})["value"]
