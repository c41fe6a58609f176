"""The user's own Python files."""

import importlib.util
import sys
from pathlib import Path

from ..storage import fingerprint


def load_plugin(file: str | Path) -> Path:
    """Run a Python file, so that its `register_model` and `register_rewiring` calls take effect."""
    path = Path(file).expanduser().absolute()
    spec = importlib.util.spec_from_file_location(f"drfkit_plugin_{fingerprint(str(path))}", path)
    if spec is None or not path.is_file():
        raise ValueError(f"plugins must name Python files, and there is none at {path}.")
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    # From the source itself: Python's bytecode cache misses an edit within one second, and records are keyed on this.
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return path
