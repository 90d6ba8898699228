"""One self-contained HTML page of scores and timelines. Its template is in `page/`."""

import os
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2
import numpy as np

from usfgw_jax.data.segments import find_runs
from usfgw_jax.errors import InputError
from usfgw_jax.evaluation import summary
from usfgw_jax.evaluation.comparison import Comparison
from usfgw_jax.evaluation.report import breakdown
from usfgw_jax.evaluation.report.colours import action_colours, ink_on
from usfgw_jax.files import write_text

_SIGNATURE = '<meta name="generator" content="usfgw report">'


def write_report(comparison: Comparison, out: str | Path) -> None:
    """Write the page. It replaces an earlier report, and no other file."""
    out = Path(out)
    _check_replaceable(out)
    actions = list(map(str, comparison.ids.actions))
    colours = action_colours(len(actions))
    videos = [_video_entry(comparison, video, out.parent) for video in comparison.predictions]
    page = _template().render(
        signature=_SIGNATURE,
        title=comparison.title,
        coverage=summary.describe_coverage(comparison),
        incomplete=comparison.truth and comparison.unpredicted,
        actions=actions,
        colours=colours,
        scores=summary.score_rows(comparison) if comparison.truth else None,
        action_rows=breakdown.action_rows(comparison),
        confusion=breakdown.confusion(comparison) if comparison.truth else None,
        data={
            "actions": actions,
            "colours": colours,
            "inks": [ink_on(colour) for colour in colours],
            "fps": comparison.fps,
            "videos": sorted(videos, key=_worst_first),
        },
    )
    write_text(out, page)


def _check_replaceable(out: Path) -> None:
    if out.exists() and out.stat().st_size:
        with out.open("rb") as file:
            if _SIGNATURE.encode() not in file.read(1024):
                raise InputError(f"{out}: it exists and is not a report; choose another name")


def _video_entry(comparison: Comparison, video: str, folder: Path) -> dict[str, Any]:
    predicted = _track(comparison.ids.predicted[video])
    entry: dict[str, Any] = {"name": str(video), "predicted": predicted, "scores": {}}
    if video in comparison.truth:
        tally = comparison.tallies[video]
        entry["truth"] = _track(comparison.ids.true[video])
        entry["scores"] = {"IoU": tally.iou, "MoF": tally.correct_frames / tally.frames}
    if video in comparison.confidences:
        confidences = comparison.confidences[video]
        starts, ends = find_runs(comparison.ids.predicted[video])
        means = np.add.reduceat(confidences, starts, dtype=float) / (ends - starts)
        predicted["confidences"] = means.round(3).tolist()
        entry["scores"]["confidence"] = float(confidences.mean())
    if video in comparison.media and comparison.fps:
        # Relative, so that the page still plays when the project moves, and shows no home folder.
        relative = os.path.relpath(comparison.media[video], folder)
        entry["url"] = quote(Path(relative).as_posix())
    return entry


def _track(ids: np.ndarray) -> dict[str, Any]:
    starts, ends = find_runs(ids)
    return {"actions": ids[starts].tolist(), "ends": ends.tolist()}


def _worst_first(entry: dict[str, Any]) -> tuple[float, float]:
    """Videos with truth by IoU, then the others by confidence."""
    return entry["scores"].get("IoU", np.inf), entry["scores"].get("confidence", np.inf)


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "page"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(percent=summary.percent, thousands="{:,}".format)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template("report.html")
