"""The plans that the autoencoders learn from. Where learning starts decides where it ends."""

import logging
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from usfgw_jax.alignment.clustering import Clustering, Round
from usfgw_jax.alignment.config import Config
from usfgw_jax.alignment.neighbours import Poll, choose_poll, no_votes
from usfgw_jax.alignment.positions import soft_bins
from usfgw_jax.alignment.priors import Priors
from usfgw_jax.alignment.recordings import Recordings
from usfgw_jax.alignment.targets import Targets
from usfgw_jax.alignment.weak_labels import Labels
from usfgw_jax.data.segments import find_runs
from usfgw_jax.runtime.hosts import is_first_host, map_hosts, sum_hosts

logger = logging.getLogger(__name__)

_STEPS_IN_ALL_STARTS = 130_000  # large datasets are steady with one start


class Start(NamedTuple):
    targets: list[Targets]
    priors: Priors

    @classmethod
    def of(cls, labels: Labels, shares: Mapping[int, np.ndarray]) -> "Start":
        """From the `[steps, actions]` probabilities of this host's videos."""
        histograms = labels.total({i: plan.T @ soft_bins(len(plan)) for i, plan in shares.items()})
        targets = map_hosts(
            lambda mine: [Targets.of(shares[i], labels.videos[i].actions) for i in mine],
            range(len(labels.videos)),
        )
        segments = sum(len(find_runs(video.actions[:, 0])[0]) for video in targets)
        return cls(targets, Priors.fit(labels, histograms, segments))


def warm_start(config: Config, recordings: Recordings, labels: Labels) -> Start:
    """The mean of the plans of several clusterings, each with its own random descriptors."""
    starts = max(1, min(config.warm_starts, _STEPS_IN_ALL_STARTS // sum(recordings.lengths)))
    rng = np.random.default_rng(config.seed)
    clustering = Clustering(config, recordings, rng)
    results = []
    if not labels.name_background:
        with_background = labels.with_background()
        # Votes would let any background that is offered find support, needed or not.
        trial = _cluster(clustering, with_background, no_votes, "looking for background")
        # A video with no action settles it.
        if trial.leads.distinct or labels.presence[:, labels.background].any():
            logger.info("Some frames fit none of their video's actions: they are background.")
            labels, results = with_background, [trial]
        else:
            logger.info("No idle frames stand out: every frame will get an action.")
    poll = choose_poll(recordings)
    while len(results) < starts:
        clustering = Clustering(config, recordings, rng) if results else clustering
        results.append(
            _cluster(clustering, labels, poll, f"warm start {len(results) + 1}/{starts}")
        )

    shares = {i: np.mean([last.tallies[i].shares for last in results], 0) for i in clustering.mine}
    return Start.of(labels, shares)


def _cluster(clustering: Clustering, labels: Labels, poll: Poll, title: str) -> Round:
    rounds, quiet = clustering.config.warm_start_rounds, not is_first_host() or None
    unconverged = 0
    for last in tqdm(clustering.rounds(labels, poll), title, rounds, leave=False, disable=quiet):
        unconverged += sum(not tally.converged for tally in last.tallies.values())
    if unconverged := sum_hosts(unconverged):
        solves = rounds * len(labels.videos)
        logger.info("%d of %d solves did not converge (%s).", unconverged, solves, title)
    return last
