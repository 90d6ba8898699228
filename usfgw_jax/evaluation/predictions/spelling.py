"""Make predictions call each action what the truth calls it."""

import logging
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from usfgw_jax.data.problems import some_of
from usfgw_jax.data.truth import Truth
from usfgw_jax.data.vocabulary import require_known
from usfgw_jax.evaluation.labels import actions_in

logger = logging.getLogger(__name__)


def spell_as_truth(
    predictions: Mapping[str, np.ndarray],
    background: str,
    truth: Truth,
    mapping: Mapping[str, str],
    folder: Path,
) -> dict[str, np.ndarray]:
    """Rename the predictions' `background`, and names that share an id or differ only in case.

    Labels of another dataset, or ids in place of names, would only show as a low score, so names
    that neither the truth nor the dataset's `mapping` has are reported.
    """
    in_truth = actions_in(truth.values())
    true_actions = {truth.background, *in_truth}
    folded = {action.casefold(): action for action in sorted(true_actions)}
    folded.setdefault(background.casefold(), truth.background)
    folded |= {name.casefold(): action for name, action in mapping.items() if name != action}
    respelt, scored = {}, {}
    for video, labels in predictions.items():
        names = {
            name: name if name in true_actions else folded.get(name.casefold(), name)
            for name in actions_in([labels])
        }
        if any(old != new for old, new in names.items()):
            labels = np.fromiter(map(names.get, labels.tolist()), object)
        respelt[video] = labels
        if video in truth:
            scored[video] = {*names.values()} - {truth.background}

    known, predicted = {*true_actions, *mapping}, set().union(*scored.values())
    if unknown := sorted(predicted - known):
        if mapping or (len(unknown) == len(predicted) and len(known) > 1):
            video = next(video for video, names in scored.items() if unknown[0] in names)
            require_known(unknown, known, f"{folder}, video {video!r}")
        logger.warning(f"Predicted, but nowhere in the truth: {some_of(unknown)}.")
    idle = truth.background not in in_truth and truth.background in actions_in(respelt.values())
    if idle and (unpredicted := sorted(in_truth - predicted)):
        logger.warning(
            f"The truth has no {truth.background!r} frames, but has {some_of(unpredicted)}, which "
            "the predictions lack. If that is its background, name it with --background."
        )
    return respelt
