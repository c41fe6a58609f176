"""Folders that ship with drfkit: inside the package when installed from a wheel, beside it in a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
_ROOT = _PACKAGE if (_PACKAGE / "notebooks").is_dir() else _PACKAGE.parent

NOTEBOOKS = _ROOT / "notebooks"
REFERENCE = _ROOT / "reports" / "reference"
PUBLISHED = _PACKAGE / "published"
