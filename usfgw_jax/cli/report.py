"""`usfgw report`"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from usfgw_jax.cli.options import DatasetFlags, Part, TruthFlags, unset


def report(
    predictions: Path,
    dataset: Path,
    /,
    options: DatasetFlags,
    truth: TruthFlags,
    out: Path = Path("report.html"),
    part: Annotated[Part | None, unset()] = None,
    no_copies: bool = False,
) -> None:
    """Write a web page in which to watch, correct and check predictions. It needs no truth.

    Args:
        predictions: A folder of predictions, as for `usfgw evaluate`.
        dataset: The dataset, or the one video or feature file that was aligned.
        out: The HTML file to write.
        part: The videos to show, as for `usfgw evaluate`.
        no_copies: Make no playable copies of the videos that a browser cannot play.
    """
    from usfgw_jax.evaluation.predictions.pairing import compare
    from usfgw_jax.evaluation.report.writing import write_report

    comparison = compare(
        predictions, dataset, part=part, complete=False, **asdict(options), **asdict(truth)
    )
    write_report(comparison, out, copies=not no_copies)
    print(out)
