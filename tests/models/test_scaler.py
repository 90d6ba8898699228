import numpy as np
import pytest

from usfgw_jax import InputError
from usfgw_jax.models.scaler import Scaler

SIGNAL = np.random.default_rng(0).normal(size=(50, 3))


@pytest.mark.parametrize("offset", [1e7, 1e9])
def test_a_signal_lost_under_an_offset_is_refused(offset):
    with pytest.raises(InputError, match="large offset"):
        Scaler.fit(np.float32(SIGNAL + offset))


def test_a_lost_channel_is_named_and_the_others_are_kept(caplog):
    frames = np.float32(SIGNAL * [0, 1, 1] + [0, 1e9, 1e4])
    scaler = Scaler.fit(frames)
    scaler.warn_of_constants()
    assert "1 of the channels, such as channel 1" in caplog.text
    np.testing.assert_allclose(scaler(frames).std(0), [0, 0, 1], atol=1e-3)
