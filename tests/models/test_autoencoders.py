from functools import partial

import jax
import numpy as np
import pytest

from usfgw_jax.models.autoencoders import ActionAutoencoder, FrameAutoencoder
from usfgw_jax.models.layers import sample_gaussian

FRAMES = np.random.default_rng(0).normal(size=(12, 64)).astype(np.float32)


def shapes_of(model, example):
    return jax.eval_shape(model.init, jax.random.key(0), example)


def random_parameters(model, example):
    rng = np.random.default_rng(1)
    shapes = shapes_of(model, example)
    return jax.tree.map(lambda x: 0.2 * rng.normal(size=x.shape).astype(np.float32), shapes)


def layer_sizes(layers):
    return [layers[name]["kernel"].shape for name in sorted(layers)]


def test_the_default_layers_are_those_of_appendix_b1():
    frames = shapes_of(FrameAutoencoder(64), FRAMES)["params"]
    assert frames["reader"]["recurrent"].shape == (64, 3 * 64)
    assert layer_sizes(frames["encoder"]) == [(64, 32), (32, 16), (16, 8)]
    assert layer_sizes(frames["decoder"]) == [(8, 16), (16, 32), (32, 64)]
    actions = shapes_of(ActionAutoencoder(48), np.arange(3))["params"]
    assert layer_sizes(actions["encoder"]) == [(48, 32), (32, 16), (16, 8)]
    assert layer_sizes(actions["decoder"]) == [(8, 16), (16, 32), (32, 48)]


@pytest.mark.parametrize("context", ["gru", "convolution"])
def test_a_code_depends_on_other_frames_but_not_on_padding(context):
    model = FrameAutoencoder(64, context=context)
    encode = jax.jit(partial(model.apply, random_parameters(model, FRAMES), method="encode"))
    real = np.arange(len(FRAMES)) < 8
    codes = encode(FRAMES, real)

    other_padding = np.where(real[:, None], FRAMES, 9)
    np.testing.assert_allclose(encode(other_padding, real)[real], codes[real], atol=1e-6)
    other_start = np.vstack([-FRAMES[:1], FRAMES[1:]])
    assert np.abs(encode(other_start, real)[1] - codes[1]).max() > 1e-3


def test_probabilistic_codes_are_gaussians_that_can_be_sampled():
    model, actions = ActionAutoencoder(5, latent_size=3, probabilistic=True), np.arange(5)
    encode = jax.jit(partial(model.apply, method="encode"))
    mean, deviation = map(np.array, encode(random_parameters(model, actions), actions))
    assert mean.shape == deviation.shape == (5, 3)
    assert (deviation > 0).all()

    draws = jax.jit(sample_gaussian)(jax.random.key(0), np.tile(mean, (4000, 1, 1)), deviation)
    standard = (np.array(draws) - mean) / deviation
    np.testing.assert_allclose(standard.mean(0), 0, atol=0.06)
    np.testing.assert_allclose(standard.std(0), 1, atol=0.06)
