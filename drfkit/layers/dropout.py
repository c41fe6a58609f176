"""Dropout at 16 random bits an entry. On a CPU, torch's own takes half of a small model's epoch."""

import torch
from torch import Tensor, nn

from .. import kernels
from ..kernels.masking import count_bits
from ..kernels.memory import empty


class Dropout(nn.Dropout):
    def _bits(self, words: int) -> Tensor:
        return torch.empty(words, dtype=torch.long).random_(-(2**63), None)

    def draw(self, h: Tensor) -> tuple[Tensor, int, float]:
        """The arguments of `kernels.masked` after h."""
        if not (self.training and self.p):
            return torch.zeros_like(h, dtype=torch.int16), 0, 1.0
        if h.is_cpu:
            bits = self._bits(-(-h.numel() // 4)).view(torch.int16)[: h.numel()].view(h.shape)
        else:
            bits = torch.randint_like(h, -(2**15), 2**15, dtype=torch.int16)
        return bits, min(round(self.p * 2**16), 2**16 - 1) - 2**15, 1 / (1 - self.p)

    def forward(self, h: Tensor) -> Tensor:
        return kernels.masked(h, *self.draw(h)) if self.training and self.p and h.is_cpu else super().forward(h)


class WideDropout(Dropout):
    """For millions of entries a step. torch draws only a key, since its generator has one thread."""

    def _bits(self, words: int) -> Tensor:
        count_bits(int(super()._bits(1)), bits := empty(2 * words).view("uint64"))
        return torch.from_numpy(bits)
