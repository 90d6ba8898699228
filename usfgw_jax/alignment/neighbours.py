"""Score a step by the actions of its closest matches in other videos.

One Gaussian blurs an action that has several phases, or is done in several ways. Matches do not.
"""

from collections.abc import Callable

import numpy as np

from usfgw_jax.alignment.cache import DiskCache
from usfgw_jax.alignment.calibration import evenly
from usfgw_jax.alignment.recordings import Recordings
from usfgw_jax.alignment.weak_labels import Labels
from usfgw_jax.runtime.hosts import map_hosts

_MATCHES = 16
_FADING = 5  # a match this many ranks further down counts 1/e as much
_VOTING_VIDEOS = 256
_COMPARISONS = 2 * 10**8  # in all, so the more steps there are, the fewer of them vote
_MOST_STEPS = 64_000  # of more, so few could vote that they would add only noise
_COMPARISONS_AT_ONCE = 2**20
_PSEUDO_STEPS = 20  # keep one vote for a rare action from deciding alone

Rows = Callable[[int], np.ndarray]
"""From a video's index to a row for each of its steps."""

Votes = Callable[[int, np.ndarray], np.ndarray | float]
"""From a video's index, and how many steps its actions have in the other videos, to the log of how
far each action's votes lie above chance at each step."""

Poll = Callable[[Labels, Rows], Votes]
"""From the `[steps, actions]` probabilities of this host's videos."""


def choose_poll(recordings: Recordings) -> Poll:
    if len(recordings.lengths) == 1 or sum(recordings.lengths) > _MOST_STEPS:
        return no_votes
    return Neighbours(recordings).poll


def no_votes(labels: Labels, shares: Rows) -> Votes:
    return lambda index, action_steps: 0.0


class Neighbours:
    """The voters are evenly spaced steps of evenly spaced videos. A video gives one match."""

    def __init__(self, recordings: Recordings) -> None:
        self.statistics, self.lengths = recordings.statistics, recordings.lengths
        self.steps = sum(self.lengths)
        self.videos = evenly(len(self.lengths), _VOTING_VIDEOS)
        self.voters = min(max(self.lengths), _COMPARISONS // self.steps // len(self.videos))
        self.matches = DiskCache(self._find_matches)
        self.points = np.concatenate(self._of_voters(self.statistics))

    def poll(self, labels: Labels, shares: Rows) -> Votes:
        ballots = np.zeros((len(self.videos), self.voters, labels.vocabulary_size), np.float32)
        for ballot, index, own in zip(ballots, self.videos, self._of_voters(shares), strict=True):
            ballot[:, labels.videos[index].actions] = own
        by_action = ballots.reshape(len(self.points), -1).T.copy()

        def score(index: int, action_steps: np.ndarray) -> np.ndarray:
            matches = self.matches[index].astype(int)
            weights = np.exp(-np.arange(matches.shape[1], dtype=np.float32) / _FADING)
            votes = by_action[labels.videos[index].actions].take(matches, axis=1)
            chance = (np.maximum(action_steps, 0) + _PSEUDO_STEPS) / self.steps
            return np.log1p((votes @ (weights / weights.sum())).T / chance.astype(np.float32))

        return score

    def _of_voters(self, rows: Rows) -> list[np.ndarray]:
        def pick(index: int) -> np.ndarray:
            places = (2 * np.arange(self.voters) + 1) * self.lengths[index] // (2 * self.voters)
            return rows(index)[places]

        voting = set(self.videos.tolist())
        picked = map_hosts(
            lambda mine: [pick(i) if i in voting else None for i in mine], range(len(self.lengths))
        )
        return [rows for rows in picked if rows is not None]

    def _find_matches(self, index: int) -> np.ndarray:
        """`[steps, matches]` indices of voters, the closest first."""
        others, half_norms = np.flatnonzero(self.videos != index), (self.points**2).sum(1) / 2

        def find(steps: np.ndarray) -> np.ndarray:
            distances = half_norms - steps @ self.points.T
            by_video = distances.reshape(len(steps), len(self.videos), self.voters)
            best = by_video.argmin(2)[:, others] + self.voters * others
            ranks = np.take_along_axis(distances, best, 1).argsort(1)[:, :_MATCHES]
            return np.take_along_axis(best, ranks, 1)

        steps, count = self.statistics(index), max(1, _COMPARISONS_AT_ONCE // len(self.points))
        return np.concatenate([find(steps[i : i + count]) for i in range(0, len(steps), count)])
