import io
from itertools import combinations

import numpy as np
import pytest
from matplotlib.colors import to_hex, to_rgb

import usfgw_jax as uf
from usfgw_jax.evaluation.labels import LabelIds
from usfgw_jax.evaluation.report.colours import BACKGROUND_COLOUR, action_colours


def test_timelines_place_and_colour_the_segments():
    predictions = {"clip": ["SIL"] * 2 + ["pour"] * 8}
    truth = {"clip": ["stir"] * 4 + ["pour"] * 6, "not predicted": ["cut"]}
    figure = uf.plot_timelines(predictions, truth, background="SIL", fps=2)

    (axes,) = figure.axes
    true_bar, predicted_bar = axes.collections
    assert [tuple(p.get_extents().intervalx) for p in predicted_bar.get_paths()] == [(0, 1), (1, 5)]
    background, pour = map(to_hex, predicted_bar.get_facecolor())
    assert (background, pour) == (BACKGROUND_COLOUR, to_hex(true_bar.get_facecolor()[1]))
    assert [text.get_text() for text in figure.legends[0].texts] == ["SIL", "pour", "stir"]
    assert axes.get_xlabel() == "seconds"


def test_the_plan_is_shown_as_each_frames_shares():
    figure = uf.plot_plan(np.array([[0.1, 0.3], [0.6, 0.0], [0.0, 0.0]]), ["a", "b"])
    shown = figure.axes[0].collections[0].get_array()
    np.testing.assert_allclose(shown, [[0.25, 1, 0], [0.75, 0, 0]])
    with pytest.raises(uf.InputError, match="does not fit 1 actions"):
        uf.plot_plan(np.ones((3, 2)), ["a"])
    with pytest.raises(uf.InputError, match="does not fit 1 actions"):
        uf.plot_plan(np.ones((3, 3)), "cut")


def test_names_are_not_read_as_formulas_or_hidden():
    name = r"_pay $5 \or$"
    timeline = uf.plot_timelines({name: [name]})
    assert timeline.legends[0].texts[1].get_text() == name
    for figure in (timeline, uf.plot_plan(np.ones((2, 1)), [name])):
        figure.savefig(io.BytesIO())  # raises on a formula


def test_a_large_vocabulary_has_no_colour_twice():
    assert len(set(action_colours(LabelIds.of({"v": range(300)}, {}, 0)))) == 300


def test_actions_of_one_video_get_clearly_different_colours():
    rng = np.random.default_rng(0)
    # As in a cooking dataset: each recipe has actions of its own, and a few are common to all.
    recipes = {str(n): [0, 1, 2, 3, *rng.choice(np.arange(4, 48), 8, False)] for n in range(10)}
    ids = LabelIds.of(recipes, {}, 0)
    colours = np.array([to_rgb(colour) for colour in action_colours(ids)])
    pairs = [pair for video in ids.predicted.values() for pair in combinations(video, 2)]
    assert min(np.linalg.norm(colours[one] - colours[other]) for one, other in pairs) > 0.2
