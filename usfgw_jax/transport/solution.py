"""What the solver returns."""

from enum import IntEnum
from typing import NamedTuple

from jax import Array


class Status(IntEnum):
    """Why the solver stopped."""

    CONVERGED = 0
    MAX_ITERATIONS = 1
    FAILED = 2
    """An input was not finite or out of range. The plan and the value are NaN."""


class Solution(NamedTuple):
    """A transport plan, its objective and how far to trust them."""

    plan: Array
    """[I, J], of mass 1."""
    log_plan: Array
    """Finite wherever both priors are positive, also where `plan` underflows; else -inf."""
    value: Array
    """The whole objective at the plan."""
    status: Array
    """A `Status`, as an integer."""
    iterations: Array
    gap: Array
    """The duality gap of the problem linearised at the plan, over the objective's scale."""
    action_potential: Array
    """[J], the multiplier of the action marginal. It has no gradient."""

    @property
    def converged(self) -> Array:
        return self.status == Status.CONVERGED.value
