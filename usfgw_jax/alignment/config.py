"""Every setting of training and alignment. A preset is one value of `Config`."""

import math
from dataclasses import dataclass, fields, replace
from numbers import Integral
from typing import Any, Literal, Self, get_args, get_origin

from usfgw_jax.errors import InputError
from usfgw_jax.transport import checks

Supervision = Literal["set", "transcript"]
Given = Literal["set", "transcript", "none"]
Inference = Literal["plan", "nearest", "decoder"]
Pooling = Literal["moments", "mean", "sample"]


@dataclass(frozen=True)
class Config:
    """The settings of the default preset, as a pytree whose real numbers are leaves.

    Lengths are in steps, and a step is `stride` frames. A setting that the others would leave
    without effect is refused.

    Attributes:
        seed: One seed gives one result.
        supervision: Learn from unordered sets, or from transcripts in order.
        has_background: Whether some frames show no action. Where no set names a background,
            training finds out by default.
        stride: Frames to a step. By default it follows from `rate`, or else from the data.
        rate: Steps a second, where the frame rate is known.
        pooling: A step is the mean and deviation of its frames, their mean, or one of them.
        components: Wide features are cut down to this many principal components.
        centre_videos: Take each video's mean from its features. By default this is done where
            the means differ widely, as between people and cameras, and not with the sets.
        context: How a step sees its neighbours.
        hidden_sizes: The layers of the autoencoders.
        action_sizes: The layers of the action autoencoder, if they are not the same.
        latent_size: The size of a code.
        probabilistic: Codes are Gaussians, not points.
        dropout: The dropout of the convolutions.
        kernel: With `temporal`, steps are alike by time alone. The others are those of `distance`.
        bandwidth: That of the kernel between codes.
        order_weight: As for `distance`.
        smoothing: The width of the temporal kernel, as a fraction of the mean segment.
        beta: The weight of the Gromov-Wasserstein term, in the warm start and in alignment.
        tau: The weights of the marginals of the steps and of the actions.
        epsilon: The weight of the plan's entropy.
        tol: As for `solve`.
        max_iterations: As for `solve`.
        method: As for `solve`.
        grad: As for `solve`.
        warm_start_rounds: Rounds of expectation-maximisation before the network trains.
        warm_starts: How many warm starts to average, each with its own random descriptors.
        phases: The warm start divides an action into this many phases, which come in order.
        fourier_features: How many random Fourier features describe a step in the warm start.
        likelihood_weight: The warm start's weight on the likelihood under the phases' prototypes.
        occurrence_weight: Its weight on how steps like this one occur with an action in the sets.
        loss: Cross-entropy against the warm start's plans, or the paper's loss 6 or 10.
        gamma: The weight of that loss.
        reconstruction_weight: The weight of the reconstruction errors.
        window: Train on random windows of this length, or with None on whole videos.
        jitter: The deviation of a window's noise, offset and log speed in training.
        batch_size: Windows or videos to an update.
        epochs: Training takes this many passes over the data, or `min_steps` if that is longer.
        min_steps: The fewest updates of the optimiser.
        learning_rate: That of AdamW.
        annealed: The learning rate warms up and then decays.
        momentum: That of AdamW.
        weight_decay: That of AdamW.
        inference: Label by the plan, by the nearest action code, or by the action decoder.
        prior_correction: Divide each action's probability by its frequency in training.
        position_weight: The weight of a prior on where in a video each action falls.
        merged_length: Segments this short join their longer neighbour.
        boundaries: Boundaries fall between any two frames, or only between steps.

    Example:
        >>> uf.Config(beta=0.5).beta, uf.Config.paper().loss
        (0.5, 'contrastive')
    """

    seed: int = 0
    supervision: Supervision = "set"
    has_background: bool | None = None

    stride: int | None = None
    rate: float | None = None
    pooling: Pooling = "moments"
    components: int | None = 64
    centre_videos: bool | None = None

    context: Literal["convolution", "gru"] = "convolution"
    hidden_sizes: tuple[int, ...] = (64,)
    action_sizes: tuple[int, ...] | None = None
    latent_size: int = 32
    probabilistic: bool = False
    dropout: float = 0.2

    kernel: Literal["temporal", "rbf", "cosine", "distance"] = "temporal"
    bandwidth: float = 1.0
    order_weight: float = 0.0
    smoothing: float = 0.25
    beta: float = 0.9
    tau: tuple[float, float] = (math.inf, 0.4)
    epsilon: float = 0.15
    tol: float = 1e-3
    max_iterations: int | None = None
    method: checks.Method = "badmm"
    grad: checks.GradientMode = "envelope"

    warm_start_rounds: int = 9
    warm_starts: int = 1
    phases: int = 4
    fourier_features: int = 96
    likelihood_weight: float = 0.35
    occurrence_weight: float = 0.7

    loss: Literal["cross_entropy", "transport", "contrastive"] = "cross_entropy"
    gamma: float = 1.0
    reconstruction_weight: float = 0.1
    window: int | None = 48
    jitter: float = 0.3
    batch_size: int = 16
    epochs: int = 8
    min_steps: int = 500
    learning_rate: float = 5e-3
    annealed: bool = True
    momentum: float = 0.9
    weight_decay: float = 0.1

    inference: Inference = "plan"
    prior_correction: bool = True
    position_weight: float = 0.0
    merged_length: int = 0
    boundaries: Literal["frames", "steps"] = "frames"

    def __post_init__(self) -> None:
        checks.check_settings(**self.solver_keywords)
        object.__setattr__(self, "tau", checks.both_sides(self.tau))
        for field in fields(self):
            checked = _checked(field.name, field.type, getattr(self, field.name))
            object.__setattr__(self, field.name, checked)
        if not self.warm_start_rounds and (self.loss == "cross_entropy" or self.window):
            raise InputError("cross_entropy and window need the plans of a warm start")
        if not self.warm_start_rounds and self.supervision == "transcript":
            raise InputError("only the warm start learns from transcripts: use the default preset")
        for name, cause in idle_settings(vars(self)).items():
            raise InputError(f"`{name}` has no effect {cause}")

    @classmethod
    def paper(cls, **changes: Any) -> Self:
        """The method as published (Section 5.1 and Appendix B), with these changes."""
        return cls(**{**_PAPER, **changes})

    @classmethod
    def preset(cls, name: str, **changes: Any) -> Self:
        """The preset named "default" or "paper", with these changes."""
        if name not in ("default", "paper"):
            raise InputError(f"the presets are 'default' and 'paper', not {name!r}")
        return cls.paper(**changes) if name == "paper" else cls(**changes)

    @property
    def solver_keywords(self) -> dict[str, Any]:
        """The settings that `solve` takes."""
        names = "beta", "tau", "epsilon", "tol", "max_iterations", "method", "grad"
        return {name: getattr(self, name) for name in names}


