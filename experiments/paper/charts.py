"""Charts of mean scores: MoF above IoU, with the deviation over seeds where there is one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from experiments.trials import Row

_METRICS = {"mof": "MoF (%)", "iou": "IoU (%)"}


class Curve(NamedTuple):
    title: str
    ticks: dict[str, str]
    """Each point's label, by its variant's name."""


def plot_bars(means: Sequence[Row]) -> Figure:
    """A group of bars for each dataset, and a bar for each variant."""
    datasets, variants = _distinct(means, "dataset"), _distinct(means, "variant")
    figure, panels = _panels(columns=1)
    width = 0.8 / len(variants)
    for axes, metric in zip(panels[:, 0], _METRICS, strict=True):
        for place, variant in enumerate(variants):
            heights, errors = _points([row for row in means if row["variant"] == variant], metric)
            centres = np.arange(len(datasets)) - 0.4 + width * (place + 0.5)
            axes.bar(centres, heights, width, yerr=errors, label=variant)
        axes.set_xticks(range(len(datasets)), datasets)
    return _finish(figure)


def plot_curves(means: Sequence[Row], curves: Sequence[Curve]) -> Figure:
    """A column for each sweep, and a line for each dataset. Values are evenly spaced."""
    rows = {(row["dataset"], row["variant"]): row for row in means}
    figure, panels = _panels(columns=len(curves))
    for column, curve in zip(panels.T, curves, strict=True):
        for axes, metric in zip(column, _METRICS, strict=True):
            for dataset in _distinct(means, "dataset"):
                points = _points([rows[dataset, variant] for variant in curve.ticks], metric)
                axes.errorbar(list(curve.ticks.values()), *points, marker="o", label=dataset)
        column[-1].set_xlabel(curve.title)
    return _finish(figure)


def _panels(columns: int) -> tuple[Figure, np.ndarray]:
    figure = Figure(figsize=(max(5, 2 * columns), 4), layout="constrained")
    panels = figure.subplots(len(_METRICS), columns, sharex="col", sharey="row", squeeze=False)
    for axes, label in zip(panels[:, 0], _METRICS.values(), strict=True):
        axes.set_ylabel(label)
    return figure, panels


def _finish(figure: Figure) -> Figure:
    for axes in figure.axes:
        axes.set_ylim(bottom=0)
        axes.spines[["top", "right"]].set_visible(False)
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper center", ncols=len(labels), frameon=False)
    return figure


def _points(rows: Sequence[Row], metric: str) -> tuple[list[float], list[float]]:
    return [row[metric] for row in rows], [row[f"{metric}_deviation"] or 0 for row in rows]


def _distinct(rows: Sequence[Row], column: str) -> list[str]:
    return list(dict.fromkeys(row[column] for row in rows))
