"""The networks: MpnnDRF's space and supernet, and the baselines."""
