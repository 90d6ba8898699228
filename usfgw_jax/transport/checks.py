"""The rules for the solver's settings. They import no JAX, so a `Config` can apply them early."""

import math
import sys
from collections.abc import Callable, Collection
from numbers import Real
from typing import Any, Literal, get_args

from usfgw_jax.errors import InputError

Method = Literal["badmm", "appendix"]
GradientMode = Literal["envelope", "implicit", "unroll"]

Rule = tuple[str, Callable[[Any], Any]]
"""What a value must be, and a test of that which takes numbers, NumPy and JAX arrays alike."""

FINITE: Rule = ("finite", lambda x: abs(x) < math.inf)
FRACTION: Rule = ("between 0 and 1", lambda x: (x >= 0) & (x <= 1))
POSITIVE: Rule = ("positive and finite", lambda x: (x > 0) & (x < math.inf))
WEIGHT: Rule = ("finite and at least 0", lambda x: (x >= 0) & (x < math.inf))
WEIGHT_OR_INFINITY: Rule = ("at least 0, or inf", lambda x: x >= 0)
COUNT: Rule = ("a whole number of at least 1", lambda x: (x >= 1) & (x % 1 == 0))


def check_settings(
    beta: Any, tau: Any, epsilon: Any, tol: Any, max_iterations: Any, method: Any, grad: Any
) -> None:
    """Raise `InputError` unless `solve` takes these keywords together. Traced numbers pass."""
    check_choice("method", method, get_args(Method))
    check_choice("grad", grad, get_args(GradientMode))
    if grad == "implicit" and method == "appendix":
        raise InputError('method="appendix" has no implicit gradient: use grad="unroll".')
    check_number("beta", beta, FRACTION)
    for weight in both_sides(tau):
        check_number("tau", weight, WEIGHT_OR_INFINITY)
    check_number("epsilon", epsilon, WEIGHT)
    check_number("epsilon", epsilon, epsilon_rule(method, grad))
    if tol is not None:
        check_number("tol", tol, WEIGHT)
    if max_iterations is not None:
        check_number("max_iterations", max_iterations, COUNT)
    if grad == "unroll" and _is_tracer(max_iterations):
        raise InputError('grad="unroll" needs a max_iterations that is not traced.')


def both_sides(tau: Any) -> tuple[Any, Any]:
    """`tau` as a weight for each marginal."""
    weights = (
        tuple(tau) if isinstance(tau, tuple | list) or getattr(tau, "shape", None) else (tau, tau)
    )
    if len(weights) != 2:
        raise InputError(f"tau must be one number or (frames, actions), but has {len(weights)}.")
    return weights[0], weights[1]


def epsilon_rule(method: Method, grad: GradientMode) -> Rule:
    if grad == "implicit":
        return 'positive for grad="implicit" (grad="unroll" needs no entropy)', lambda x: x > 0
    if method == "appendix":
        return '0 for method="appendix", which has no entropy', lambda x: x == 0
    return WEIGHT


def check_number(name: str, value: Any, rule: Rule) -> None:
    requirement, holds = rule
    if type(value) in (float, int) and holds(value):
        return
    real_scalar = getattr(value, "shape", None) == () and value.dtype.kind in "biufV"
    if not isinstance(value, Real) and not real_scalar:
        found = f"has shape {value.shape}" if getattr(value, "shape", ()) else f"is {value!r}"
        raise InputError(f"{name} must be one number, but {found}.")
    if not _is_tracer(value) and not holds(float(value)):
        raise InputError(f"{name} must be {requirement}, but is {float(value):g}.")


def check_choice(name: str, value: Any, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def _is_tracer(value: Any) -> bool:
    jax = sys.modules.get("jax")  # nothing is traced before JAX is imported
    return jax is not None and isinstance(value, jax.core.Tracer)
