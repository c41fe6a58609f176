"""The cache, and the folders that ship with drfkit: inside the package in a wheel, beside it in a checkout."""

import os
from pathlib import Path

_PACKAGE = Path(__file__).parent
_ROOT = _PACKAGE if (_PACKAGE / "notebooks").is_dir() else _PACKAGE.parent

NOTEBOOKS = _ROOT / "notebooks"
REFERENCE = _ROOT / "reports" / "reference"


def cache_folder() -> Path:
    return Path(os.environ.get("DRFKIT_CACHE") or "~/.cache/drfkit").expanduser()
