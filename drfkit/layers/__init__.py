"""Small modules that several methods share."""
