"""The rivals in each table, and the registry that users add to."""
