"""The cache, and the folders that ship with drfkit: inside the package in a wheel, beside it in a checkout."""

import os
from pathlib import Path

_PACKAGE = Path(__file__).parent
_ROOT = _PACKAGE if (_PACKAGE / "notebooks").is_dir() else _PACKAGE.parent

NOTEBOOKS = _ROOT / "notebooks"
REFERENCE = _ROOT / "reports" / "reference"


def is_reference(folder: Path) -> bool:
    return folder.resolve() == REFERENCE.resolve()


def reports_folder(out: str | Path) -> Path:
    """JupyterLab starts a kernel beside its notebook, and those of a checkout share the checkout's `reports`."""
    folder = Path(str(out)).expanduser()
    if folder == Path("reports") and Path.cwd() == NOTEBOOKS:
        folder = ".." / folder
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"out must be a folder, but {folder} is a file.")
    return folder


def cache_folder() -> Path:
    return Path(os.environ.get("DRFKIT_CACHE") or "~/.cache/drfkit").expanduser()