_PAPER: dict[str, Any] = {
    "rate": 1.0,
    "pooling": "sample",
    "components": None,
    "centre_videos": False,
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
    "prior_correction": False,
    "merged_length": 2,
    "boundaries": "steps",
}

NUMBERS = (
    *("bandwidth", "order_weight", "smoothing", "beta", "tau", "epsilon", "tol", "gamma"),
    *("likelihood_weight", "occurrence_weight", "reconstruction_weight", "position_weight"),
)
"""The leaves of the pytree: a compiled program takes new values of these without compiling."""

ALIGNING_SETTINGS = (
    *("kernel", "bandwidth", "order_weight", "smoothing", "beta", "tau", "epsilon", "tol"),
    *("max_iterations", "method", "inference", "prior_correction", "position_weight"),
    *("merged_length", "boundaries"),
)
"""Those that still have an effect after training."""

_OF_WARM_START = (
    *("has_background", "warm_starts", "phases", "fourier_features", "likelihood_weight"),
    "occurrence_weight",
)
_OF_SCHEDULE = (
    *("seed", "jitter", "batch_size", "epochs", "min_steps", "learning_rate", "annealed"),
    *("momentum", "weight_decay"),
)
_POSITIVE = {
    *("stride", "rate", "components", "hidden_sizes", "action_sizes", "latent_size", "bandwidth"),
    *("smoothing", "warm_starts", "phases", "window", "batch_size", "learning_rate"),
}
_FRACTIONS = {"dropout", "momentum"}
_SMALL: checks.Rule = (f"less than {2**31}", lambda x: x < 2**31)


def idle_settings(settings: dict[str, Any]) -> dict[str, str]:
    """The settings that differ from both presets and yet can do nothing, each with the cause."""
    temporal, kernel = settings["kernel"] == "temporal", f"with kernel={settings['kernel']!r}"
    causes = {"order_weight": kernel} if temporal else {"smoothing": kernel}
    if not temporal and settings["inference"] == "plan":
        causes["position_weight"] = kernel
    if settings["context"] == "gru":
        causes["dropout"] = "with context='gru'"
    if settings["stride"] is not None:
        causes["rate"] = "beside a stride"
    if not settings["warm_start_rounds"]:
        causes |= dict.fromkeys(_OF_WARM_START, "without a warm start")
    return {
        name: cause
        for name, cause in causes.items()
        if isinstance(value := settings[name], int | float)
        and value not in (getattr(Config, name), _PAPER.get(name))
    }


def without_schedule(config: Config) -> Config:
    """For programs that the optimiser plays no part in, so that a sweep compiles them once."""
    return replace(config, **{name: getattr(Config, name) for name in _OF_SCHEDULE})


def without_idle(settings: dict[str, Any]) -> dict[str, Any]:
    return settings | {name: getattr(Config, name) for name in idle_settings(settings)}


def _checked(name: str, kind: Any, value: Any) -> Any:
    """The value, with lists as tuples and Python's numbers as the kind that the field declares."""
    kinds = kind, *get_args(kind)
    if value is None and type(None) in kinds:
        return None
    if get_origin(kind) is Literal:
        checks.check_choice(name, value, get_args(kind))
    elif bool in kinds:
        if value not in (True, False):
            raise InputError(f"{name} must be True or False, not {value!r}")
    elif name == "tau":
        return tuple(float(x) if isinstance(x, int) else x for x in value)
    elif name.endswith("_sizes"):
        if not isinstance(value, tuple | list):
            raise InputError(f"{name} must be a list of sizes, not {value!r}")
        return tuple(_checked_number(name, size, whole=True) for size in value)
    else:
        return _checked_number(name, value, whole=int in kinds)
    return value


def _checked_number(name: str, value: Any, whole: bool) -> Any:
    if whole and not isinstance(value, Integral):
        raise InputError(f"{name} must be a whole number, not {value!r}")
    rule = checks.POSITIVE if name in _POSITIVE else checks.WEIGHT
    checks.check_number(name, value, checks.FRACTION if name in _FRACTIONS else rule)
    if whole:
        checks.check_number(name, value, _SMALL)
        return int(value)
    return float(value) if isinstance(value, int) else value
