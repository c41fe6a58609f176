"""The optimisers of the loop over batches of graphs."""

from typing import Any

import torch
from torch import Tensor, nn

from .settings import BatchTraining


class Updating(torch.optim.Optimizer):
    def update(self, clip: float) -> None:
        """Limit the gradient's norm to `clip` unless that is 0, take a step, and clear the gradient."""
        if clip:
            nn.utils.clip_grad_norm_(self.param_groups[0]["params"], clip)
        self.step()
        self.zero_grad()


class Adam(torch.optim.Adam, Updating):
    """torch's fused Adam, without sorting its tensors anew for each step, which is a tenth of a small model's."""

    _moments: list[list[Tensor]] | None = None

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().load_state_dict(state_dict)
        self._moments = None

    @torch.no_grad()
    def update(self, clip: float) -> None:
        weights = (group := self.param_groups[0])["params"]
        grads = [weight.grad for weight in weights]
        if not weights[0].is_cpu or len(self.state) < len(weights) or any(grad is None for grad in grads):
            return super().update(clip)
        if self._moments is None:
            self._moments = [[self.state[w][name] for w in weights] for name in ("exp_avg", "exp_avg_sq", "step")]
        means, squares, steps = self._moments
        if clip and (norm := float(torch.stack(torch._foreach_norm(grads)).norm()) + 1e-6) > clip:
            torch._foreach_mul_(grads, clip / norm)
        torch._foreach_add_(steps, steps[0].new_ones(()), alpha=1)
        options = {name: group[name] for name in ("lr", "weight_decay", "eps", "amsgrad", "maximize")}
        beta1, beta2 = group["betas"]
        torch._fused_adam_(weights, grads, means, squares, [], steps, beta1=beta1, beta2=beta2, **options)
        for weight in weights:
            weight.grad = None


class RMSprop(torch.optim.RMSprop, Updating):
    pass


def optimiser_for(model: nn.Module, settings: BatchTraining) -> Updating:
    weights = list(model.parameters())
    if settings.optimiser == "adam":  # the published AdamW has no weight decay, which makes it Adam
        return Adam(weights, settings.lr, weight_decay=settings.weight_decay, fused=True)
    optimiser = RMSprop(weights, settings.lr, alpha=0.98, momentum=0.85, weight_decay=settings.weight_decay)
    for weight in weights:  # TensorFlow, which the +FA models used, starts the mean square at one rather than zero
        ones, zeros = torch.ones_like(weight), torch.zeros_like(weight)
        optimiser.state[weight] = {"step": torch.tensor(0.0), "square_avg": ones, "momentum_buffer": zeros}
    return optimiser
