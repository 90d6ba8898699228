"""The US-FGW problem of one padded video under a `Config`."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from usfgw_jax.alignment.config import Config
from usfgw_jax.transport.distance import distance
from usfgw_jax.transport.operators import TemporalKernel
from usfgw_jax.transport.solution import Solution
from usfgw_jax.transport.solve import solve

_FEW_VIDEOS = 12  # with so many to an action, the actions' marginal weighs double


class Evidence(NamedTuple):
    """What links one video's steps to its actions."""

    scores: Array  # [steps, actions] log likelihoods, up to a number for each step
    mask: Array  # [steps]; false on padding
    action_prior: Array  # zero on padding
    segment_steps: Any  # the usual length of a segment
    prior_weight: Any = 1.0  # multiplies the actions' `tau`
    frame_codes: Any = None  # the temporal kernel needs no codes
    action_codes: Any = None


def solve_video(config: Config, evidence: Evidence, **keywords: Any) -> Solution:
    """`keywords` of `solve` take the place of the config's."""
    if config.kernel == "temporal":
        return solve_temporal(config, evidence, **keywords)
    return distance(
        evidence.frame_codes,
        evidence.action_codes,
        kernel=config.kernel,
        bandwidth=config.bandwidth,
        order_weight=config.order_weight,
        frame_prior=evidence.mask.astype(float),
        action_prior=evidence.action_prior,
        **config.solver_keywords | {"ordered": True} | keywords,
    )


def solve_temporal(config: Config, evidence: Evidence, **keywords: Any) -> Solution:
    """Steps are alike by time and an action only like itself, so neighbours gain by agreeing."""
    scores, mask, prior = evidence[:3]
    # Scaled so that an action gains `beta` at a step when all the neighbouring steps have it.
    width = config.smoothing * evidence.segment_steps
    k_w = jnp.eye(len(prior)) * mask.sum() * jnp.tanh(0.5 / width) / 2
    priors: dict[str, Any] = {"frame_prior": mask.astype(float), "action_prior": prior}
    tau = config.tau[0], config.tau[1] * evidence.prior_weight
    keywords = config.solver_keywords | {"tau": tau} | keywords
    return solve(scores, TemporalKernel(width), k_w, **priors, **keywords)


def prior_weight(videos: Any) -> Any:
    """The fewer `videos` show each action, the more its usual duration counts against its look."""
    return 1 + _FEW_VIDEOS * (videos > 0).sum() / videos.sum()


def below_best(scores: Array, listed: Array) -> Array:
    """Each step's scores less its best, since the solver's tolerance is relative to their size."""
    return jnp.where(listed, scores - scores.max(1, keepdims=True, where=listed, initial=-1e30), 0)
