"""GraphNAS (Gao, Yang, Zhang, Zhou and Hu, 2019), with its macro space and the readout of the table's other rows.

A recurrent controller describes one child network after another. Each is trained briefly from scratch, and its
validation score rewards the controller. The best child is retrained.
"""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.utils import softmax

from ..layers.dropout import Dropout
from ..layers.graph_inputs import Readout
from ..training.full_graph import Fit, Training
from ..training.seeding import seeded
from .edges import Edges
from .trainings import Architecture, GraphTrainings, Outcome, described

ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {"sigmoid": nn.Sigmoid, "tanh": nn.Tanh, "relu": nn.ReLU}
ACTIVATIONS |= {"linear": nn.Identity, "softplus": nn.Softplus, "leaky_relu": nn.LeakyReLU}
ACTIVATIONS |= {"relu6": nn.ReLU6, "elu": nn.ELU}
SPACE: dict[str, tuple[Any, ...]] = {  # of each layer
    "attention": ("gat", "gcn", "cos", "const", "gat_sym", "linear", "generalized_linear"),
    "aggregation": ("sum", "mean", "max", "mlp"),
    "activation": tuple(ACTIVATIONS),
    "heads": (1, 2, 4, 6, 8, 16),
    "units": (4, 8, 16, 32, 64, 128, 256),
}
WIDEST = 4  # heads × units is at most this many times `hidden`
CHILDREN = 16  # at each depth. They share the epochs of one training
LEAK, POOL_WIDTH = 0.2, 128

CONTROLLER_WIDTH, TEMPERATURE, LOGIT_LIMIT = 100, 5, 2.5
CONTROLLER_RATE = 3.5e-4 * 1000 / CHILDREN  # the authors' rate, for their 1,000 steps in our few
BASELINE_DECAY, ENTROPY_WEIGHT = 0.95, 1e-4


class Layer(nn.Module):
    """For each head, with z = h W: act(b + agg_u α_uv z_u). The heads are joined or, in the `last` layer, averaged.

    Under any aggregation but the sum, two more linear maps act on z_u; "mlp" is the sum of that.
    """

    def __init__(self, inputs: int, choices: tuple[Any, ...], last: bool, dropout: float) -> None:
        super().__init__()
        self.attention, self.aggregation, activation, self.heads, units = choices
        self.last, self.width = last, units if last else self.heads * units
        self.linear, self.bias = (
            nn.Linear(inputs, self.heads * units, bias=False),
            nn.Parameter(torch.zeros(self.width)),
        )
        self.left, self.right, self.general, self.widen, self.narrow = (
            nn.Parameter(nn.init.xavier_uniform_(torch.empty(shape)))
            for shape in (*[(self.heads, units)] * 2, (1, units), (units, POOL_WIDTH), (POOL_WIDTH, units))
        )
        nn.init.xavier_uniform_(self.linear.weight)
        self.activation, self.dropout = ACTIVATIONS[activation](), Dropout(dropout)

    def _logits(self, z: Tensor, edges: Edges) -> Tensor:
        """[edges, heads] for z [n, heads, units]."""
        at_v, at_u = (functools.partial(torch.index_select, dim=0, index=end) for end in (edges.receiver, edges.source))
        left, right = z * self.left, z * self.right
        if self.attention == "cos":
            return (at_v(left) * at_u(right)).sum(2)
        if self.attention == "generalized_linear":
            return (at_v(left) + at_u(right)).tanh() @ self.general[0]
        left, right = left.sum(2), right.sum(2)
        if self.attention == "linear":
            return at_u(left + right).tanh()
        logits = F.leaky_relu(at_v(left) + at_u(right), LEAK)
        return logits if self.attention == "gat" else logits + F.leaky_relu(at_u(left) + at_v(right), LEAK)

    def _alpha(self, z: Tensor, edges: Edges) -> Tensor:
        """[edges, heads], or [edges, 1] if the heads share it."""
        if self.attention in ("const", "gcn"):
            return (edges.values if self.attention == "const" else edges.normalised(edges.values)).unsqueeze(1)
        return self.dropout(softmax(self._logits(z, edges), edges.receiver, num_nodes=len(z)))

    def forward(self, h: Tensor, edges: Edges) -> Tensor:
        z = self.linear(h).unflatten(1, (self.heads, -1))
        alpha, sent = self._alpha(z, edges), z if self.aggregation == "sum" else z @ (self.widen @ self.narrow)
        aggregate: Any = {"mean": edges.mean, "max": edges.max}.get(self.aggregation, edges)
        parts = map(aggregate, sent.flatten(1).chunk(alpha.size(1), dim=1), alpha.unbind(1), strict=True)
        out = torch.cat(list(parts), dim=1)
        return self.activation((out.view_as(z).mean(1) if self.last else out) + self.bias)


