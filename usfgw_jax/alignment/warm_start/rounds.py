"""The warm start as pure functions: `survey` and `init`, then `expect` and `update` in turn.

`survey` and `expect` take a padded batch and return sufficient statistics, which add up over
batches, devices and hosts. `step` is a whole round, for data that fits one batch.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from usfgw_jax.alignment.config import Config
from usfgw_jax.alignment.warm_start import expectation
from usfgw_jax.alignment.warm_start.bouts import Bouts
from usfgw_jax.alignment.warm_start.descriptors import Describer
from usfgw_jax.alignment.warm_start.occurrence import Occurrences
from usfgw_jax.alignment.warm_start.prototypes import Prototypes
from usfgw_jax.alignment.warm_start.state import State, Survey, Video
from usfgw_jax.transport.numerics import map_batch

_TIED_ROUNDS = 0.6  # of all: phases that differed sooner would fix the first mistakes in place
_PSEUDO_VIDEOS = 2  # where an action has the average length: they steady the rare ones
_BONUS = 0.2
_CLEAR_LEAD, _MOST_CONTRAST, _BOUTS_PER_ACTION = 2.0, 3.0, 1.25
_FIRST_BOUT_STEPS = 12


class Statistics(NamedTuple):
    """Sums over one round's plans."""

    counts: Array  # [folds, vocabulary, phases] weighted steps
    sums: Array  # their centred descriptors
    squares: Array  # [vocabulary] the squared norms of their local statistics
    steps: Array  # [vocabulary] steps, unweighted
    bouts: Bouts
    failures: Array  # solves that gave no plan


class Plans(NamedTuple):
    """What a round makes of each video."""

    shares: Array  # [steps, actions]; each row sums to 1
    set_scores: Array  # [vocabulary] how plainly each action occurs; found in the last round only


def survey(describer: Describer, batch: Video, vocabulary_size: int) -> Survey:
    descriptors, memberships = _describe(describer, batch)
    weighted = descriptors * batch.weights[..., None]
    real = batch.listed & batch.weights.any(1, keepdims=True)
    presence = jnp.einsum("bav,ba->bv", jax.nn.one_hot(batch.actions, vocabulary_size), real)
    shares = presence / presence.sum(1, keepdims=True).clip(1)
    return Survey(
        steps=(batch.weights > 0).sum(dtype=float),
        weight=batch.weights.sum(),
        descriptors=weighted.sum((0, 1)),
        products=jnp.einsum("btd,bte->de", weighted, descriptors),
        videos=presence.sum(0),
        guided_videos=(batch.chain.ordered | (batch.allowed < 1).any((1, 2))) @ presence,
        occurrences=Occurrences.tally(memberships, presence),
        overlaps=shares.T @ shares,
        shared_means=shares.T @ (weighted.sum(1) / batch.weights.sum(1, keepdims=True).clip(1e-6)),
    )


def init(
    config: Config, describer: Describer, survey: Survey, background: Any, on_trial: Any = False
) -> State:
    """Rough prototypes from the sets alone, and equal durations."""
    mean, covariance = survey.moments
    sums = survey.shared_means - jnp.outer(survey.overlaps.sum(1), mean)
    return State(
        round=jnp.int32(0),
        describer=describer,
        survey=survey,
        prototypes=Prototypes.guess(survey.overlaps, sums, covariance, survey.steps, config.phases),
        durations=jnp.ones_like(survey.videos),
        bout_steps=jnp.float32(_FIRST_BOUT_STEPS),
        contrast=jnp.float32(1),
        background=background,
        background_bonus=jnp.float32(0),
        background_on_trial=on_trial,
    )


def step(config: Config, state: State, batch: Video) -> tuple[State, Plans]:
    statistics, plans = expect(config, state, batch)
    return update(config, state, statistics), plans


