"""One way to run a job and record it."""

from .execute import RunsFailed, Tally, execute
from .records import Cell, read_cell
from .worker import Job, Worker

__all__ = ["Cell", "Job", "RunsFailed", "Tally", "Worker", "execute", "read_cell"]
