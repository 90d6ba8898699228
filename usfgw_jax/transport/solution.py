"""What the solver returns."""

from enum import IntEnum
from typing import NamedTuple

from jax import Array


class Status(IntEnum):
    """Why the solver stopped.

    Attributes:
        CONVERGED: The gap is at most `tol`, and exact marginals hold to `10 tol` in L1.
        MAX_ITERATIONS: The plan is the last iterate, and its `gap` says how far off it is.
        FAILED: An input was not finite or out of range. The plan and the value are NaN.

    Example:
        >>> uf.Status(int(uf.solve(np.eye(2), np.eye(2), np.eye(2)).status)).name
        'CONVERGED'
    """

    CONVERGED = 0
    MAX_ITERATIONS = 1
    FAILED = 2


class Solution(NamedTuple):
    """A transport plan, its objective and how far to trust them.

    Attributes:
        plan: [I, J], of mass 1.
        log_plan: [I, J], finite also where `plan` underflows; -inf on padding and forbidden pairs.
        value: The whole objective at the plan.
        status: A `Status`, as an integer.
        iterations: How many steps were taken.
        gap: The duality gap of the problem linearised at the plan, over the summed sizes of the
            objective's terms.
        action_potential: [J], the multiplier of the second marginal. It has no gradient.

    Example:
        >>> uf.solve(np.eye(2), np.eye(2), np.eye(2)).plan.round(2).tolist()
        [[0.5, 0.0], [0.0, 0.5]]
    """

    plan: Array
    log_plan: Array
    value: Array
    status: Array
    iterations: Array
    gap: Array
    action_potential: Array

    @property
    def converged(self) -> Array:
        """Whether `status` is `Status.CONVERGED`."""
        return self.status == Status.CONVERGED.value
