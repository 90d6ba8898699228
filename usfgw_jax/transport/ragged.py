"""`solve_many`: problems of differing sizes, padded to a few shapes and solved in batches."""

import inspect
import logging
from collections import defaultdict, deque
from collections.abc import Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import jax
import numpy as np
from jax import Array, lax

from usfgw_jax.errors import InputError
from usfgw_jax.transport import checks, numerics, padding
from usfgw_jax.transport.buckets import bucket_sizes
from usfgw_jax.transport.operators import TemporalKernel, is_operator
from usfgw_jax.transport.solution import Solution, Status
from usfgw_jax.transport.solver import (
    Arrays,
    Mode,
    check_arrays,
    check_settings,
    solve,
    solve_checked,
)

logger = logging.getLogger(__name__)

_BUCKETS = 4
_CPU_BATCH = 32
_CPU_BATCH_ENTRIES = 2**20
_ACCELERATOR_BATCH_ENTRIES = 2**27
# XLA's older CPU code generator saves seconds of compiling, and costs a tenth of the run time.
_COMPILER_OPTIONS = {"xla_cpu_use_fusion_emitters": False} if jax.__version_info__ < (0, 11) else {}

_SETTINGS = {
    name: inspect.signature(solve).parameters[name].default
    for name in inspect.signature(check_settings).parameters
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
    mode, numbers = check_settings(**_SETTINGS | keywords)
    checked = _check_problems(
        problems, frame_prior=frame_prior, action_prior=action_prior, init=init
    )
    if checks.is_traced((numbers, checked)):
        raise InputError("solve_many runs on the host. Under jit or grad, pad and vmap solve.")

    buckets = _group(checked)
    x64, device = jax.enable_x64.value, jax.default_device.value

    def solve_bucket(bucket: tuple[int, list[int]]) -> list[Solution]:
        frames, members = bucket
        with jax.enable_x64(x64), jax.default_device(device):  # A thread does not inherit these.
            return _solve_bucket(mode, numbers, [checked[index] for index in members], frames)

    # Buckets compile and run side by side.
    with ThreadPoolExecutor(_BUCKETS) as pool:
        solved = {
            index: solution
            for (_, members), solutions in zip(
                buckets, pool.map(solve_bucket, buckets), strict=True
            )
            for index, solution in zip(members, solutions, strict=True)
        }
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


def _round_up(size: int) -> int:
    """To one of eight sizes an octave, so that a later call tends to find its shapes compiled."""
    step = max(4, 1 << max(0, size.bit_length() - 4))
    return -(-size // step) * step


def _group(problems: list[Arrays]) -> list[tuple[int, list[int]]]:
    """Each bucket's padded frame count and its problems, longest first."""
    padded = bucket_sizes([_round_up(len(p.k_vw)) for p in problems], _BUCKETS, power=1.5)
    buckets: dict[tuple[int, Hashable], list[int]] = defaultdict(list)
    for index, (problem, frames) in enumerate(zip(problems, padded, strict=True)):
        form: Hashable = None
        if is_operator(problem.k_v):
            leaves, structure = jax.tree.flatten(problem.k_v)
            form = structure, tuple(map(np.shape, leaves))
            # Any other operator knows its own size, and so cannot be padded.
            frames = frames if isinstance(problem.k_v, TemporalKernel) else len(problem.k_vw)
        buckets[frames, (form, problem.start is None)].append(index)
    return sorted(((key[0], members) for key, members in buckets.items()), reverse=True)


def _solve_bucket(mode: Mode, numbers: Any, problems: list[Arrays], frames: int) -> list[Solution]:
    problems = [padding.with_host_kernel(problem) for problem in problems]
    actions = _round_up(max(problem.k_vw.shape[1] for problem in problems))
    entries = frames * (actions + (0 if is_operator(problems[0].k_v) else frames))
    together = numerics.on_accelerator()
    if together:
        size = min(_ACCELERATOR_BATCH_ENTRIES // entries, _round_up(len(problems)))
    else:
        size = min(_CPU_BATCH_ENTRIES // entries, _CPU_BATCH)
    layout = padding.Layout(max(1, size), frames, actions, padding.all_symmetric(problems))

    solutions: list[Solution] = []
    running: deque[tuple[Solution, list[Arrays]]] = deque()
    for start in range(0, len(problems), layout.size):
        chunk = problems[start : start + layout.size]
        running.append((_solve_batch(mode, together, numbers, padding.stack(chunk, layout)), chunk))
        if len(running) > 1:  # The host pads one batch while the device solves the last.
            solutions += padding.unstack(*running.popleft())
    return solutions + padding.unstack(*running.pop())


@partial(jax.jit, static_argnums=(0, 1), compiler_options=_COMPILER_OPTIONS)
def _solve_batch(mode: Mode, together: bool, numbers: Array, batch: Arrays) -> Solution:
    """A vmapped batch waits for its slowest member, so a CPU is faster one problem at a time."""
    solve_one = partial(solve_checked, mode, numbers)
    return jax.vmap(solve_one)(batch) if together else lax.map(solve_one, batch)
