"""The rivals in each table, and the registry that users add to."""

from . import nodes as nodes  # fills the registry, before anything can be added to it
