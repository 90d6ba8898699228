"""The plans that training starts from. Where self-training starts decides where it ends.

Rounds alternate between Gaussian prototypes and US-FGW plans. A video is always scored by
prototypes made from the other videos, so that it cannot confirm its own mistakes.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import softmax
from tqdm import trange

from usfgw_jax.alignment.cache import DiskCache
from usfgw_jax.alignment.config import Config
from usfgw_jax.alignment.descriptors import Describer, local_statistics
from usfgw_jax.alignment.order import order_posterior
from usfgw_jax.alignment.plans import Evidence, Plan, solve_videos
from usfgw_jax.alignment.positions import BINS, position_odds, position_scores, soft_bins
from usfgw_jax.alignment.priors import Priors
from usfgw_jax.alignment.prototypes import Discriminants, regress_prototypes
from usfgw_jax.alignment.targets import Targets
from usfgw_jax.alignment.weak_labels import WeakLabel, count_occurrences
from usfgw_jax.training.hosts import host_share, is_first_host, map_hosts, sum_hosts

_SAMPLED_VIDEOS = 64
_WEIGHT = 0.5  # neighbouring steps share their noise, so each is less than a full witness
_BACKGROUND_ODDS = 1.0  # in log odds: one Gaussian fits idling worse than it fits an action


class Tally(NamedTuple):
    """One video's plan, and its sums for each of its actions."""

    targets: Targets
    histograms: np.ndarray  # [actions, BINS] steps
    sums: np.ndarray  # [actions, descriptors]
    converged: bool


class Start(NamedTuple):
    targets: list[Targets]
    priors: Priors
    unconverged: int


class WarmStart:
    """Each host reads, describes and solves only its own share of the videos."""

    def __init__(
        self, config: Config, steps: DiskCache, lengths: Sequence[int], vocabulary_size: int
    ) -> None:
        self.config = replace(config, kernel="temporal")
        self.lengths = lengths
        self.vocabulary_size = vocabulary_size
        self.videos = range(len(lengths))
        self.mine = host_share(self.videos)

        def sample(share: Sequence[int]) -> list[np.ndarray]:
            return [local_statistics(steps[i])[:: lengths[i] // 128 + 1] for i in share]

        sampled = self.videos[:: len(lengths) // _SAMPLED_VIDEOS + 1]
        describe = Describer.fit(map_hosts(sample, sampled), config.seed)
        self.descriptors = DiskCache(lambda index: describe(steps[index]))
        self._measure(len(describe(np.zeros_like(steps.read(0, 0, 1)))[0]))

    def _measure(self, width: int) -> None:
        products = np.zeros((width, width))

        def video_mean(index: int) -> np.ndarray:
            descriptors = self.descriptors[index].astype(float)
            products[:] += descriptors.T @ descriptors
            return descriptors.mean(0)

        means = np.array(map_hosts(lambda share: list(map(video_mean, share)), self.videos))
        self.mean = np.average(means, axis=0, weights=self.lengths)
        self.video_means = means - self.mean
        self.covariance = sum_hosts(products) / sum(self.lengths) - np.outer(self.mean, self.mean)

    def run(self, labels: Sequence[WeakLabel], background: int) -> Start:
        rounds = self.config.warm_start_rounds
        durations = np.ones(self.vocabulary_size)
        tallies: dict[int, Tally] = {}
        score = self._first_scorer(labels, durations)
        for done in trange(rounds, desc="warm start", disable=not is_first_host() or None):
            tallies = self._solve(labels, durations, score, background)
            histograms, sums = self._totals(labels, tallies)
            priors = Priors.fit(labels, histograms, background)
            score = self._held_out_scorer(labels, tallies, histograms, sums)
            # Learnt any sooner, durations follow the first mistakes and fix them in place.
            if done >= rounds // 2:
                durations = priors.durations
        targets = map_hosts(lambda share: [tallies[i].targets for i in share], self.videos)
        unconverged = sum_hosts(sum(not tally.converged for tally in tallies.values()))
        return Start(targets, priors, unconverged)

    def _centred(self, index: int) -> np.ndarray:
        return self.descriptors[index] - self.mean.astype(np.float32)

    def _first_scorer(
        self, labels: Sequence[WeakLabel], durations: np.ndarray
    ) -> Callable[[int, np.ndarray], np.ndarray]:
        shares = count_occurrences(labels, self.vocabulary_size) * durations
        shares /= shares.sum(1, keepdims=True)
        classify = regress_prototypes(shares, self.video_means, self.covariance, sum(self.lengths))
        return lambda index, steps: classify(steps)[:, labels[index].actions]

    def _held_out_scorer(
        self,
        labels: Sequence[WeakLabel],
        tallies: dict[int, Tally],
        histograms: np.ndarray,
        sums: np.ndarray,
    ) -> Callable[[int, np.ndarray], np.ndarray]:
        discriminants = Discriminants.fit(histograms.sum(1), sums, self.covariance)
        pseudo_steps = 2 * sum(self.lengths) / sum(label.occurrences.sum() for label in labels)

        def score(index: int, descriptors: np.ndarray) -> np.ndarray:
            actions, own = labels[index].actions, tallies[index]
            others = histograms[actions] - own.histograms
            classify = discriminants.classifier(others.sum(1), sums[actions] - own.sums)
            places = position_scores(position_odds(others, pseudo_steps), len(descriptors))
            return _WEIGHT * classify(descriptors) + self.config.position_weight * places

        return score

    def _solve(
        self,
        labels: Sequence[WeakLabel],
        durations: np.ndarray,
        score: Callable[[int, np.ndarray], np.ndarray],
        background: int,
    ) -> dict[int, Tally]:
        in_flight: dict[int, np.ndarray] = {}

        def evidence(place: int) -> Evidence:
            index = self.mine[place]
            label, in_flight[index] = labels[index], self._centred(index)
            prior = durations[label.actions] * label.occurrences
            odds = _BACKGROUND_ODDS * (label.actions == background)
            return Evidence(score(index, in_flight[index]) + odds, prior)

        def tally(place: int, plan: Plan) -> Tally:
            index = self.mine[place]
            actions, order = labels[index]
            if order is None:
                shares = softmax(plan.log_plan, axis=1)
            else:
                shares = order_posterior(plan.log_plan, order).astype(np.float32)
            histograms = shares.T @ soft_bins(len(shares))
            sums = shares.T @ in_flight.pop(index)
            return Tally(Targets.of(shares, actions), histograms, sums, plan.converged)

        shapes = [(self.lengths[index], len(labels[index].actions)) for index in self.mine]
        return dict(zip(self.mine, solve_videos(self.config, shapes, evidence, tally), strict=True))

    def _totals(
        self, labels: Sequence[WeakLabel], tallies: dict[int, Tally]
    ) -> tuple[np.ndarray, np.ndarray]:
        histograms = np.zeros((self.vocabulary_size, BINS))
        sums = np.zeros((self.vocabulary_size, len(self.mean)))
        for index, tally in tallies.items():
            histograms[labels[index].actions] += tally.histograms
            sums[labels[index].actions] += tally.sums
        return sum_hosts((histograms, sums))
