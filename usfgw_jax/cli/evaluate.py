"""`usfgw evaluate`"""

from dataclasses import asdict
from json import dumps
from pathlib import Path
from typing import Annotated

from usfgw_jax.cli.options import DatasetFlags, Part, TruthFlags, unset
from usfgw_jax.errors import InputError


def evaluate(
    predictions: Path,
    dataset: Path,
    /,
    options: DatasetFlags,
    truth: TruthFlags,
    part: Annotated[Part | None, unset()] = None,
    partial: bool = False,
    json: bool = False,
) -> None:
    """Score predictions against the truth.

    Args:
        predictions: A folder from `usfgw align`, MS-TCN, NN-Viterbi, TASL or the US-FGW code.
        dataset: The dataset that holds the truth.
        part: The videos to score. By default the test part, or train if only that is predicted.
        partial: Leave out videos that lack a prediction or truth, and test videos seen in training.
        json: Print one JSON object, in fractions of 1.
    """
    from usfgw_jax.evaluation.predictions.pairing import compare
    from usfgw_jax.evaluation.summary import format_scores, scores_as_dict

    comparison = compare(
        predictions, dataset, part=part, complete=not partial, **asdict(options), **asdict(truth)
    )
    if not comparison.truth:
        raise InputError(f"{dataset}: no truth for any video predicted in {predictions}")
    print(dumps(scores_as_dict(comparison)) if json else format_scores(comparison))
