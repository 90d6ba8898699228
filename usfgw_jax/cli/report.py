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
) -> None:
    """Write a web page of scores and timelines. It needs no truth, and plays the videos.

    Args:
        predictions: A folder of predictions, as for `usfgw evaluate`.
        dataset: The dataset, or the one video or feature file that was aligned.
        out: The HTML file to write.
        part: The videos to show, as for `usfgw evaluate`.
    """
    from usfgw_jax.evaluation.predictions.pairing import compare
    from usfgw_jax.evaluation.report.writing import write_report

    comparison = compare(
        predictions, dataset, part=part, complete=False, **asdict(options), **asdict(truth)
    )
    write_report(comparison, out)
    print(out)
