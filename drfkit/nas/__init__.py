"""MpnnDRF's architecture search."""
