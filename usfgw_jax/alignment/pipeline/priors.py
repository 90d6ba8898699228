"""Fit the priors to the plans of training, and read from them whether a video may idle."""

from itertools import pairwise

import numpy as np

from usfgw_jax.alignment.infer import position_bins
from usfgw_jax.alignment.model import Priors
from usfgw_jax.alignment.objective import Targets
from usfgw_jax.alignment.pipeline.labels import Label, Labels
from usfgw_jax.alignment.plans import prior_weight
from usfgw_jax.data.segments import find_runs

_BINS = 8
_PSEUDO_VIDEOS = 2  # where an action has the average length: they steady the priors of rare ones


def priors_of_targets(labels: Labels, targets: Targets, offsets: np.ndarray) -> Priors:
    histograms, segments = np.zeros((labels.vocabulary_size, _BINS)), 0
    for label, (start, end) in zip(labels.videos, pairwise(offsets), strict=True):
        actions, weights = (part[start:end] for part in targets)
        shares = ((actions[..., None] == label.actions) * weights[..., None].astype(float)).sum(1)
        histograms[label.actions] += shares.T @ _bins(end - start)
        segments += len(find_runs(actions[:, 0])[0])
    return _fit(labels, histograms, segments)


def priors_of_lengths(labels: Labels, lengths: np.ndarray) -> Priors:
    """From the length model's steps for each action of each video. Positions stay unknown."""
    steps = np.zeros(labels.vocabulary_size)
    for label, row in zip(labels.videos, lengths, strict=True):
        steps[label.actions] += row[: len(label.actions)]
    return _fit(labels, np.outer(steps, _bins(16 * _BINS).mean(0)))


def _fit(labels: Labels, histograms: np.ndarray, segments: int | None = None) -> Priors:
    """From the `[vocabulary, bins]` steps of each action in each part of the videos.

    Unless the plans' `segments` are counted, each action has one in each of its videos.
    """
    presence = labels.presence
    videos, steps = presence.sum(0), histograms.sum(1)
    smoothing = _PSEUDO_VIDEOS * steps.sum() / videos.sum()
    everywhere = _bins(16 * _BINS).mean(0)
    priors = Priors(
        steps=np.where(videos > 0, steps + 1, 0),
        durations=(steps + smoothing) / (videos + _PSEUDO_VIDEOS),
        positions=(histograms / everywhere + smoothing) / (steps[:, None] + smoothing),
        seen_without_background=presence[~presence[:, labels.background]].any(0),
        weight=prior_weight(videos) if segments else 1,
        segment_steps=steps.sum() / (segments or videos.sum()),
    )
    return Priors._make(np.asarray(prior, np.float32) for prior in priors)


def _bins(length: int) -> np.ndarray:
    return position_bins(np.arange(length), length, _BINS)


def complete(label: Label, priors: Priors, background: int) -> Label:
    """Add the background, which people leave out, unless training saw these actions without."""
    idles = priors.steps[background] > 0 and not priors.seen_without_background[label.actions].all()
    return label.including(background) if idles or not len(label.actions) else label
