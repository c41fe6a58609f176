"""DRew (Gutteridge et al., ICML 2023): hop shells, and the layers that hear from them with delay."""