class Child(nn.Module):
    def __init__(self, features: int, classes: int, architecture: Architecture, settings: Training) -> None:
        super().__init__()
        self.layers, self.dropout, width = nn.ModuleList(), Dropout(settings.dropout), features
        for number, choices in enumerate(architecture, start=1):
            self.layers.append(layer := Layer(width, choices, number == len(architecture), settings.dropout))
            width = layer.width
        self.readout = Readout(width, classes, settings.hidden, settings.dropout)

    def forward(self, x: Tensor, batch: Data) -> Tensor:
        edges = Edges.of(batch.edge_index, len(x), loops=True)
        for number, layer in enumerate(self.layers):
            x = layer(self.dropout(x) if number else x, edges)
        return self.readout(x, batch)


class Controller(nn.Module):
    """An LSTM that makes each layer's choices in turn, and reads each before it makes the next."""

    def __init__(self, depth: int, widest: int) -> None:
        super().__init__()
        self.depth, self.widest, self.lstm = depth, widest, nn.LSTMCell(CONTROLLER_WIDTH, CONTROLLER_WIDTH)
        self.reads = nn.ModuleDict({name: nn.Embedding(len(SPACE[name]), CONTROLLER_WIDTH) for name in SPACE})
        self.writes = nn.ModuleDict({name: nn.Linear(CONTROLLER_WIDTH, len(SPACE[name])) for name in SPACE})
        for weight in self.parameters():
            nn.init.uniform_(weight, -0.1, 0.1)

    def forward(self) -> tuple[Architecture, Tensor, Tensor]:
        """A draw, with the log-probability and the entropy of each of its choices."""
        read, state, layers, log_chances, entropies = torch.zeros(CONTROLLER_WIDTH), None, [], [], []
        for _ in range(self.depth):
            layer: dict[str, Any] = {}
            for name, options in SPACE.items():
                state = self.lstm(read, state)
                logits = LOGIT_LIMIT * (self.writes[name](state[0]) / TEMPERATURE).tanh()
                if name == "units":  # they ascend, and the narrowest is always allowed
                    logits = logits[: max(1, sum(layer["heads"] * units <= self.widest for units in options))]
                policy = torch.distributions.Categorical(logits=logits)
                action = policy.sample()
                layer[name], read = options[action], self.reads[name](action)
                log_chances.append(policy.log_prob(action))
                entropies.append(policy.entropy())
            layers.append(tuple(layer.values()))
        return tuple(layers), torch.stack(log_chances), torch.stack(entropies).detach()


@torch.enable_grad()
def reinforce(controller: Controller, trial: Callable[[Architecture], Fit], children: int) -> Iterator[Outcome]:
    """REINFORCE against a moving average of the rewards. Advantages are scaled by the largest of the last ten."""
    optimiser, baseline, sizes = torch.optim.Adam(controller.parameters(), CONTROLLER_RATE), None, []
    for _ in range(children):
        architecture, log_chances, entropies = controller()
        yield Outcome(architecture, fit := trial(architecture))
        reward = fit.rank[0] + ENTROPY_WEIGHT * entropies
        baseline = reward if baseline is None else reward.lerp(baseline, BASELINE_DECAY)
        sizes.append(float((reward - baseline).abs().max()))
        advantage = (reward - baseline) * 0.5 / (max(sizes[-10:]) or 1)
        optimiser.zero_grad()
        (-log_chances @ advantage).backward()
        optimiser.step()


def search(train: GraphTrainings, depth: int) -> Outcome:
    settings, children = train.settings, min(CHILDREN, train.settings.epochs)
    briefly = dataclasses.replace(train, settings=dataclasses.replace(settings, epochs=settings.epochs // children))

    def trained(trainings: GraphTrainings, architecture: Architecture) -> Fit:
        name = f"{described(architecture)} for {trainings.settings.epochs} epochs"
        return trainings(name, lambda features, classes: Child(features, classes, architecture, settings))[0]

    with seeded(train.seed, depth):
        tried = reinforce(Controller(depth, WIDEST * settings.hidden), functools.partial(trained, briefly), children)
        best = max(tried, key=lambda child: child.fit.rank).architecture
    return Outcome(best, trained(train, best))
