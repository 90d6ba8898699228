import numpy as np
import pytest

from usfgw_jax.alignment.pipeline.time_scale import TimeScale
from usfgw_jax.alignment.warm_start.bouts import Bouts

LISTED = 100
CLEAR, BLURRED = 5.0, 0.5


def bouts_of(length, lead, repeats=1):
    count = np.array([0, repeats * LISTED])
    return Bouts(count, count * length, None, count * length * lead, None, None)


@pytest.mark.parametrize(
    ("scale", "bouts", "revised"),
    [
        (TimeScale(12), bouts_of(10, CLEAR), TimeScale(12)),
        (TimeScale(12), bouts_of(4, CLEAR), TimeScale(4)),
        (TimeScale(12), bouts_of(11, CLEAR, repeats=3), TimeScale(6)),
        (TimeScale(1), bouts_of(12, CLEAR), TimeScale(1)),
        (TimeScale(1), bouts_of(7, CLEAR), TimeScale(1, upsampling=3)),
        (TimeScale(1), bouts_of(4, BLURRED), TimeScale(1)),
        (TimeScale(12), bouts_of(20, BLURRED), TimeScale(4, blurred_stride=12)),
        (TimeScale(12), bouts_of(20, BLURRED, repeats=99), TimeScale(12)),
    ],
)
def test_steps_are_revised_to_fit_the_bouts(scale, bouts, revised):
    assert scale.revise(bouts, LISTED) == revised


def test_noise_that_fragments_at_every_stride_costs_two_more_trials():
    scales, fragments = [TimeScale(27)], bouts_of(8, BLURRED, repeats=999)
    while (revised := scales[-1].revise(fragments, LISTED)) != scales[-1]:
        scales.append(revised)
    assert [scale.stride for scale in scales] == [27, 9, 27]


def test_bouts_that_an_order_has_counted_need_fewer_frames():
    scales = [TimeScale(1).revise(bouts_of(n, CLEAR), LISTED, guided=True) for n in (8, 5)]
    assert [scale.upsampling for scale in scales] == [1, 4]
