"""Dropout at 16 random bits an entry. On a CPU, torch's own takes half of a small model's epoch."""

import torch
from torch import Tensor, nn

from .. import kernels


class Dropout(nn.Dropout):
    def forward(self, h: Tensor) -> Tensor:
        if not (self.training and self.p and h.is_cpu):
            return super().forward(h)
        bits = torch.empty(-(-h.numel() // 4), dtype=torch.long).random_(-(2**63), None).view(torch.int16)
        least = min(round(self.p * 2**16), 2**16 - 1) - 2**15
        return kernels.masked(h, bits[: h.numel()].view(h.shape), least, 1 / (1 - self.p))
