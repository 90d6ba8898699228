"""Timelines and transport plans as Matplotlib figures. Save one with `figure.savefig(path)`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from usfgw_jax.data.arguments import one_or_many
from usfgw_jax.data.segments import find_runs
from usfgw_jax.data.vocabulary import DEFAULT_BACKGROUND
from usfgw_jax.errors import InputError
from usfgw_jax.evaluation.labels import BACKGROUND_ID, LabelIds, LabelsByVideo, by_video
from usfgw_jax.evaluation.report.colours import action_colours, ink_on

MOST_TIMELINES = 100
_WIDTH_INCHES = 10
_LETTERS_ACROSS = 130  # of a segment's label, in the width of a timeline

# Without this, Matplotlib would typeset a name that holds two dollar signs as a formula.
_names_stay_text = rc_context({"text.parse_math": False})


@_names_stay_text
def plot_timelines(
    predictions: LabelsByVideo,
    truth: LabelsByVideo | None = None,
    *,
    background: Any = DEFAULT_BACKGROUND,
    fps: float | None = None,
) -> Figure:
    """Draw each predicted video as a bar of coloured segments, under its truth if that is given.

    Args:
        predictions: By video, a label for each frame, or an `Alignment`. At most 100 videos.
        truth: By video, a label for each frame. Videos without a prediction are left out.
        background: The label that is drawn in grey.
        fps: Frames a second, for an axis in seconds. Without it, the axis counts frames.

    Returns:
        A Matplotlib figure with a panel for each video. Save it with `figure.savefig(path)`.

    Example:
        >>> figure = uf.plot_timelines({"clip": ["pour", "pour", "stir"]}, fps=2)
        >>> figure.axes[0].get_xlabel()
        'seconds'
    """
    predictions = by_video(predictions, "predictions")
    truth = {} if truth is None else by_video(truth, "truth")
    if not 1 <= len(predictions) <= MOST_TIMELINES:
        raise InputError(
            f"a figure holds 1 to {MOST_TIMELINES} timelines, not {len(predictions)}; "
            "`usfgw report` shows any number"
        )
    truth = {video: labels for video, labels in truth.items() if video in predictions}
    actions, predicted, true = label_ids = LabelIds.of(predictions, truth, background)
    colours = action_colours(label_ids)
    tracks = {"truth": true, "predicted": predicted}

    names = list(map(str, actions))
    legend_columns = max(1, _LETTERS_ACROSS // (max(map(len, names)) + 12))
    legend_rows = -(-len(names) // legend_columns)
    height = len(predictions) * (1.15 if truth else 0.85) + 0.22 * legend_rows + 0.4
    figure = Figure(figsize=(_WIDTH_INCHES, height), layout="constrained")
    panels = figure.subplots(len(predictions), squeeze=False)[:, 0]
    for axes, video in zip(panels, predictions, strict=True):
        rows = {title: videos[video] for title, videos in tracks.items() if video in videos}
        for row, ids in enumerate(rows.values()):
            _draw_track(axes, row, ids, names, colours, fps or 1)
        axes.set_title(video, loc="left", fontsize=10)
        axes.set_yticks(range(len(rows)), list(rows))
        axes.set_xlim(0, max(map(len, rows.values())) / (fps or 1))
        axes.set_ylim(len(rows) - 0.5, -0.5)
        axes.tick_params(labelsize=8, left=False)
        axes.spines[:].set_visible(False)
    panels[-1].set_xlabel(_time_unit(fps), fontsize=9)
    figure.legend(
        [Patch(color=colour) for colour in colours],
        names,
        loc="outside lower center",
        ncols=legend_columns,
        frameon=False,
        fontsize=9,
    )
    return figure


@_names_stay_text
def plot_plan(plan: Any, actions: Sequence[str], *, fps: float | None = None) -> Figure:
    """Draw a frames-by-actions plan as a heat map of how each frame shares out its mass.

    Args:
        plan: `[frames, actions]`, such as an alignment's `plan`.
        actions: The name of each column.
        fps: Rows of the plan a second, for an axis in seconds. Without it, the axis counts rows.

    Returns:
        A Matplotlib figure. Save it with `figure.savefig(path)`.

    Example:
        >>> uf.plot_plan([[0.4, 0.1], [0.0, 0.5]], ["background", "pour"]).savefig("plan.png")
    """
    plan, actions = np.asarray(plan), one_or_many(actions)
    if plan.ndim != 2 or plan.shape[1] != len(actions):
        raise InputError(f"a plan of shape {plan.shape} does not fit {len(actions)} actions")
    mass = plan.sum(axis=1, keepdims=True)
    figure = Figure(figsize=(_WIDTH_INCHES, 1.2 + 0.3 * len(actions)), layout="constrained")
    axes = figure.subplots()
    image = axes.pcolormesh(
        np.arange(len(plan) + 1) / (fps or 1),
        np.arange(len(actions) + 1) - 0.5,
        (plan / np.where(mass > 0, mass, 1)).T,
        cmap="Blues",
        vmin=0,
        vmax=1,
        rasterized=True,
    )
    axes.invert_yaxis()
    axes.set_yticks(range(len(actions)), actions)
    axes.set_xlabel(_time_unit(fps))
    figure.colorbar(image, label="share of the frame", pad=0.015)
    return figure


def _draw_track(
    axes: Axes, row: int, ids: np.ndarray, names: list[str], colours: list[str], fps: float
) -> None:
    starts, ends = find_runs(ids)
    spans = list(zip(starts / fps, (ends - starts) / fps, strict=True))
    fills = [colours[action] for action in ids[starts]]
    axes.broken_barh(spans, (row - 0.45, 0.9), facecolors=fills, linewidth=0)
    for action, start, end in zip(ids[starts], starts, ends, strict=True):
        name = names[action]
        if action != BACKGROUND_ID and (end - start) / len(ids) * _LETTERS_ACROSS > len(name) + 1:
            middle = (start + end) / 2 / fps
            ink = ink_on(colours[action])
            axes.text(middle, row, name, color=ink, fontsize=8, ha="center", va="center")


def _time_unit(fps: float | None) -> str:
    return "seconds" if fps else "frame"
