"""Tables, figures and the scoreboard: all views of the run records."""

from .report import Report

__all__ = ["Report"]
