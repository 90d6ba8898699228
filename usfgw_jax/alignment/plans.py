"""The US-FGW problem of one video under a `Config`, and solving it for many videos."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from usfgw_jax.alignment.config import Config
from usfgw_jax.alignment.padding import map_videos, pad, padded_actions
from usfgw_jax.runtime.devices import map_examples
from usfgw_jax.transport.distance import distance
from usfgw_jax.transport.operators import TemporalKernel
from usfgw_jax.transport.solution import Solution
from usfgw_jax.transport.solve import solve

Result = TypeVar("Result")

_PROGRAM_SETTINGS = "kernel", "tol", "max_iterations", "method"


class Evidence(NamedTuple):
    """What links one video's steps to its actions. The temporal kernel needs no codes."""

    scores: Any  # [steps, actions] log likelihoods, up to a number for each step
    action_prior: Any  # zero on padding
    segment_steps: Any  # the usual length of a segment
    frame_codes: Any = None
    action_codes: Any = None


class Plan(NamedTuple):
    log_plan: np.ndarray  # [steps, actions]
    converged: bool


def solve_video(config: Config, evidence: Evidence, mask: jax.Array) -> Solution:
    """A pure function of one padded video."""
    keywords = {"frame_prior": mask.astype(float), "action_prior": evidence.action_prior}
    keywords |= config.solver_keywords
    if config.kernel != "temporal":
        return distance(
            evidence.frame_codes,
            evidence.action_codes,
            kernel=config.kernel,
            bandwidth=config.bandwidth,
            order_weight=config.order_weight,
            **keywords,
        )
    # Scaled so that an action gains `beta` at a step when all the neighbouring steps have it.
    width = config.smoothing * evidence.segment_steps
    kernel_mass = 1 / jnp.tanh(0.5 / width)
    k_w = jnp.eye(len(evidence.action_prior)) * mask.sum() / (2 * kernel_mass)
    return solve(evidence.scores, TemporalKernel(width), k_w, **keywords)


def solve_videos(
    config: Config,
    shapes: Sequence[tuple[int, int]],
    evidence: Callable[[int], Evidence],
    finish: Callable[[int, Plan], Result],
) -> list[Result]:
    """`finish(i, plan)` for each video of `shapes[i]` steps and actions, on this host's devices."""
    if not shapes:
        return []
    columns = padded_actions([actions for _, actions in shapes])

    def load(index: int, rows: int) -> tuple[Evidence, np.ndarray]:
        scores, prior, segment_steps, frame_codes, action_codes = evidence(index)
        prior = pad(prior.astype(np.float32), columns)
        if config.kernel == "temporal":
            scores = (scores - scores.max(1, keepdims=True)).astype(np.float32)
            padded = Evidence(pad(scores, rows, columns), prior, np.float32(segment_steps))
        else:
            padded = Evidence(None, prior, None, pad(frame_codes, rows), pad(action_codes, columns))
        return padded, np.arange(rows) < len(scores)

    def trim(index: int, plan: Plan) -> Result:
        steps, actions = shapes[index]
        return finish(index, Plan(plan.log_plan[:steps, :actions].copy(), bool(plan.converged)))

    program = _program(**{name: getattr(config, name) for name in _PROGRAM_SETTINGS})
    return map_videos(partial(program, config.numbers), [n for n, _ in shapes], load, trim)


@cache
def _program(**settings: Any) -> Callable[[Any, Any], Any]:
    def plan(numbers: dict[str, jax.Array], video: tuple[Evidence, jax.Array]) -> Any:
        solution = solve_video(Config(**settings).traced(numbers), *video)
        return Plan(solution.log_plan, solution.converged)  # type: ignore[arg-type]

    return map_examples(plan)
