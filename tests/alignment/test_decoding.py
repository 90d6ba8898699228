"""From a plan over steps to segments of frames."""

from itertools import product

import numpy as np
import pytest

from usfgw_jax.alignment.config import Config
from usfgw_jax.alignment.infer import Labelling
from usfgw_jax.alignment.pipeline.alignment import decode, merge_short_segments
from usfgw_jax.alignment.pipeline.steps import Sampling


def decoded(log_plan, sampling, **settings):
    labelling = Labelling(log_plan, 0, log_plan.argmax(1), np.exp(log_plan))
    return decode(labelling, tuple("abc"[: log_plan.shape[1]]), sampling, Config(**settings), True)


@pytest.mark.parametrize("boundary", [16, 20, 23])
def test_a_boundary_falls_on_the_frame_where_two_actions_draw_level(boundary):
    lead = (boundary - np.arange(5, 40, 10)) / 10
    log_plan, sampling = np.c_[lead, -lead] - 3, Sampling(frames=40, stride=10)
    assert decoded(log_plan, sampling).segments[0].end_frame == boundary
    assert decoded(log_plan, sampling, boundaries="steps").segments[0].end_frame == 20


def test_segments_tile_a_video_of_any_length_stride_and_rate():
    rng = np.random.default_rng(0)
    for frames, stride, speed in product([1, 2, 3, 7, 40], [1, 2, 9], [0.25, 0.7, 1, 1.5, 12]):
        sampling = Sampling.create(frames, stride, min_steps=2, speed=speed)
        alignment = decoded(-rng.exponential(size=(sampling.steps, 3)), sampling)
        starts, ends = np.transpose([(s.start_frame, s.end_frame) for s in alignment.segments])
        assert [*starts, frames] == [0, *ends] and all(starts < ends), sampling
        assert alignment.plan.shape == (frames, 3)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("0001122222", "0002222222"),
        ("0000012220", "0000002222"),
        ("1000", "0000"),
        ("0001000", "0000000"),
        ("000111", "000111"),
        ("0", "0"),
    ],
)
def test_short_segments_join_their_longer_neighbour(before, after):
    merged = merge_short_segments(np.array(list(map(int, before))), 2)
    assert "".join(map(str, merged)) == after
