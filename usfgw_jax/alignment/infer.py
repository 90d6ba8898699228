"""Alignment as pure functions of a model and one padded video."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from usfgw_jax.alignment.chain import Chain, best_columns
from usfgw_jax.alignment.model import AlignmentModel
from usfgw_jax.alignment.network import log_affinities
from usfgw_jax.alignment.plans import Evidence, below_best, solve_video
from usfgw_jax.alignment.pooling import pool, pooling_at
from usfgw_jax.errors import InputError
from usfgw_jax.models.autoencoders import means
from usfgw_jax.transport.arrays import check_values, is_traced
from usfgw_jax.transport.solution import Solution, Status

_STRETCH = 0.25  # of an action's usual duration
_LEAST_PROBABILITY = 0.35


class Query(NamedTuple):
    """One video to label."""

    steps: Any  # [steps, channels]
    mask: Any  # [steps]; false on padding
    actions: Any  # indices into the vocabulary
    listed: Any  # [actions]; false on padding
    chain: Chain | None = None  # the order to follow


class Labelling(NamedTuple):
    log_plan: Any  # [steps, actions]
    status: Any
    columns: Any  # [steps] the chosen action
    probabilities: Any  # [steps, actions], before transport


def align(
    model: AlignmentModel,
    features: ArrayLike,
    actions: ArrayLike,
    frame_mask: ArrayLike | None = None,
    action_mask: ArrayLike | None = None,
    **solver_keywords: Any,
) -> Solution:
    """From one video's raw features to its plan, under `jit`, `vmap`, `grad` and `shard_map`.

    It pools and scales the frames, encodes them, and gives `solve` the scores
    `k_vw[i, j] = log p(action j | step i) - log p(action j)`, a `TemporalKernel` and the actions'
    usual durations. Under the paper's kernels it calls `distance` on the codes.

    Args:
        model: `aligner.model`.
        features: `[frames, channels]`, unscaled, at the frame rate of training. NaN counts as the
            channel's mean.
        actions: Indices into `aligner.vocabulary`, with the background where it is wanted.
        frame_mask: `[frames]`, false on the padding after the video.
        action_mask: `[actions]`, false on padding.
        **solver_keywords: Those of `solve`, in place of the run's. Differentiating the plan, and
            not only the value, needs `grad="implicit"` or `grad="unroll"`.

    Returns:
        A `Solution` whose plan has a row for each `model.stride` frames and a column for each of
        `actions`. As with `solve`, bad values that are traced give it the status `FAILED`.

    Example:
        >>> actions = np.array([aligner.vocabulary.index(name) for name in video.actions])
        >>> solution = uf.align(aligner.model, video.features.read(), actions)
        >>> solution.plan.shape[1] == len(actions), bool(solution.converged)
        (True, True)
    """
    if not isinstance(model, AlignmentModel):
        raise InputError(f"`model` must be an aligner's `model`, not {type(model).__name__}")
    features, width = jnp.asarray(features), len(model.scaler.mean)
    if features.ndim != 2 or not len(features) or features.shape[1] != width:
        raise InputError(f"`features` must be frames by {width} channels, not {features.shape}")
    actions = _indices(actions)
    masks = _mask("frame_mask", frame_mask, features), _mask("action_mask", action_mask, actions)
    if not is_traced((actions, masks[1])):
        size, listed = len(model.priors.steps), np.asarray(actions)[np.asarray(masks[1])]
        check_values(
            "`actions`", listed, (f"from 0 to {size - 1}", lambda x: (x >= 0) & (x < size))
        )
    if solver_keywords.get("grad") == "implicit":
        solver_keywords.setdefault("tol", None)  # the solver's own, which is tighter
    with jax.default_matmul_precision("highest"):
        evidence = _evidence_of_frames(model, features, actions, *masks)
        return solve_video(model.config, evidence, **solver_keywords)


def label(model: AlignmentModel, query: Query) -> Labelling:
    """The plan, and the action that it gives each step."""
    evidence, affinities = _evidence(model, query)
    if model.config.inference == "plan":
        solution = solve_video(model.config, evidence, grad="envelope")  # "unroll" stops early
        log_plan, status = solution.log_plan, solution.status
    else:
        log_plan = jax.nn.log_softmax(evidence.scores, where=query.listed)
        log_plan -= jnp.log(query.mask.sum())
        failed = jnp.isnan(log_plan).any()
        status = jnp.where(failed, Status.FAILED.value, Status.CONVERGED.value)
    if query.chain is None:
        columns = log_plan.argmax(1)
    else:
        columns = best_columns(log_plan, query.mask, query.chain)
    return Labelling(log_plan, status, columns, jnp.exp(affinities))


def predict_set(model: AlignmentModel, query: Query) -> Array:
    """For each action of the vocabulary, whether it is likely throughout some stretch of steps."""
    probabilities = jnp.exp(_encode(model, query)[0]) * query.mask[:, None]
    running = jnp.cumulative_sum(probabilities, axis=0, include_initial=True)
    stretches = jnp.clip(jnp.rint(_STRETCH * model.priors.durations), 1, query.mask.sum())
    starts = jnp.maximum(jnp.arange(len(running))[:, None] - stretches.astype(int), 0)
    peaks = (running - jnp.take_along_axis(running, starts, 0)).max(0) / stretches
    peaks = jnp.where(model.priors.steps > 0, peaks, 0)
    return peaks >= jnp.minimum(_LEAST_PROBABILITY, peaks.max())


def position_bins(steps: Any, length: Any, bins: int) -> Any:
    """`[steps, bins]`: each step shared between the two nearest parts of a video so long."""
    place = ((steps + 0.5) / length).clip(0, 1) * (bins - 1)
    return (1 - abs(place[:, None] - steps.__array_namespace__().arange(bins))).clip(0, 1)


def _indices(actions: Any) -> Array:
    actions = jnp.asarray(actions) if is_traced(actions) else np.asarray(actions)
    if actions.ndim != 1 or not len(actions) or actions.dtype.kind not in "iu":
        raise InputError("`actions` must be a list of indices into `aligner.vocabulary`")
    return jnp.asarray(actions)


def _mask(name: str, mask: ArrayLike | None, masked: Array) -> Array:
    mask = jnp.ones(len(masked), bool) if mask is None else jnp.asarray(mask, bool)
    if mask.shape != masked.shape[:1]:
        raise InputError(f"`{name}` must have the shape {masked.shape[:1]}, not {mask.shape}")
    return mask


@jax.jit
def _evidence_of_frames(
    model: AlignmentModel, features: Array, actions: Array, frame_mask: Array, listed: Array
) -> Evidence:
    features = jnp.where(frame_mask[:, None], features.astype(jnp.float32), model.scaler.mean)
    pooling = pooling_at(model.stride, model.config.pooling)
    steps = pool(features, frame_mask, model.scaler, model.stride, pooling)
    mask = frame_mask[:: model.stride]
    query = Query(steps * mask[:, None], mask, jnp.where(listed, actions, 0), listed)
    evidence, _ = _evidence(model, query)
    known = (query.actions >= 0) & (query.actions < len(model.priors.steps))
    return evidence._replace(action_prior=jnp.where(known, evidence.action_prior, jnp.nan))


def _encode(model: AlignmentModel, query: Query) -> tuple[Array, Any, Any]:
    """`[steps, vocabulary]` log probabilities, and the codes of the steps and the vocabulary."""
    network, params = model.network, model.params
    frames = network.encode_frames(params, model.scaler.centre(query.steps, query.mask), query.mask)
    vocabulary = network.encode_vocabulary(params)
    if model.config.inference == "decoder":
        return jax.nn.log_softmax(network.decode_actions(params, means(frames))), frames, vocabulary
    return log_affinities(model.config, frames, vocabulary), frames, vocabulary


def _evidence(model: AlignmentModel, query: Query) -> tuple[Evidence, Array]:
    config, priors, (_, mask, actions, listed, _) = model.config, model.priors, query
    affinities, frame_codes, vocabulary_codes = _encode(model, query)
    scores = affinities = affinities[:, actions]
    if config.prior_correction:
        # Posteriors over their prior are likelihoods. An unseen action fits any step alike.
        shares = priors.steps[actions] / priors.steps.sum()
        scores = jnp.where(shares > 0, scores - jnp.log(jnp.maximum(shares, 1e-9)), 0)
    bins = position_bins(jnp.arange(len(mask)), mask.sum(), priors.positions.shape[1])
    scores += config.position_weight * jnp.log(bins @ priors.positions[actions].T)
    action_codes = jax.tree.map(lambda codes: codes[actions], vocabulary_codes)
    prior = priors.durations[actions] * listed
    rest = priors.segment_steps, priors.weight, frame_codes, action_codes
    return Evidence(below_best(scores, listed), mask, prior, *rest), affinities
