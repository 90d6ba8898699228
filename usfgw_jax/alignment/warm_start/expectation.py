"""One video's part of a round: its scores, their transport plan, and the plan held to a chain."""

import jax
import jax.numpy as jnp
from jax import Array

from usfgw_jax.alignment.chain import WORST, posteriors
from usfgw_jax.alignment.config import Config
from usfgw_jax.alignment.plans import Evidence, below_best, prior_weight, solve_temporal
from usfgw_jax.alignment.warm_start.state import State, Video
from usfgw_jax.transport.solution import Status

# Lengths in steps, which hold at any frame rate because the stride follows the segments.
_BOUT_STEPS = 16
_SHORT_BOUT_STEPS = 8
_FIRST_WEIGHT = 2.4  # of the occurrence odds, while the prototypes are a guess
_BACKGROUND_ODDS = 0.5
_ALIKE_HANDICAP = 1.5
_CLEAR_ODDS = 0.55
_SHORTCUT, _BACKGROUND_SHORTCUT = 0.01, 0.3  # a pause may be a single step
_SCORE_SCALE = 1.5  # the default `epsilon / (1 - beta)`, at which a plan takes scores as they are
_MOST_IDLE = 0.9


def score(
    config: Config, state: State, video: Video, descriptors: Array, memberships: Array
) -> Array:
    """`[steps, actions, phases]` log odds."""
    likelihoods = state.prototypes.log_likelihoods(descriptors, video.fold, video.actions)
    odds, clarity = _occurrence_odds(state, video, memberships)
    # Clear odds make a better start than the guessed prototypes. So do any, where the actions have
    # so few videos that the guess merely recalls each.
    first, guess = state.round == 0, (1 - clarity) * (prior_weight(state.survey.videos) < 2)
    likelihoods *= config.likelihood_weight * jnp.where(first, guess, 1)
    # Where the scores are faint the odds are mostly noise, which contrast must not bring out.
    scores = odds * jnp.where(first, _FIRST_WEIGHT, config.occurrence_weight / state.contrast**3)
    scores += (video.actions == state.background) * state.background_bonus
    return likelihoods + jnp.where(video.allowed > 0, scores, scores + WORST)[..., None]


def _occurrence_odds(state: State, video: Video, memberships: Array) -> tuple[Array, Array]:
    """`[steps, actions]` log odds on a common scale, and from 0 to 1 how clear they were."""
    survey, idle = state.survey, video.actions == state.background
    odds, busy = survey.occurrences.log_odds(memberships, video.actions), video.listed & ~idle
    best = odds.max(1, where=busy, initial=0).mean(where=video.mask)
    clarity = jnp.clip(best / _CLEAR_ODDS, 0.02, 1)
    # Faint odds still point the right way. Times and orders point more surely, and must not be
    # drowned.
    odds /= jnp.where(survey.guided_videos.any(), 1, clarity)
    # The background goes with every set, so it gets the steps that go with no action in particular.
    # But an action that is in every set has no odds either.
    rarest = (survey.videos[video.actions] / survey.videos.max()).min(where=busy, initial=1)
    # If all are, a background on trial must not pass by taking an action's place.
    unguarded = (rarest == 1) & state.background_on_trial & ~video.chain.ordered
    threshold = _BACKGROUND_ODDS * (1 - rarest**4) - _ALIKE_HANDICAP * unguarded
    return jnp.where(idle, threshold, odds), clarity


def plan(config: Config, state: State, video: Video, scores: Array) -> tuple[Array, Array]:
    """The log of the plan, and whether the solver failed."""
    durations, listed = _durations(state, video, scores), video.listed
    least = _SHORT_BOUT_STEPS * (video.actions != state.background)
    prior = jnp.maximum(durations / durations.sum() * video.length, least)
    prior = jnp.where(listed, prior / prior.sum(where=listed), 1)
    # The entropy is relative to the prior, which would count the durations a second time.
    scaled = _SCORE_SCALE * below_best(scores - jnp.log(prior), listed)
    weight = prior_weight(state.survey.videos)
    # The plan smooths less than alignment's does, since the chain smooths it again.
    segment_steps = 2 / 3 * jnp.clip(state.bout_steps, 4, 24)
    solution = solve_temporal(
        config,
        Evidence(scaled, video.mask, prior * listed, segment_steps, prior_weight=weight),
        grad="envelope",
        init=jax.nn.softmax(scores, where=listed) * video.mask[:, None] / video.length,
    )
    return jnp.maximum(solution.log_plan, -1e4), solution.status == Status.FAILED.value


def _durations(state: State, video: Video, scores: Array) -> Array:
    """The usual ones. But pauses have no usual length, so those that the scores show get room."""
    durations = state.durations[video.actions] * video.listed
    idle = video.listed & (video.actions == state.background)
    share = jnp.minimum(idle[video.best_columns(scores)].mean(where=video.mask), _MOST_IDLE)
    shown = share / (1 - share) * durations.sum(where=~idle)
    trusted = idle & (state.round > 0) & ~state.background_on_trial
    return jnp.maximum(durations, trusted * shown / 2)


def phase_shares(state: State, video: Video, scores: Array) -> Array:
    """`[steps, actions, phases]` probabilities under the video's chain and times."""
    chain, slots = video.chain, jnp.arange(len(video.chain.columns))
    unpinned = (video.pins[:, None] >= 0) & (video.pins[:, None] != slots)
    scores = jnp.where(unpinned[..., None], -jnp.inf, scores[:, chain.columns])
    idle = video.actions[chain.columns] == state.background
    leaving = min(scores.shape[2] / _BOUT_STEPS, 0.5)
    shortcuts = jnp.where(idle, _BACKGROUND_SHORTCUT, _SHORTCUT)
    by_slot = posteriors(scores, video.mask, chain, leaving, shortcuts)
    phases = jnp.einsum("tsp,sa->tap", by_slot, jax.nn.one_hot(chain.columns, len(video.actions)))
    allowed = video.allowed * video.listed
    timed = (phases + 1e-6) / (phases + 1e-6).sum(2, keepdims=True) * allowed[..., None]
    return jnp.where((allowed.sum(1) < 1.001)[:, None, None], timed, phases)


def set_scores(state: State, video: Video, memberships: Array) -> Array:
    """Each action's mean log odds, from the other videos alone.

    The prototypes would flatter: this video's set has shaped the plans that they are fitted to.
    """
    vocabulary = jnp.arange(len(state.durations))
    listed = ((video.actions == vocabulary[:, None]) & video.listed).any(1)
    odds = state.survey.occurrences.log_odds(memberships, vocabulary, listed)
    return odds.mean(0, where=video.mask[:, None])
