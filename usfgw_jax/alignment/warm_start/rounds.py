"""The warm start as pure functions: `survey` and `init`, then `expect` and `update` in turn.

`survey` and `expect` take a padded batch and return sufficient statistics, which add up over
batches, devices and hosts. `step` is a whole round, for data that fits one batch.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from usfgw_jax.alignment.chain import WORST, Chain, posteriors
from usfgw_jax.alignment.config import Config
from usfgw_jax.alignment.plans import Evidence, below_best, solve_temporal
from usfgw_jax.alignment.warm_start.descriptors import Describer
from usfgw_jax.alignment.warm_start.idling import Idling
from usfgw_jax.alignment.warm_start.occurrence import Occurrences
from usfgw_jax.alignment.warm_start.prototypes import FOLDS, Prototypes
from usfgw_jax.transport.numerics import map_batch
from usfgw_jax.transport.solution import Status

_BOUT_STEPS = 16  # the stride is chosen so that a bout lasts about this long
_FEWEST_STEPS = 10  # that the action marginal asks for each listed action
_SEGMENT_STEPS = 7.2
_SHORTCUT = 0.01
_BACKGROUND_SHORTCUT = 0.01
_BACKGROUND_ODDS = 0.7
_FIRST_WEIGHT = 1.8
_OVER_RELAXATION = 1.6
_TIED_ROUNDS = 0.6
_SCORE_SCALE = 1.5
_TOL = 1e-2
_MAX_ITERATIONS = 20
_TAU = 1.4
_BONUS = 0.0
_PSEUDO_VIDEOS = 2


class Video(NamedTuple):
    """One padded video. A batch has a further first axis, and filler has no weights."""

    steps: Any  # [steps, channels]
    weights: Any  # [steps] how much each counts; zero on padding
    length: Any
    actions: Any  # [actions] indices into the vocabulary
    listed: Any  # [actions]; false on padding
    allowed: Any  # [steps, actions] the most of a step that the user's times leave to each
    pins: Any  # [steps] the slot that a timestamp puts there, or -1
    chain: Chain
    fold: Any


class Survey(NamedTuple):
    """Sums that no plan changes."""

    steps: Array
    weight: Array
    descriptors: Array
    products: Array
    videos: Array  # [vocabulary] that list each action
    guided_videos: Array  # those of them with an order or times
    occurrences: Occurrences


class Statistics(NamedTuple):
    """Sums over one round's plans."""

    counts: Array  # [folds, vocabulary, phases] weighted steps
    sums: Array  # their centred descriptors
    wanted_steps: Array  # [vocabulary] steps, were the action marginal looser
    idling: Idling
    failures: Array  # solves that gave no plan


class Plans(NamedTuple):
    """What a round makes of each video."""

    shares: Array  # [steps, actions]; each row sums to 1
    set_scores: Array  # [vocabulary] how plainly each action occurs; found in the last round only


class State(NamedTuple):
    round: Array
    describer: Describer
    survey: Survey
    prototypes: Prototypes
    durations: Array  # [vocabulary] steps in a video that lists the action
    idling: Idling
    background: Array


def survey(describer: Describer, batch: Video, vocabulary_size: int) -> Survey:
    descriptors, memberships = jax.vmap(partial(_describe, describer))(batch)
    weighted = descriptors * batch.weights[..., None]
    real = batch.listed & batch.weights.any(1, keepdims=True)
    presence = jnp.einsum("bav,ba->bv", jax.nn.one_hot(batch.actions, vocabulary_size), real)
    return Survey(
        steps=(batch.weights > 0).sum(dtype=float),
        weight=batch.weights.sum(),
        descriptors=weighted.sum((0, 1)),
        products=jnp.einsum("btd,bte->de", weighted, descriptors),
        videos=presence.sum(0),
        guided_videos=(batch.chain.ordered | (batch.allowed < 1).any((1, 2))) @ presence,
        occurrences=Occurrences.count(memberships, presence),
    )


