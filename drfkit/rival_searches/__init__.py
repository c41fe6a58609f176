"""The other searches of MpnnDRF's Tables 4 and 5: AutoGEL, PAS and GraphNAS."""
