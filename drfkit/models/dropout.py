"""Dropout at 16 random bits an entry. On a CPU, torch's own takes half of a small model's epoch."""

import torch
from torch import Tensor, nn

from .. import kernels


class Dropout(nn.Dropout):
    def draw(self, h: Tensor) -> tuple[Tensor, int, float]:
        """The arguments of `kernels.masked` after h."""
        if not (self.training and self.p):
            return torch.zeros_like(h, dtype=torch.int16), 0, 1.0
        bits = h.new_empty(-(-h.numel() // 4), dtype=torch.long).random_(-(2**63), None).view(torch.int16)
        return bits[: h.numel()].view(h.shape), min(round(self.p * 2**16), 2**16 - 1) - 2**15, 1 / (1 - self.p)

    def forward(self, h: Tensor) -> Tensor:
        return kernels.masked(h, *self.draw(h)) if self.training and self.p and h.is_cpu else super().forward(h)