def init(config: Config, describer: Describer, survey: Survey, background: Any) -> State:
    """No prototypes yet, and equal durations."""
    shape = FOLDS, len(survey.videos), config.phases
    zeros = partial(np.zeros, dtype=np.float32)
    prototypes = Prototypes(zeros((*shape, len(survey.descriptors))), zeros(shape))
    durations, idling = zeros(shape[1]) + 1, Idling._make(zeros(len(Idling._fields)))
    return State(np.int32(0), describer, survey, prototypes, durations, idling, background)


def step(config: Config, state: State, batch: Video) -> tuple[State, Plans]:
    statistics, plans = expect(config, state, batch)
    return update(config, state, statistics), plans


def expect(config: Config, state: State, batch: Video) -> tuple[Statistics, Plans]:
    """Score the steps, solve each video's transport problem, and hold the plan to its chain."""
    descriptors, memberships = jax.vmap(partial(_describe, state.describer))(batch)
    descriptors -= state.survey.descriptors / state.survey.weight
    scores = jax.vmap(partial(_scores, config, state))(batch, descriptors, memberships)
    action_scores = jax.nn.logsumexp(scores, -1)
    log_plans, excess, failed = map_batch(partial(_plan, config, state), (batch, action_scores))
    scores += (log_plans - action_scores)[..., None]
    phases = jax.vmap(partial(_phase_shares, state))(batch, scores)
    shares, real = phases.sum(-1), batch.weights > 0

    # A round moves the durations only part of the way, against the marginal, so go further.
    released = jax.nn.softmax(log_plans + _OVER_RELAXATION * excess[:, None]) - jax.nn.softmax(
        log_plans
    )
    wanted = jnp.where(real[..., None], shares + released, 0).sum(1)
    phases *= batch.weights[..., None, None]
    places, prototypes = (batch.fold[:, None], batch.actions), state.prototypes
    idle = batch.listed & (batch.actions == state.background)
    statistics = Statistics(
        counts=jnp.zeros_like(prototypes.offsets).at[places].add(phases.sum(1)),
        sums=jnp.zeros_like(prototypes.weights)
        .at[places]
        .add(jnp.einsum("btap,btd->bapd", phases, descriptors)),
        wanted_steps=jnp.zeros_like(state.durations).at[batch.actions].add(wanted),
        idling=Idling.measure(action_scores, shares, real, idle, batch.listed & ~idle),
        failures=failed.sum(),
    )
    set_scores = jax.lax.cond(
        state.round == config.warm_start_rounds - 1,
        lambda: jax.lax.map(lambda x: _set_scores(config, state, *x), (batch, descriptors)),
        lambda: jnp.zeros((len(shares), len(state.durations))),
    )
    return statistics, Plans(shares, set_scores)


def update(config: Config, state: State, statistics: Statistics) -> State:
    """New prototypes and durations, from the statistics of all videos."""
    survey, by_fold = state.survey, statistics.counts.sum(2)
    mean = survey.descriptors / survey.weight
    prototypes = Prototypes.fit(
        statistics.counts,
        statistics.sums,
        covariance=survey.products / survey.weight - jnp.outer(mean, mean),
        steps=survey.steps,
        # Phases that differed from the start would fix the first mistakes in place.
        phased=state.round + 1 >= _TIED_ROUNDS * config.warm_start_rounds,
        # An order or a time pins an action down well enough to learn it from its only video.
        lone=(survey.guided_videos > 0) & ((by_fold > 0).sum(0) == 1),
    )
    pseudo_steps = _PSEUDO_VIDEOS * survey.steps / survey.videos.sum()
    steps = jnp.maximum(statistics.wanted_steps, 0) + pseudo_steps
    return state._replace(
        round=state.round + 1,
        prototypes=prototypes,
        durations=steps / (survey.videos + _PSEUDO_VIDEOS),
        idling=statistics.idling,
    )


def _mask(video: Video) -> Array:
    return jnp.arange(len(video.steps)) < video.length


def _describe(describer: Describer, video: Video) -> tuple[Array, Array]:
    descriptors, memberships = describer(video.steps, video.length)
    return descriptors, memberships * (video.weights > 0)[:, None]


