"""`solve_many`: problems of differing sizes, padded to a few shapes and solved in batches."""

import inspect
import logging
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import cache
from typing import Any

import jax
import numpy as np
from scipy.linalg import issymmetric

from usfgw_jax.errors import InputError
from usfgw_jax.runtime.batching import Padded, map_ragged
from usfgw_jax.transport.arrays import is_traced
from usfgw_jax.transport.operators import DenseKernel, TemporalKernel, is_operator
from usfgw_jax.transport.solution import Solution, Status
from usfgw_jax.transport.solve import (
    Arrays,
    Mode,
    check_arrays,
    pack_settings,
    solve,
    solve_checked,
)

logger = logging.getLogger(__name__)

_SETTINGS = {
    name: inspect.signature(solve).parameters[name].default
    for name in inspect.signature(pack_settings).parameters
}


def solve_many(
    problems: Sequence[tuple[Any, Any, Any]],
    *,
    frame_prior: Sequence[Any] | None = None,
    action_prior: Sequence[Any] | None = None,
    init: Sequence[Any] | None = None,
    **keywords: Any,
) -> list[Solution]:
    """Solve each `(k_vw, k_v, k_w)`, and return the solutions in order, as NumPy arrays.

    It takes the keywords of `solve`, with priors and `init` as lists, one entry a problem.
    A problem whose kernels are not finite gets `Status.FAILED`, and the rest are solved.
    """
    if unknown := keywords.keys() - _SETTINGS.keys():
        raise TypeError(f"solve_many got an unexpected keyword: {', '.join(sorted(unknown))}")
    mode, numbers = pack_settings(**_SETTINGS | keywords)
    checked = _check_problems(
        problems, frame_prior=frame_prior, action_prior=action_prior, init=init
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


def _check_problems(problems: Sequence[Any], **lists: Sequence[Any] | None) -> list[Arrays]:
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
            checked.append(check_arrays(k_vw, k_v, k_w, **own))
        except InputError as error:
            raise InputError(f"Problem {index}: {error}") from None
    return checked


def _kind(problem: Arrays) -> Hashable:
    """Problems of one kind can share a batch."""
    form: Hashable = None
    if is_operator(problem.k_v):
        leaves, structure = jax.tree.flatten(problem.k_v)
        form = structure, tuple(map(np.shape, leaves)), _can_pad(problem) or len(problem.k_vw)
    return form, problem.start is None


def _can_pad(problem: Arrays) -> bool:
    """Any other operator knows its own size."""
    return not is_operator(problem.k_v) or isinstance(problem.k_v, TemporalKernel)


def _solve_alike(mode: Mode, numbers: Any, problems: list[Arrays]) -> list[Solution]:
    problems = [_with_host_kernel(problem) for problem in problems]
    symmetric = all(not is_operator(p.k_v) and issymmetric(p.k_v) for p in problems)

    def load(index: int, frames: int, actions: int) -> Arrays:
        k_vw, k_v, k_w, frame_prior, action_prior, start = problem = problems[index]
        frames = frames if _can_pad(problem) else len(k_vw)
        return Arrays(
            Padded(k_vw, frames, actions),
            k_v if is_operator(k_v) else DenseKernel(Padded(k_v, frames, frames), symmetric),  # type: ignore[arg-type]
            Padded(k_w, actions, actions),
            Padded(frame_prior, frames),
            Padded(action_prior, actions),
            start and (Padded(start[0], frames, actions), Padded(start[1], actions)),
        )

    def trim(index: int, solution: Solution) -> Solution:
        frames, actions = problems[index].k_vw.shape
        plan, log_plan, *scalars, potential = solution
        plans = plan[:frames, :actions], log_plan[:frames, :actions]
        return Solution._make((*plans, *scalars, potential[:actions]))

    sizes = [problem.k_vw.shape for problem in problems]
    return map_ragged(
        _solver(mode),
        numbers,
        sizes,
        load,
        trim,
        max_shapes=4,
        sizes_per_octave=8,
        shortest=8,
        power=1.5,
    )


def _with_host_kernel(problem: Arrays) -> Arrays:
    """Make a dense `k_v` a NumPy array of at least float32, with any padding of its own cleared."""
    if is_operator(problem.k_v):
        return problem
    k_v = np.asarray(problem.k_v, np.float64 if problem.k_v.dtype == np.float64 else np.float32)
    real = np.asarray(problem.frame_prior) > 0
    return problem._replace(k_v=k_v if real.all() else np.where(np.outer(real, real), k_v, 0))


@cache
def _solver(mode: Mode) -> Callable[[Any, Arrays], Solution]:
    return lambda numbers, problem: solve_checked(mode, numbers, problem)
