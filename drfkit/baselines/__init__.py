"""The rivals in each table, and the registry that users add to."""

# These fill the registry, before anything can be added to it.
from . import nodes as nodes
from . import structured as structured
