"""Steps from frames, against a loop over the steps."""

from itertools import product

import numpy as np
import pytest

from tests.alignment.cases import jit
from usfgw_jax.alignment.pipeline import steps as reading
from usfgw_jax.alignment.pooling import LEADING_CHANNELS, STILL, pool, step_channels
from usfgw_jax.data.features.files import array_features
from usfgw_jax.models.scaler import Scaler

FRAMES = np.float32(np.random.default_rng(0).normal(5, np.arange(1, 41), size=(23, 40)))
POOLINGS = "mean", "sample", "moments"


def by_hand(scaler, stride, pooling):
    scaled = (FRAMES.astype(float) - scaler.mean) * scaler.scale
    scaled = scaled if scaler.basis is None else scaled @ scaler.basis
    steps = []
    for step in np.split(scaled, range(stride, len(scaled), stride)):
        deviation = np.log(np.hypot(step.std(0), STILL) / STILL)[:LEADING_CHANNELS]
        middle = step[len(step) // 2] if pooling == "sample" else step.mean(0)
        steps.append(np.append(middle, deviation if pooling == "moments" else []))
    return np.array(steps)


@pytest.mark.parametrize("pooling", POOLINGS)
def test_reading_in_pieces_pools_each_step_and_the_short_last_one(pooling, monkeypatch):
    monkeypatch.setattr(reading, "VALUES_PER_READ", 400)
    for stride, components in product([1, 2, 5, 30], [None, 6]):
        scaler, sampling = Scaler.fit(FRAMES, components), reading.Sampling(len(FRAMES), stride)
        steps = reading.read_steps(array_features(FRAMES, "clip"), sampling, scaler, pooling)
        assert steps.shape == (sampling.steps, step_channels(scaler, pooling))
        np.testing.assert_allclose(steps, by_hand(scaler, stride, pooling), atol=1e-5)


@pytest.mark.parametrize("pooling", POOLINGS)
def test_under_jit_padding_changes_no_step(pooling):
    scaler, padded = Scaler.fit(FRAMES, 6), np.vstack([FRAMES, 9 * FRAMES[:10]])
    steps = jit(pool, static_argnums=(3, 4))(padded, np.arange(33) < 23, scaler, 5, pooling)
    np.testing.assert_allclose(steps[:5], by_hand(scaler, 5, pooling), atol=1e-5)


@pytest.mark.parametrize("components", [None, 6])
def test_a_channel_that_a_recording_lacks_is_the_mean(components):
    scaler, lacking = Scaler.fit(FRAMES, components), np.arange(40) == 3
    steps, expected = (
        pool(np.where(lacking, value, FRAMES), np.ones(23, bool), scaler, 5, "moments")
        for value in (np.nan, scaler.mean)
    )
    np.testing.assert_allclose(steps, expected, atol=1e-5)
