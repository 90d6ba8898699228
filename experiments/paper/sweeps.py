"""The experiments that vary one number. Each sweep includes the preset's own value."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from experiments.paper.charts import Curve, plot_curves
from experiments.paper.study import Study, StudyFlags, Variant
from usfgw_jax.alignment.config import Config


class Sweep(NamedTuple):
    title: str
    variants: dict[float, Variant]

    @classmethod
    def of(cls, title: str, setting: str, values: Iterable[float], **fixed: Any) -> "Sweep":
        preset = getattr(Config.paper(), setting)
        own = preset if isinstance(preset, tuple) else (preset,)
        return cls(title, {x: Variant({setting: x, **fixed}) for x in sorted({*values, *own})})

    def name(self, value: float) -> str:
        return f"{self.title} = {value:g}"


def figure4(
    study: StudyFlags,
    tau: tuple[float, ...] = (0.001, 0.01, 0.1, 1.0),
    gamma: tuple[float, ...] = (0.1, 0.5, 2.0, 5.0),
    bandwidth: tuple[float, ...] = (0.01, 0.05, 0.5, 1.0),
    beta: tuple[float, ...] = (0.0, 0.3, 0.5, 0.9, 1.0),
    appendix_iterations: int = 30,
    seeds: int = 1,
) -> None:
    """Figure 4: the four hyperparameters, with tau under both solver methods.

    Args:
        tau: Weights of both marginals' penalties.
        gamma: Weights of the contrastive term.
        bandwidth: Widths of the kernel: the paper's b.
        beta: Weights of the Gromov-Wasserstein term.
        appendix_iterations: Where the appendix's solver stops. The paper allows it 3,000.
    """
    appendix = {"method": "appendix", "max_iterations": appendix_iterations}
    sweeps = [
        Sweep.of("tau", "tau", tau),
        Sweep.of("tau (appendix solver)", "tau", tau, **appendix),
        Sweep.of("gamma", "gamma", gamma),
        Sweep.of("bandwidth", "bandwidth", bandwidth),
        Sweep.of("beta", "beta", beta),
    ]
    _run(study, "figure4", sweeps, seeds)


def latent_size(
    study: StudyFlags, sizes: tuple[int, ...] = (2, 3, 4, 6, 10, 16, 32, 64), seeds: int = 1
) -> None:
    """Appendix B.1: the size of the latent codes."""
    _run(study, "latent_size", [Sweep.of("latent size", "latent_size", sizes)], seeds)


def _run(study: Study, name: str, sweeps: Sequence[Sweep], seeds: int) -> None:
    variants = {s.name(value): variant for s in sweeps for value, variant in s.variants.items()}
    means = study.measure(name, variants, seeds)
    curves = [Curve(s.title, {s.name(x): f"{x:g}" for x in s.variants}) for s in sweeps]
    study.save_figure(name, plot_curves(means, curves))
