"""Every setting of training and alignment. A preset is one value of `Config`."""

import math
from copy import copy
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any, Literal, Self, get_args, get_origin

from usfgw_jax.errors import InputError

Supervision = Literal["set", "transcript"]
Given = Literal["set", "transcript", "none"]
Inference = Literal["plan", "nearest", "decoder"]


@dataclass(frozen=True)
class Config:
    """The default preset. Lengths are in steps: a step is `stride` frames."""

    seed: int = 0
    supervision: Supervision = "set"

    # Inputs
    stride: int | None = None
    """Frames to a step. By default it follows from `rate`, or else from the data."""
    rate: float | None = None
    """Steps a second, where the frame rate is known."""
    pooling: Literal["mean", "sample"] = "mean"
    components: int | None = 64
    """Wide features are cut down to this many principal components."""

    # Autoencoders
    context: Literal["convolution", "gru"] = "convolution"
    hidden_sizes: tuple[int, ...] = (64,)
    action_sizes: tuple[int, ...] | None = None
    """The hidden sizes of the action autoencoder, if they are not the same."""
    latent_size: int = 32
    probabilistic: bool = False
    dropout: float = 0.2

    # Transport: the keywords of `distance`
    kernel: Literal["temporal", "rbf", "cosine", "distance"] = "temporal"
    """`temporal` compares frames with actions by the log of the normalised RBF kernel, and with
    each other by time alone. The others are the paper's; `distance` makes its loss 6 loss 4."""
    bandwidth: float = 1.0
    order_weight: float = 0.0
    smoothing: float = 0.25
    """The width of the temporal kernel, as a fraction of the mean segment in training."""
    beta: float = 0.9
    tau: tuple[float, float] = (math.inf, 0.4)
    epsilon: float = 0.15
    tol: float = 1e-3
    max_iterations: int | None = None
    method: Literal["badmm", "appendix"] = "badmm"
    grad: Literal["envelope", "implicit", "unroll"] = "envelope"

    # Training
    warm_start_rounds: int = 12
    warm_starts: int = 6
    """At most this many are averaged: fewer on large datasets."""
    loss: Literal["cross_entropy", "transport", "contrastive"] = "cross_entropy"
    """Cross-entropy against the warm start's plans, or the paper's loss 6 or 10."""
    gamma: float = 1.0
    reconstruction_weight: float = 0.1
    window: int | None = 48
    """Train on random windows of this length, or on whole videos."""
    jitter: float = 0.3
    """How much training disturbs a window: the deviation of its noise, offset and log speed."""
    batch_size: int = 16
    epochs: int = 8
    min_steps: int = 1000
    """Small datasets need the steps, not the epochs."""
    learning_rate: float = 5e-3
    annealed: bool = True
    momentum: float = 0.9
    weight_decay: float = 0.1

    # Alignment
    inference: Inference = "plan"
    """Label by the plan, by the nearest action code, or by the action decoder (Appendix B.3)."""
    position_weight: float = 0.85
    """The weight of the learnt prior on where in a video each action falls."""
    merged_length: int = 0
    """Segments this short join their longer neighbour (Appendix B.4)."""

    def __post_init__(self) -> None:
        if not isinstance(self.tau, tuple | list):
            object.__setattr__(self, "tau", (self.tau, self.tau))
        for field in fields(self):
            if isinstance(value := getattr(self, field.name), list):  # as JSON gives them
                object.__setattr__(self, field.name, tuple(value))
            _check_setting(field.name, field.type, getattr(self, field.name))
        if not self.warm_start_rounds and (self.loss == "cross_entropy" or self.window):
            raise InputError("cross_entropy and window need the plans of a warm start")
        if not self.warm_start_rounds and self.supervision == "transcript":
            raise InputError("only the warm start learns from transcripts: use the default preset")

    @classmethod
    def paper(cls, **changes: Any) -> Self:
        """The method as published (Section 5.1 and Appendix B)."""
        return cls(**{**_PAPER, **changes})

    @classmethod
    def preset(cls, name: str, **changes: Any) -> Self:
        if name not in ("default", "paper"):
            raise InputError(f"the presets are 'default' and 'paper', not {name!r}")
        return cls.paper(**changes) if name == "paper" else cls(**changes)

    @property
    def numbers(self) -> dict[str, Any]:
        """The settings that compiled programs take as arguments: sweeping them compiles nothing."""
        import numpy as np  # late, because the command line reads this module as it starts

        return {name: np.float32(getattr(self, name)) for name in _NUMBERS}

    def traced(self, numbers: dict[str, Any]) -> Self:
        """A copy for use inside a compiled program, holding its `numbers` arguments."""
        config = copy(self)
        vars(config).update(numbers, tau=tuple(numbers["tau"]))
        return config

    @property
    def solver_keywords(self) -> dict[str, Any]:
        names = "beta", "tau", "epsilon", "tol", "max_iterations", "method", "grad"
        return {name: getattr(self, name) for name in names}


