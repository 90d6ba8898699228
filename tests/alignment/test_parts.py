"""Training with the user's own encoder, optimiser and loss."""

from dataclasses import replace

import flax.linen as nn
import jax
import numpy as np
import optax
import pytest

import usfgw_jax as uf


class Layers(nn.Module):
    sizes: list[int]

    @nn.compact
    def __call__(self, steps, mask, training):
        for size in self.sizes:
            steps = nn.Dropout(0.1, deterministic=not training)(nn.relu(nn.Dense(size)(steps)))
        return steps


class Normalised(nn.Module):
    @nn.compact
    def __call__(self, steps, mask, training):
        return nn.BatchNorm(not training)(steps)


class Flat(nn.Module):
    def __call__(self, steps, mask, training):
        return steps.sum(1)


@pytest.fixture(scope="module")
def own(generated, quick, tmp_path_factory):
    """The folder and aligner of a run whose optimiser leaves the actions' biases at zero."""
    folder = tmp_path_factory.mktemp("own") / "run"

    def drop_biases(updates, params):
        return updates | {"actions": jax.tree.map(lambda x: x * (x.ndim > 1), updates["actions"])}

    optimizer = optax.chain(optax.flatten(optax.adam(1e-2)), optax.stateless(drop_biases))
    return folder, uf.train(generated, quick, out=folder, encoder=Layers([32]), optimizer=optimizer)


def test_both_take_part_in_training(own, aligner, generated, videos):
    def biases(aligner):
        return np.hstack(
            [x for x in jax.tree.leaves(aligner.model.params["actions"]) if x.ndim < 2]
        )

    assert biases(aligner).any() and not biases(own[1]).any()
    assert own[1].model.params["frames"]["own"]["Dense_0"]["kernel"].shape == (16, 32)
    labels = {name: each.labels for name, each in own[1].align_videos(videos).items()}
    assert uf.score(labels, uf.read_truth(generated, part="test"), "background").mof > 0.7


def test_the_run_opens_only_with_its_encoder(own, run, videos):
    expected = own[1].align_videos(videos)
    for name, found in uf.load(own[0], encoder=Layers([32])).align_videos(videos).items():
        assert found.segments == expected[name].segments
    for encoder in None, Layers([8]), Flat(), Layers:
        with pytest.raises(uf.InputError, match=r"needs its own Layers"):
            uf.load(own[0], encoder=encoder)
    with pytest.raises(uf.InputError, match="without an `encoder`"):
        uf.load(run, encoder=Layers([32]))


@pytest.mark.parametrize(
    ("parts", "settings", "message"),
    [
        ({"encoder": Layers}, {}, "an instance of a Linen module"),
        ({"encoder": Flat()}, {}, r"must return \[steps, width\]"),
        ({"encoder": Normalised()}, {}, "keeps batch_stats"),
        ({"encoder": Layers([4])}, {"dropout": 0.77}, "`dropout` has no effect"),
        ({"optimizer": optax.adam}, {}, "an optax transformation"),
        ({"optimizer": optax.sgd(1.0)}, {"learning_rate": 0.77}, "`learning_rate` has no effect"),
        ({"loss": "transport"}, {}, "loss must be a function"),
    ],
)
def test_a_part_that_cannot_work_is_refused(generated, parts, settings, message):
    with pytest.raises(uf.InputError, match=message):
        uf.train(generated, uf.Config(**settings), **parts)


def test_the_prior_correction_is_a_setting_and_does_not_follow_the_loss(aligner, videos):
    run = aligner.run
    named = uf.Aligner(replace(run, settings=run.settings | {"loss": "transport"}))
    given = uf.Aligner(replace(run, about=run.about | {"own_loss": "transport"}))
    plans = [
        each.align(videos[0].features.read(), videos[0].actions).plan
        for each in (named, given, given.with_settings(prior_correction=False))
    ]
    assert abs(plans[0] - plans[1]).sum() == 0 < 1e-3 < abs(plans[1] - plans[2]).sum()
