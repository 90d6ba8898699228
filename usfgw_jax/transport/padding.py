"""Stack problems of differing sizes into one padded batch on the host, and take it apart again."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from scipy.linalg import issymmetric

from usfgw_jax.transport.operators import DenseKernel, is_operator
from usfgw_jax.transport.solution import Solution
from usfgw_jax.transport.solver import Arrays

# JAX on a CPU uses an array that starts on such a boundary without copying it.
_ALIGNMENT = 64


class Layout(NamedTuple):
    """Everything about a batch that its compiled program depends on."""

    size: int
    frames: int
    actions: int
    symmetric: bool


def with_host_kernel(problem: Arrays) -> Arrays:
    """Make a dense `k_v` a NumPy array of at least float32, with any padding of its own cleared."""
    if is_operator(problem.k_v):
        return problem
    k_v = np.asarray(problem.k_v, _float_type(problem.k_v))
    real = np.asarray(problem.frame_prior) > 0
    return problem._replace(k_v=k_v if real.all() else np.where(np.outer(real, real), k_v, 0))


def all_symmetric(problems: Sequence[Arrays]) -> bool:
    return all(not is_operator(p.k_v) and issymmetric(p.k_v) for p in problems)


def stack(problems: Sequence[Arrays], layout: Layout) -> Arrays:
    """Pad with zeros. A slot left empty has no prior, so it fails at once and costs little."""
    size, frames, actions, symmetric = layout

    def pad(arrays: Sequence[Any], *shape: int) -> Any:
        batch = _aligned_zeros((size, *shape), _float_type(*arrays))
        for slot, array in zip(batch, arrays, strict=False):
            slot[tuple(map(slice, array.shape))] = array
        return batch

    def stack_leaves(*leaves: Any) -> np.ndarray:
        return np.stack(leaves + leaves[:1] * (size - len(leaves)))

    k_vw, k_v, k_w, frame_prior, action_prior, starts = zip(*problems, strict=True)
    if is_operator(k_v[0]):
        operator = jax.tree.map(stack_leaves, *k_v)
    else:
        operator = DenseKernel(pad(k_v, frames, frames), symmetric)
    start = None
    if starts[0] is not None:
        log_plans, potentials = zip(*starts, strict=True)
        start = pad(log_plans, frames, actions), pad(potentials, actions)
    priors = pad(frame_prior, frames), pad(action_prior, actions)
    return Arrays(pad(k_vw, frames, actions), operator, pad(k_w, actions, actions), *priors, start)


def unstack(batch: Solution, problems: Sequence[Arrays]) -> list[Solution]:
    solutions = []
    slots = zip(*map(np.asarray, batch), strict=True)
    for problem, (plan, log_plan, *scalars, potential) in zip(problems, slots, strict=False):
        frames, actions = problem.k_vw.shape
        plans = plan[:frames, :actions], log_plan[:frames, :actions]
        solutions.append(Solution._make((*plans, *scalars, potential[:actions])))
    return solutions


def _float_type(*arrays: Any) -> np.dtype:
    wide = any(array.dtype == np.float64 for array in arrays)
    return np.dtype(jax.dtypes.canonicalize_dtype(np.float64) if wide else np.float32)


def _aligned_zeros(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    count = math.prod(shape)
    spare = np.zeros(count + _ALIGNMENT, dtype)
    skip = -spare.ctypes.data % _ALIGNMENT // dtype.itemsize
    return spare[skip : skip + count].reshape(shape)
