"""The settings of a model that trains on batches of graphs, and of its training."""

import math
from dataclasses import asdict, dataclass
from typing import Any, Literal

from .. import checks
from ..datasets.qm9 import CHEMICAL_ACCURACY
from ..datasets.zinc import FUNCTIONS

CHOICES = {
    "hop_weights": ("sum", "mean"),
    "pe": ("none", "lappe", "lappe_transformer", "rwse"),
    "laplacian": ("sym", "unnormalised"),
    "pe_graph": ("input", "rewired"),
    "target": (*CHEMICAL_ACCURACY, "all"),
    "optimiser": ("adam", "rmsprop"),
    "schedule": ("plateau", "cosine", "constant"),
}
FROM_ONE = ("layers", "hidden", "head_layers", "heads", "powers", "batch", "accumulate", "epochs", "validate_every")
FROM_ZERO = ("max_hops", "diffusion_degree", "patience", "warmup", "stop_after", "train_graphs")


@dataclass(frozen=True)
class GraphSettings:
    """A model reads those that concern it. 0 switches off a count or a limit."""

    layers: int = 5
    hidden: int = 128
    nu: float | Literal["wrapped"] = 1  # "wrapped" restores the ν = ∞ of the released QM9 program
    max_hops: int = 0
    hop_weights: str = "sum"
    residual: bool = False  # of the slides' GCN
    tuned: bool = False  # Tönshoff et al.: GELU, an MLP head and standardised inputs
    dropout: float = 0.0
    head_layers: int = 1
    heads: int = 4  # of attention
    attention_dropout: float = 0.0
    gamma: float = 1e-6  # SAN's weight on non-edges
    powers: int = 3  # of MixHop
    diffusion_degree: int = 0  # DIGL's
    pe: str = "none"
    laplacian: str = "sym"
    pe_graph: str = "input"  # "rewired" restores the released program's LapPE
    bond_types: bool = True  # False restores the released QM9 models, which ignore them
    target: str = "all"  # of QM9

    batch: int = 128
    accumulate: int = 1  # batches in a step
    optimiser: str = "adam"
    lr: float = 1e-3
    weight_decay: float = 0.0
    clip: float = 0.0  # on the gradient's norm
    schedule: str = "plateau"
    patience: int = 20  # validations without a lower loss, before the rate halves
    warmup: int = 0  # epochs, under the cosine schedule
    epochs: int = 300
    validate_every: int = 1
    stop_after: int = 0  # epochs without a better validation score
    train_graphs: int = 0  # an epoch draws only this many

    def __post_init__(self) -> None:
        own = vars(self)
        checked: dict[str, Any] = {name: checks.known(name, own[name], legal) for name, legal in CHOICES.items()}
        checked |= {name: checks.whole(name, own[name], int(name in FROM_ONE)) for name in (*FROM_ONE, *FROM_ZERO)}
        checked |= {name: checks.number(name, own[name], below=1) for name in ("dropout", "attention_dropout")}
        checked |= {
            name: checks.number(name, own[name], positive=name == "lr")
            for name in ("lr", "weight_decay", "clip", "gamma")
        }
        checked |= {name: checks.flag(name, own[name]) for name in ("residual", "tuned", "bond_types")}
        own.update(checked, nu=checks.delay(math.inf if str(self.nu).lower() in ("inf", "infinity") else self.nu))

    def as_dict(self) -> dict[str, Any]:
        """In JSON's types, which lack infinity."""
        return asdict(self) | {"nu": "inf" if self.nu == math.inf else self.nu}


@dataclass(frozen=True)
class MixingSettings(GraphSettings):
    """Synthetic ZINC: the target function, and the quantile of commute time at which its two nodes sit."""

    function: str = "tanh"
    quantile: float = 0.8

    def __post_init__(self) -> None:
        super().__post_init__()
        quantile = 1.0 if self.quantile == 1 else checks.number("quantile, unless it is 1,", self.quantile, below=1)
        vars(self).update(function=checks.known("function", self.function, FUNCTIONS), quantile=quantile)


def settings_from(values: dict[str, Any]) -> GraphSettings:
    return (MixingSettings if "function" in values else GraphSettings)(**values)
