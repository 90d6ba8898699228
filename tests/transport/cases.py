"""Generated problems. Most share one shape, because each shape is compiled anew."""

import numpy as np

from experiments.solver.problems import generated_codes, random_labels, rbf_kernels

FRAMES, ACTIONS = 24, 5
EXACT = (np.inf, np.inf)
MARGINALS = [EXACT, (np.inf, 0.2), (0.5, 0.3), (0.5, np.inf)]


def codes(seed=0, frames=FRAMES, actions=ACTIONS):
    rng = np.random.default_rng(seed)
    return generated_codes(rng, random_labels(rng, frames, actions))


def kernels(seed=0, frames=FRAMES, actions=ACTIONS, bandwidth=1.0, dtype=np.float32):
    return tuple(k.astype(dtype) for k in rbf_kernels(*codes(seed, frames, actions), bandwidth))


def asymmetric_kernels(seed=0, frames=FRAMES, actions=ACTIONS, dtype=np.float32):
    rng = np.random.default_rng(seed)
    shapes = (frames, actions), (frames, frames), (actions, actions)
    return tuple(rng.random(shape).astype(dtype) for shape in shapes)


def priors(seed=0, frames=FRAMES, actions=ACTIONS):
    rng = np.random.default_rng(seed)
    a, b = (rng.uniform(0.3, 3, size).astype(np.float32) for size in (frames, actions))
    return {"frame_prior": a, "action_prior": b}


def padded(problem, fill=0.0):
    """The kernels at the shared shape, and the priors that mark their padding."""
    frames, actions = problem[0].shape
    rows, columns = (0, FRAMES - frames), (0, ACTIONS - actions)
    widths = (rows, columns), rows, columns
    arrays = [np.pad(k, w, constant_values=fill) for k, w in zip(problem, widths, strict=True)]
    a, b = np.pad(np.ones(frames, "f"), rows), np.pad(np.ones(actions, "f"), columns)
    return arrays, {"frame_prior": a, "action_prior": b}


def l1(left, right):
    return np.abs(np.asarray(left) - np.asarray(right)).sum()
