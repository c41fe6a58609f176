"""Independent runs that advance together. Every parameter has the run as its first axis."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn


class Streams:
    """A random generator for each run, so that a run draws the same numbers in any batch."""

    def __init__(self, seeds: Iterable[int], phase: int = 0) -> None:
        self.generators = [np.random.Generator(np.random.SFC64([seed, phase])) for seed in seeds]
        self.keys: Tensor | None = None

    def move_to(self, device: torch.device) -> None:
        """From now on Triton draws the samples and masks on the device. They are other numbers than the CPU's."""
        self.keys = torch.tensor([int(generator.integers(2**62)) for generator in self.generators], device=device)

    def _on_device(self, *shape: int) -> Tensor:
        from ..kernels.gpu.random import uniform

        return uniform(self.keys, *shape)  # type: ignore[arg-type]

    def __len__(self) -> int:
        return len(self.generators)

    def uniform(self, *shape: int, fan_in: int) -> Tensor:
        """Initial weights [R, *shape] in ±1/√fan_in, as torch's own layers draw them."""
        unit = torch.empty(len(self), *shape, dtype=torch.float32)
        for generator, row in zip(self.generators, unit.numpy(), strict=True):
            generator.random(dtype=np.float32, out=row)
        return unit.sub_(0.5).mul_(2 * fan_in**-0.5)

    def affine(self, *outputs: int, inputs: int) -> Tensor:
        """Initial weights [R, *outputs, inputs + 1] for `kernels.linear`, the bias last."""
        return self.uniform(*outputs, inputs + 1, fan_in=inputs)

    def gumbel(self, *shape: int) -> Tensor:
        if self.keys is not None:
            return -(-self._on_device(*shape).clamp(1e-20, 1 - 1e-7).log()).log()
        return torch.from_numpy(np.stack([generator.gumbel(size=shape) for generator in self.generators])).float()

    def survivors(self, dropout: float, *shape: int) -> Tensor:
        """Dropout's mask [R, *shape], at 16 random bits an entry."""
        if self.keys is not None:
            return self._on_device(*shape) >= dropout
        size, threshold = int(np.prod(shape)), min(round(dropout * 2**16), 2**16 - 1)
        mask = np.empty((len(self), size), bool)
        for generator, row in zip(self.generators, mask, strict=True):
            np.greater_equal(
                generator.bit_generator.random_raw(-(-size // 4)).view(np.uint16)[:size], threshold, out=row
            )
        return torch.from_numpy(mask).view(-1, *shape)


class LockstepModel(nn.Module):
    """What the training loop trains: `model(*inputs)` gives class scores [R, classes, n]."""

    streams: Streams

    def stem(self, *inputs: Any, **options: Any) -> tuple[Any, ...]:
        """The first steps, which training and evaluation have in common, so that an epoch takes them once."""
        return inputs

    def finish(self, *inputs: Any, **options: Any) -> Tensor:
        raise NotImplementedError

    def forward(self, *inputs: Any) -> Tensor:
        return self.finish(*self.stem(*inputs))

    def make_resident(self) -> bool:
        """Keep every decision and random number on the device from now on, if this kind of model can."""
        return False

    def penalty(self) -> Tensor | None:
        """A loss of the last forward pass to add to the cross entropy."""
        return None

    def pace(self, name: str) -> tuple[float, float]:
        """What the learning rate and the weight decay are multiplied by, for the parameter of this name."""
        return 1, 1

    def keep(self, runs: np.ndarray) -> None:
        """Drop all but these runs."""
        self.streams.generators = [self.streams.generators[run] for run in runs]
        for module in self.modules():
            for name, parameter in list(module.named_parameters(recurse=False)):
                setattr(module, name, nn.Parameter(parameter.detach()[runs]))
