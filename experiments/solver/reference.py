"""The objective and its duality gap in plain float64 NumPy, to judge any solver's plan."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import logsumexp, rel_entr

Kernels = tuple[np.ndarray, np.ndarray, np.ndarray]


class Objective(NamedTuple):
    """One problem without padding: of `solve`, or of `fused_gromov_wasserstein` if `fused`."""

    kernels: Kernels
    beta: float = 0.1
    tau: tuple[float, float] = (np.inf, np.inf)
    epsilon: float = 0.0
    frame_prior: np.ndarray | None = None
    action_prior: np.ndarray | None = None
    fused: bool = False

    @property
    def keywords(self) -> dict[str, Any]:
        names = (
            ("alpha", "tau", "epsilon", "x_prior", "y_prior") if self.fused else self._fields[1:6]
        )
        return dict(zip(names, self[1:6], strict=True))

    def priors(self) -> list[np.ndarray]:
        given = zip((self.frame_prior, self.action_prior), self.kernels[0].shape, strict=True)
        return [_normalised(np.ones(size) if prior is None else prior) for prior, size in given]

    def terms(self, plan: Any) -> np.ndarray:
        """The linear, the quadratic and the KL terms."""
        plan, (a, b) = _normalised(plan), self.priors()
        k_vw, k_v, k_w = self.kernels
        penalty = self.epsilon * rel_entr(plan, np.outer(a, b)).sum()
        for tau, mass, prior in zip(self.tau, (plan.sum(1), plan.sum(0)), (a, b), strict=True):
            penalty += tau * rel_entr(mass, prior).sum() if tau < np.inf else 0
        linear, quadratic = np.sum(k_vw * plan), np.sum(k_v @ plan @ k_w.T * plan)
        if self.fused:
            linear, quadratic = -linear, 2 * quadratic - self._squares(plan)
        return np.array([-(1 - self.beta) * linear, -self.beta * quadratic, penalty])

    def value(self, plan: Any) -> float:
        return float(self.terms(plan).sum())

    def marginal_error(self, plan: Any) -> float:
        """The larger L1 error of the exact marginals."""
        plan = np.asarray(plan, np.float64)
        sides = zip(self.tau, (plan.sum(1), plan.sum(0)), self.priors(), strict=True)
        return max(
            [np.abs(mass - prior).sum() for tau, mass, prior in sides if tau == np.inf] + [0]
        )

    def gain(self, plan: Any) -> np.ndarray:
        plan, (k_vw, k_v, k_w) = _normalised(plan), self.kernels
        structure = k_v @ plan @ k_w.T + k_v.T @ plan @ k_w
        if self.fused:
            x, y = (np.square(k, dtype=np.float64) for k in (k_v, k_w))
            structure = 2 * structure - ((x + x.T) @ plan.sum(1))[:, None] - (y + y.T) @ plan.sum(0)
        linear = k_vw.astype(np.float64) * (-1 if self.fused else 1)
        return (1 - self.beta) * linear + self.beta * structure

    def _squares(self, plan: np.ndarray) -> float:
        sides = zip(self.kernels[1:], (plan.sum(1), plan.sum(0)), strict=True)
        return sum(mass @ np.square(kernel, dtype=np.float64) @ mass for kernel, mass in sides)

    def gap(self, plan: Any, action_potential: Any) -> float:
        """An upper bound on the relative gap: by weak duality, any potential gives one."""
        gain, terms, (a, b) = self.gain(plan), self.terms(plan), self.priors()
        potential = np.asarray(action_potential, np.float64)
        best = _soft_maximum(gain - potential, b, self.epsilon)
        bound = _soft_maximum(best, a, self.tau[0] + self.epsilon)
        bound += _soft_maximum(potential, b, self.tau[1])
        linearised = terms[2] - np.sum(gain * _normalised(plan))
        # Rounding a marginal to float32 alone moves its KL term by up to about 1e-12 tau.
        # The constant is for an objective that is zero everywhere, and so has no scale.
        rounding = 1e-25 + 1e-12 * sum(tau for tau in self.tau if tau < np.inf)
        scale = np.abs(terms).sum() + 1e-30
        scale += 0.1 * self.beta * self._squares(_normalised(plan)) if self.fused else 0
        return float((linearised + bound - rounding) / scale)


def _normalised(mass: Any) -> np.ndarray:
    mass = np.asarray(mass, np.float64)
    return mass / mass.sum()


def _soft_maximum(values: np.ndarray, weights: np.ndarray, temperature: float) -> np.ndarray:
    if temperature == 0:
        return values.max(-1)
    if temperature == np.inf:
        return values @ weights
    return temperature * logsumexp(values / temperature, -1, weights)