def expect(config: Config, state: State, batch: Video) -> tuple[Statistics, Plans]:
    """Score the steps, solve each video's transport problem, and hold the plan to its chain."""
    descriptors, memberships = _describe(state.describer, batch)
    descriptors -= state.survey.moments[0]
    scores = jax.vmap(partial(expectation.score, config, state))(batch, descriptors, memberships)
    scores *= state.contrast
    action_scores = jax.nn.logsumexp(scores, -1)
    log_plans, failed = map_batch(
        lambda inputs: expectation.plan(config, state, *inputs), (batch, action_scores)
    )
    scores += (log_plans - action_scores)[..., None]
    phases = jax.vmap(partial(expectation.phase_shares, state))(batch, scores)
    shares, real = phases.sum(-1), batch.weights > 0

    phases *= batch.weights[..., None, None]
    sums = jnp.einsum("btap,btd->bapd", phases, descriptors)
    norms = (descriptors[..., : len(state.describer.mean)] ** 2).sum(-1)
    places, by_action = (batch.fold[:, None], batch.actions), jnp.zeros_like(state.durations)
    statistics = Statistics(
        counts=jnp.zeros_like(state.prototypes.offsets).at[places].add(phases.sum(1)),
        sums=jnp.zeros_like(state.prototypes.weights).at[places].add(sums),
        squares=by_action.at[batch.actions].add(jnp.einsum("btap,bt->ba", phases, norms)),
        steps=by_action.at[batch.actions].add(jnp.einsum("bta,bt->ba", shares, real)),
        bouts=Bouts.measure(batch, state.background, shares, action_scores / state.contrast),
        failures=failed.sum(),
    )
    set_scores = jax.lax.cond(
        state.round == config.warm_start_rounds - 1,
        lambda: jax.lax.map(
            lambda inputs: expectation.set_scores(state, *inputs), (batch, memberships)
        ),
        lambda: jnp.zeros((len(shares), len(state.durations))),
    )
    return statistics, Plans(shares, set_scores)


def update(config: Config, state: State, statistics: Statistics) -> State:
    """New prototypes and durations, from the statistics of all videos."""
    survey, folds = state.survey, (statistics.counts.sum(2) > 0).sum(0)
    prototypes = Prototypes.fit(
        statistics.counts,
        statistics.sums,
        covariance=survey.moments[1],
        steps=survey.steps,
        phased=state.round + 1 >= _TIED_ROUNDS * config.warm_start_rounds,
        # An order or a time pins an action down well enough to learn it from its only video.
        lone=(survey.guided_videos > 0) & (folds == 1),
    )
    pseudo_steps = _PSEUDO_VIDEOS * survey.steps / survey.videos.sum()
    return state._replace(
        round=state.round + 1,
        prototypes=prototypes,
        durations=(statistics.steps + pseudo_steps) / (survey.videos + _PSEUDO_VIDEOS),
        bout_steps=statistics.bouts.action_steps,
        contrast=jnp.where(state.background_on_trial, 1, _contrast(state, statistics.bouts)),
        background_bonus=jnp.where(state.background_on_trial, 0, _bonus(state, statistics)),
    )


def _describe(describer: Describer, batch: Video) -> tuple[Array, Array]:
    descriptors, memberships = jax.vmap(describer.__call__)(batch.steps, batch.length)
    return descriptors, memberships * (batch.weights > 0)[..., None]


def _contrast(state: State, bouts: Bouts) -> Array:
    """Faint scores are smoothed flat, and short actions vanish. But sharpened noise makes bouts.

    So the contrast rises only until there are a few more bouts than listed actions.
    """
    idle = jnp.arange(len(state.durations)) == state.background
    shortfall = _BOUTS_PER_ACTION * state.survey.videos.sum(where=~idle) / bouts.count[1].clip(1)
    wanted = jnp.minimum(state.contrast * shortfall**2, _CLEAR_LEAD / bouts.lead)
    # The first round's scores are no likelihoods, and say nothing of how faint those will be.
    return jnp.where(state.round == 0, 1, wanted.clip(1, _MOST_CONTRAST))


def _bonus(state: State, statistics: Statistics) -> Array:
    """One covariance for all fits a diffuse background badly, so it gets part of its margin again.

    A background that is much more compact than the actions, as silence is, gets none.
    """
    counts = statistics.counts.sum((0, 2))
    sums = statistics.sums.sum((0, 2))[:, : len(state.describer.mean)]
    scatter = jnp.maximum(statistics.squares - (sums**2).sum(1) / (counts + 1e-3), 1e-6)
    idle = jnp.arange(len(counts)) == state.background
    own, others = (scatter.sum(where=x) / (counts.sum(where=x) + 1) for x in (idle, ~idle))
    margin = statistics.bouts.margins[0] / (statistics.bouts.contested_steps[0] + 1)
    return _BONUS * jnp.clip(1 + jnp.log(own / others), 0, 1.5) * jnp.maximum(margin, 0)