_PAPER: dict[str, Any] = {
    "rate": 1.0,
    "pooling": "sample",
    "components": None,
    "context": "gru",
    "hidden_sizes": (32, 16),
    "latent_size": 8,
    "dropout": 0.0,
    "kernel": "rbf",
    "bandwidth": 0.1,
    "order_weight": 0.1,
    "beta": 0.1,
    "tau": math.inf,  # what the printed solver in effect uses: see docs/solver.md
    "epsilon": 0.0,
    "warm_start_rounds": 0,
    "loss": "contrastive",
    "reconstruction_weight": 1.0,
    "window": None,
    "jitter": 0.0,
    "batch_size": 1,
    "epochs": 2,
    "min_steps": 3000,
    "learning_rate": 3e-4,
    "annealed": False,
    "momentum": 0.5,
    "weight_decay": 0.0,
    "position_weight": 0.0,
    "merged_length": 2,
}

ALIGNING_SETTINGS = (
    *("kernel", "bandwidth", "order_weight", "smoothing", "beta", "tau", "epsilon", "tol"),
    *("max_iterations", "method", "inference", "position_weight", "merged_length"),
)
"""Those that still have an effect after training."""

_NUMBERS = "bandwidth", "order_weight", "smoothing", "beta", "tau", "epsilon", "gamma"
_POSITIVE = {
    *("stride", "rate", "components", "hidden_sizes", "action_sizes", "latent_size", "bandwidth"),
    *("smoothing", "max_iterations", "warm_starts", "window", "batch_size", "learning_rate"),
}
_FRACTIONS = {"beta", "dropout", "momentum"}


def _check_setting(name: str, kind: Any, value: Any) -> None:
    if get_origin(kind) is Literal:
        if value not in get_args(kind):
            raise InputError(f"{name} must be one of {get_args(kind)}, not {value!r}")
        return
    if name == "tau" and len(value) != 2:
        raise InputError(f"tau must be one number or (frames, actions), not {value!r}")
    if name.endswith("_sizes") and not isinstance(value, tuple | None):
        raise InputError(f"{name} must be a list of sizes, not {value!r}")
    whole = int in (kind, *get_args(kind))
    for number in () if value is None else value if isinstance(value, tuple) else (value,):
        if not isinstance(number, Integral if whole else Real):
            raise InputError(f"{name} must be a {'whole ' * whole}number, not {value!r}")
        if name in _POSITIVE and not float(number) > 0:
            raise InputError(f"{name} must be positive, not {value!r}")
        if name in _FRACTIONS and not 0 <= float(number) <= 1:
            raise InputError(f"{name} must be from 0 to 1, not {value!r}")
        if whole and float(number) >= 2**31:
            raise InputError(f"{name} must be less than {2**31}, not {value!r}")
        if not float(number) >= 0:
            raise InputError(f"{name} must be at least 0, not {value!r}")
