"""Share a dataset's steps among its actions, by rounds of Gaussian prototypes and US-FGW plans.

A video is always scored by the prototypes and votes of the other videos, so that it cannot confirm
its own mistakes. Each host reads, describes and solves only its own share of the videos.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from usfgw_jax.alignment.config import Config
from usfgw_jax.alignment.idling import Leads
from usfgw_jax.alignment.neighbours import Poll
from usfgw_jax.alignment.order import order_posterior
from usfgw_jax.alignment.plans import Evidence, Plan, solve_videos
from usfgw_jax.alignment.positions import position_odds, position_scores, soft_bins
from usfgw_jax.alignment.priors import Priors, pseudo_steps
from usfgw_jax.alignment.prototypes import Discriminants, regress_prototypes
from usfgw_jax.alignment.recordings import Descriptors, Recordings
from usfgw_jax.alignment.weak_labels import Labels
from usfgw_jax.runtime.hosts import host_share

# Gentler than in alignment: plans that smooth hard would teach their own mistakes.
_TRANSPORT = Config(beta=0.85, tau=(math.inf, 0.6), epsilon=0.15)
_SEGMENT_STEPS = 16
_WEIGHT = 0.5  # neighbouring steps share their noise, so each is less than a full witness
# The first votes are cast for whole sets, and so differ little between actions.
_FIRST_VOTES_WEIGHT = 3.0
_FIRST_PROTOTYPES_WEIGHT = 0.3
# One Gaussian fits the fringes of idling badly, so the background gets this much of its lead again.
_BACKGROUND_BONUS = 0.25

Scorer = Callable[[int, np.ndarray], np.ndarray]
"""From a video's index and descriptors to `[steps, actions]` log likelihoods."""


class Tally(NamedTuple):
    """One video's plan, and its sums for each of its actions."""

    scores: np.ndarray  # [steps, actions]
    shares: np.ndarray  # [steps, actions]; each row sums to 1
    histograms: np.ndarray  # [actions, BINS] steps
    sums: np.ndarray  # [actions, descriptors]
    converged: bool

    def held_out(
        self, histograms: np.ndarray, sums: np.ndarray, shared: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The totals of all videos for this one's actions, less its own part where `shared`."""
        return histograms - shared[:, None] * self.histograms, sums - shared[:, None] * self.sums


class Round(NamedTuple):
    tallies: dict[int, Tally]  # of this host's videos
    leads: Leads


class Clustering:
    def __init__(self, config: Config, recordings: Recordings, rng: np.random.Generator) -> None:
        self.config, self.lengths, self.reach = config, recordings.lengths, recordings.reach
        self.descriptors = Descriptors(recordings, rng)
        self.mine = host_share(range(len(self.lengths)))

    def rounds(self, labels: Labels, poll: Poll) -> Iterator[Round]:
        durations, bonus, position_weight = np.ones(labels.vocabulary_size), 0.0, 0.0
        score = self._first_scorer(labels, poll)
        for done in range(self.config.warm_start_rounds):
            tallies = self._solve(labels, durations, bonus, score)
            leads = Leads.measure(
                (tally.scores, tally.shares, labels.videos[i].actions == labels.background)
                for i, tally in tallies.items()
            )
            yield Round(tallies, leads)
            bonus = _BACKGROUND_BONUS * leads.background
            histograms = labels.total({i: tally.histograms for i, tally in tallies.items()})
            # Learnt any sooner, durations and positions would fix the first mistakes in place.
            if done >= self.config.warm_start_rounds // 2:
                durations = Priors.fit(labels, histograms).durations
                position_weight = self.config.position_weight
            score = self._held_out_scorer(labels, poll, tallies, histograms, position_weight)

    def _first_scorer(self, labels: Labels, poll: Poll) -> Scorer:
        shares = labels.presence / labels.presence.sum(1, keepdims=True)
        means, covariance = self.descriptors.video_means, self.descriptors.covariance
        classify = regress_prototypes(shares, means, covariance, sum(self.lengths))
        steps = shares * np.array(self.lengths)[:, None]
        total = steps.sum(0)

        def equal_shares(index: int) -> np.ndarray:
            count = len(labels.videos[index].actions)
            return np.full((self.lengths[index], count), 1 / count)

        vote = poll(labels, equal_shares)

        def score(index: int, descriptors: np.ndarray) -> np.ndarray:
            actions, order = labels.videos[index]
            votes = vote(index, (total - steps[index])[actions])
            scores = _FIRST_PROTOTYPES_WEIGHT * classify(descriptors)[:, actions]
            scores += _FIRST_VOTES_WEIGHT * votes
            # A transcript's order says more than these rough scores do.
            return scores / (1 if order is None else 4)

        return score

    def _held_out_scorer(
        self,
        labels: Labels,
        poll: Poll,
        tallies: dict[int, Tally],
        histograms: np.ndarray,
        position_weight: float,
    ) -> Scorer:
        sums = labels.total({index: tally.sums for index, tally in tallies.items()})
        discriminants = Discriminants.fit(histograms.sum(1), sums, self.descriptors.covariance)
        vote = poll(labels, lambda index: tallies[index].shares)
        video_counts = labels.presence.sum(0)
        smoothing = pseudo_steps(labels, sum(self.lengths))

        def score(index: int, descriptors: np.ndarray) -> np.ndarray:
            actions, order = labels.videos[index]
            # A transcript pins an action down well enough to learn it from its only video.
            shared = (video_counts[actions] > 1) | (order is None)
            others, their_sums = tallies[index].held_out(histograms[actions], sums[actions], shared)
            classify = discriminants.classifier(others.sum(1), their_sums)
            places = position_scores(position_odds(others, smoothing), len(descriptors))
            votes = vote(index, others.sum(1))
            return _WEIGHT * classify(descriptors) + votes + position_weight * places

        return score

    def _solve(
        self, labels: Labels, durations: np.ndarray, bonus: float, score: Scorer
    ) -> dict[int, Tally]:
        in_flight = {}

        def evidence(place: int) -> Evidence:
            index = self.mine[place]
            actions = labels.videos[index].actions
            descriptors = self.descriptors[index]
            scores = score(index, descriptors)
            in_flight[index] = descriptors, scores
            return Evidence(
                scores + bonus * (actions == labels.background),
                durations[actions],
                self.reach * _SEGMENT_STEPS,
            )

        def tally(place: int, plan: Plan) -> Tally:
            index = self.mine[place]
            descriptors, scores = in_flight.pop(index)
            actions, order = labels.videos[index]
            if order is None:
                shares = softmax(plan.log_plan, axis=1)
            else:
                shares = order_posterior(plan.log_plan, order, actions == labels.background)
            histograms = shares.T @ soft_bins(len(shares))
            return Tally(scores, shares, histograms, shares.T @ descriptors, plan.converged)

        shapes = [(self.lengths[i], len(labels.videos[i].actions)) for i in self.mine]
        return dict(zip(self.mine, solve_videos(_TRANSPORT, shapes, evidence, tally), strict=True))
