"""One way to run a job and record it."""

from .execute import Job, Tally, execute
from .records import Cell, read_cell

__all__ = ["Cell", "Job", "Tally", "execute", "read_cell"]
