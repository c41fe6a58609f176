"""Jacobian influence by one backward pass for each output entry."""

import torch


def plain_influence(f, x, nodes):
    x = x.detach().clone().requires_grad_()
    out = f(x)
    return torch.stack(
        [sum(torch.autograd.grad(entry, x, retain_graph=True)[0].abs().sum(1) for entry in out[v]) for v in nodes]
    )


def group_share(influence, y, nodes):
    """Eq. 6 over these nodes, from their rows of the influence matrix."""
    shares = [row[y == y[v]].sum() / row[y >= 0].sum() for v, row in zip(nodes, influence, strict=True) if y[v] >= 0]
    return torch.stack(shares).nanmean().item()
