"""Dropout at 16 random bits an entry. On a CPU, torch's own takes half of a small model's epoch."""

import torch
from torch import Tensor, nn


class Dropout(nn.Dropout):
    def forward(self, h: Tensor) -> Tensor:
        if not (self.training and self.p and h.is_cpu):
            return super().forward(h)
        bits = torch.empty(-(-h.numel() // 4), dtype=torch.long).random_(-(2**63), None).view(torch.int16)
        keep = bits[: h.numel()].view(h.shape) >= min(round(self.p * 2**16), 2**16 - 1) - 2**15
        return h * keep.to(h.dtype).mul_(1 / (1 - self.p))
