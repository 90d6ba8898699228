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


@pytest.mark.parametrize("unit", [1e-26, 1e25])
def test_the_unit_changes_nothing(unit):
    frames = np.float32(SIGNAL * unit)
    expected = (SIGNAL - SIGNAL.mean(0)) / SIGNAL.std(0)
    np.testing.assert_allclose(Scaler.fit(frames)(frames), expected, atol=1e-5)


def test_the_components_are_the_leading_singular_vectors():
    rng = np.random.default_rng(0)
    frames = np.float32(
        rng.normal(size=(200, 4)) @ rng.normal(size=(4, 90)) + rng.random((200, 90))
    )
    axes = np.linalg.svd((frames - frames.mean(0)) / frames.std(0)).Vh[:4]
    scaler = Scaler.fit(frames, components=4)
    cosines = axes @ scaler.basis / np.linalg.norm(scaler.basis, axis=0)
    np.testing.assert_allclose(abs(cosines), np.eye(4), atol=1e-3)
    assert scaler(frames).var(0).mean() == pytest.approx(1, rel=1e-3)
