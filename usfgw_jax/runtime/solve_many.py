"""`solve_many`: problems of differing sizes, padded to a few shapes and solved in batches."""

import logging
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import cache
from typing import Any

import jax
import numpy as np

from usfgw_jax.errors import InputError
from usfgw_jax.runtime.batching import Padded, map_ragged
from usfgw_jax.transport.arrays import Arrays, check_arrays, is_traced
from usfgw_jax.transport.operators import DenseKernel, TemporalKernel, is_operator, is_symmetric
from usfgw_jax.transport.program import Mode, solve_checked
from usfgw_jax.transport.solution import Solution, Status
from usfgw_jax.transport.solve import solver_settings

logger = logging.getLogger(__name__)


def solve_many(
    problems: Sequence[tuple[Any, Any, Any]],
    *,
    frame_prior: Sequence[Any] | None = None,
    action_prior: Sequence[Any] | None = None,
    init: Sequence[Any] | None = None,
    ordered: bool | None = None,
    **keywords: Any,
) -> list[Solution]:
    """Solve each `(k_vw, k_v, k_w)`, and return the solutions in order, as NumPy arrays.

    Args:
        problems: Each as for `solve`. Their sizes may differ.
        frame_prior, action_prior, init: Lists with one entry a problem.
        ordered, **keywords: As for `solve`, and the same for all problems.

    Returns:
        A `Solution` for each problem. One whose kernels are not finite gets `Status.FAILED`, and
        the rest are solved.

    Example:
        >>> problems = [(np.eye(n, 2), np.eye(n), np.eye(2)) for n in (3, 5)]
        >>> [solution.plan.shape for solution in uf.solve_many(problems)]
        [(3, 2), (5, 2)]
    """
    mode, numbers = solver_settings(keywords)
    checked = _check_problems(
        problems, ordered, frame_prior=frame_prior, action_prior=action_prior, init=init
    )
    if is_traced((numbers, checked)):
        raise InputError("solve_many runs on the host. Under jit or grad, pad and vmap solve.")

    kinds: dict[Hashable, list[int]] = defaultdict(list)
    for index, problem in enumerate(checked):
        kinds[_kind(problem)].append(index)
    solved: dict[int, Solution] = {}
    for members in kinds.values():
        solutions = _solve_alike(mode, numbers, [checked[index] for index in members])
        solved.update(zip(members, solutions, strict=True))
    if failed := sorted(index for index in solved if solved[index].status == Status.FAILED.value):
        logger.warning("These problems failed, as their kernels are not finite: %s", failed)
    return [solved[index] for index in range(len(checked))]


def _check_problems(
    problems: Sequence[Any], ordered: bool | None, **lists: Sequence[Any] | None
) -> list[Arrays]:
    problems = list(problems)
    for name, entries in lists.items():
        if entries is not None and len(entries) != len(problems):
            raise InputError(
                f"{name} needs {len(problems)} entries, one a problem: {len(entries)}."
            )
    checked = []
    for index, kernels in enumerate(problems):
        own = {name: None if entries is None else entries[index] for name, entries in lists.items()}
        try:
            if not isinstance(kernels, tuple | list) or len(kernels) != 3:
                raise InputError("it must be a tuple (k_vw, k_v, k_w).")
            k_vw, k_v, k_w = kernels
            checked.append(check_arrays(k_vw, k_v, k_w, ordered=ordered, **own))
        except InputError as error:
            raise InputError(f"Problem {index}: {error}") from None
    return checked


def _kind(problem: Arrays) -> Hashable:
    """Problems of one kind can share a batch."""

    def form(kernel: Any, size: int) -> Hashable:
        if _is_matrix(kernel):
            return is_symmetric(kernel)
        leaves, structure = jax.tree.flatten(kernel)
        return structure, tuple(map(np.shape, leaves)), _can_pad(kernel) or size

    kernels = tuple(map(form, problem[1:3], problem.k_vw.shape))
    return kernels, problem.start is None, problem.ordered is None


def _is_matrix(kernel: Any) -> bool:
    return isinstance(kernel, DenseKernel) or not is_operator(kernel)


def _can_pad(kernel: Any) -> bool:
    """Any other operator knows its own size."""
    return _is_matrix(kernel) or isinstance(kernel, TemporalKernel)


def _padded_kernel(kernel: Any, prior: Any, size: int) -> Any:
    if not is_operator(kernel):
        real = np.asarray(prior) > 0
        cleared: Any = kernel if real.all() else np.where(np.outer(real, real), kernel, 0)
        kernel = DenseKernel(cleared)
    if not isinstance(kernel, DenseKernel):
        return kernel
    matrix: Any = Padded(kernel.matrix, size, size)
    return DenseKernel(matrix, kernel.symmetric)


def _solve_alike(mode: Mode, numbers: Any, problems: list[Arrays]) -> list[Solution]:
    def load(index: int, frames: int, actions: int) -> Arrays:
        k_vw, k_v, k_w, frame_prior, action_prior, start, ordered = problems[index]
        frames = frames if _can_pad(k_v) else len(frame_prior)
        actions = actions if _can_pad(k_w) else len(action_prior)
        return Arrays(
            Padded(k_vw, frames, actions),
            _padded_kernel(k_v, frame_prior, frames),
            _padded_kernel(k_w, action_prior, actions),
            Padded(frame_prior, frames),
            Padded(action_prior, actions),
            start and (Padded(start[0], frames, actions), Padded(start[1], actions)),
            ordered,
        )

    def trim(index: int, solution: Solution) -> Solution:
        frames, actions = problems[index].k_vw.shape
        plan, log_plan, *scalars, potential = solution
        plans = plan[:frames, :actions], log_plan[:frames, :actions]
        return Solution._make((*plans, *scalars, potential[:actions]))

    sizes = [problem.k_vw.shape for problem in problems]
    ladder = {"max_shapes": 4, "sizes_per_octave": 8, "shortest": 8}
    return map_ragged(
        _solver(mode), numbers, sizes, load, trim, power=1.5, together=False, **ladder
    )


@cache
def _solver(mode: Mode) -> Callable[[Any, Arrays], Solution]:
    return lambda numbers, problem: solve_checked(mode, numbers, problem)
