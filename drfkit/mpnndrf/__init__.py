"""MpnnDRF (Wang, Di and Chen, KDD 2023): the space of receptive fields, the search, and the trained model."""