def _scores(
    config: Config, state: State, video: Video, descriptors: Array, memberships: Array
) -> Array:
    """`[steps, actions, phases]`."""
    likelihoods = state.prototypes.log_likelihoods(descriptors, video.fold, video.actions)
    odds = state.survey.occurrences.log_odds(memberships, video.actions)
    # The background goes with every set, so it gets the steps that go with no action in particular.
    idle = video.actions == state.background
    odds = jnp.where(idle, _BACKGROUND_ODDS, odds)
    weight = jnp.where(state.round == 0, _FIRST_WEIGHT, config.occurrence_weight)
    scores = weight * odds + jnp.where(video.allowed > 0, 0, WORST)
    scores += _BONUS * idle * state.idling.margin / (state.idling.steps + 1)
    return config.likelihood_weight * likelihoods + scores[..., None]


def _plan(config: Config, state: State, inputs: tuple[Video, Array]) -> tuple[Array, Array, Array]:
    """The log of the plan, the log of each action's mass over its prior, and whether it failed."""
    video, scores = inputs
    durations = state.durations[video.actions] * video.listed
    prior = jnp.maximum(
        durations / durations.sum(),
        _FEWEST_STEPS / video.length * (video.actions != state.background),
    )
    prior = jnp.where(video.listed, prior / prior.sum(where=video.listed), 1)
    # The entropy is relative to the prior, which would count the durations a second time.
    scores = _SCORE_SCALE * below_best(scores - jnp.log(prior), video.listed)
    evidence = Evidence(scores, _mask(video), prior * video.listed, _SEGMENT_STEPS)
    keywords = config.solver_keywords | {
        "tol": _TOL,
        "max_iterations": _MAX_ITERATIONS,
        "grad": "envelope",
    }
    keywords["tau"] = config.tau[0], config.tau[1] * _TAU
    solution = solve_temporal(evidence, config.smoothing, **keywords)
    log_plan = jnp.maximum(solution.log_plan, -1e4)
    excess = jnp.where(video.listed, jnp.log(solution.plan.sum(0) / prior + 1e-6), 0)
    return log_plan, excess, solution.status == Status.FAILED.value


def _phase_shares(state: State, video: Video, scores: Array) -> Array:
    """`[steps, actions, phases]` probabilities under the video's chain and times."""
    chain, slots = video.chain, jnp.arange(len(video.chain.columns))
    unpinned = (video.pins[:, None] >= 0) & (video.pins[:, None] != slots)
    scores = jnp.where(unpinned[..., None], -jnp.inf, scores[:, chain.columns])
    shortcuts = jnp.where(
        video.actions[chain.columns] == state.background, _BACKGROUND_SHORTCUT, _SHORTCUT
    )
    by_slot = posteriors(
        scores,
        _mask(video),
        chain,
        scores.shape[2] / (_BOUT_STEPS + scores.shape[2] - 4),
        shortcuts,
    )
    phases = jnp.einsum("tsp,sa->tap", by_slot, jax.nn.one_hot(chain.columns, len(video.actions)))
    allowed = video.allowed * video.listed
    timed = (phases + 1e-6) / (phases + 1e-6).sum(2, keepdims=True) * allowed[..., None]
    return jnp.where((allowed.sum(1) < 1.001)[:, None, None], timed, phases)


def _set_scores(config: Config, state: State, video: Video, descriptors: Array) -> Array:
    """Each action's highest mean probability over a stretch of steps, without the video's set."""
    vocabulary = jnp.arange(len(state.durations))
    likelihoods = state.prototypes.log_likelihoods(descriptors, video.fold, vocabulary)
    probabilities = jax.nn.softmax(config.likelihood_weight * likelihoods, (1, 2)).sum(2)
    running = jnp.cumsum(probabilities * _mask(video)[:, None], 0)
    return (running - jnp.pad(running, ((_FEWEST_STEPS, 0), (0, 0)))[: len(running)]).max(0)
