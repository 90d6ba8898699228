"""Generated videos that each have an offset of their own, as people and cameras give."""

import numpy as np
import pytest

import usfgw_jax as uf
from tests.alignment.cases import dataset_of, planned_labels, random_orders, videos_of
from usfgw_jax.alignment.pipeline.calibration import fit_scaler
from usfgw_jax.alignment.pipeline.labels import Labels

ORDERS = random_orders()
FEATURES, TRUTH = videos_of(ORDERS, (10, 20))


def offset(size):
    rng = np.random.default_rng(1)
    return dataset_of([each + size * rng.normal(size=16) for each in FEATURES], ORDERS)


def scaler_of(dataset, **settings):
    return fit_scaler(dataset, Labels.of(dataset, "set"), 1, uf.Config(**settings))


def test_they_are_centred_where_the_sets_do_not_explain_their_means():
    assert scaler_of(offset(0)).centring is None
    assert scaler_of(offset(3)).centring is not None
    assert scaler_of(offset(0), centre_videos=True).centring is not None
    assert scaler_of(offset(3), centre_videos=False).centring is None


@pytest.mark.parametrize("size", [3, 300])
def test_an_offset_of_any_size_leaves_the_steps_as_they_were(size):
    steps = []
    for dataset in offset(0), offset(size):
        scaler, frames = scaler_of(dataset, centre_videos=True), dataset.videos[0].features.read()
        steps.append(scaler.centre(scaler(frames), np.ones(len(frames), bool)))
    np.testing.assert_allclose(*steps, atol=1e-3)


def test_a_channel_that_only_tells_the_videos_apart_is_ignored():
    codes = np.random.default_rng(0).normal(size=len(FEATURES))
    features = [
        np.c_[x, np.full(len(x), c)] for x, c in zip(FEATURES, codes - codes.mean(), strict=True)
    ]
    scaler = scaler_of(dataset_of(features, ORDERS), centre_videos=True)
    assert scaler.scale[:-1].all() and not scaler.scale[-1]


def test_the_warm_start_sees_through_the_offsets(quick):
    assert np.mean(planned_labels(offset(3), quick) == np.concatenate(TRUTH)) > 0.9
