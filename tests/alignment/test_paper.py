"""The paper preset, trained on generated data. Each training covers several settings at once,
because compiling one takes far longer than running it."""

import math

import numpy as np
import pytest

import usfgw_jax as uf

# A higher rate stands in for the preset's 3,000 steps.
QUICK = {"min_steps": 400, "learning_rate": 2e-3}
# Labels drawn at random from each video's set score about 0.25.
LEARNT = 0.5


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return uf.generate_dataset(tmp_path_factory.mktemp("paper") / "data", videos=64, noise=0.5)


@pytest.fixture(scope="module")
def aligner(folder):
    return uf.train(folder, uf.Config.paper(**QUICK))


def align(aligner, folder, **settings):
    videos = uf.open_dataset(folder, part="test").videos
    return aligner.with_settings(**settings).align_videos(videos)


def accuracy(aligner, folder, inference="nearest"):
    labels = {k: v.labels for k, v in align(aligner, folder, inference=inference).items()}
    return uf.score(labels, uf.read_truth(folder, part="test"), "background").mof


@pytest.mark.parametrize("inference", ["plan", "nearest", "decoder"])
def test_each_way_to_infer_finds_the_actions(aligner, folder, inference):
    assert accuracy(aligner, folder, inference) > LEARNT


def test_training_is_finite_and_its_solves_converge(aligner):
    assert aligner.run.skipped_steps == aligner.run.unconverged_solves == 0


def test_the_plan_keeps_to_the_length_model_and_short_segments_are_merged(aligner, folder):
    for alignment in align(aligner, folder).values():
        durations = aligner.model.priors.durations[
            list(map(aligner.vocabulary.index, alignment.actions))
        ]
        np.testing.assert_allclose(alignment.plan.sum(0), durations / durations.sum(), atol=1e-2)
        assert aligner.stride == 5  # a step a second
        assert all(s.end_frame - s.start_frame > 2 * aligner.stride for s in alignment.segments)


@pytest.mark.slow
def test_unrolled_gradients_train_gaussian_codes_and_a_relaxed_length_model(aligner, folder):
    config = uf.Config.paper(
        **QUICK,
        loss="transport",
        kernel="cosine",
        probabilistic=True,
        tau=(math.inf, 0.1),
        grad="unroll",
        max_iterations=8,
    )
    relaxed = uf.train(folder, config)
    assert relaxed.run.skipped_steps == 0
    assert accuracy(relaxed, folder) > LEARNT

    # The length model starts at an equal split. Under exact marginals only rounding each step to
    # one action moves it, and so relaxed ones move it further.
    split = {name: [] for name in relaxed.vocabulary}
    for video in uf.open_dataset(folder, part="train").videos:
        for name in video.actions:
            split[name].append(math.ceil(video.features.shape[0] / 5) / len(video.actions))
    first_guess = np.array([np.mean(steps) for steps in split.values()])
    moves = [
        np.abs(each.model.priors.durations / first_guess - 1).max() for each in (aligner, relaxed)
    ]
    assert moves[1] > max(0.1, moves[0])


@pytest.mark.slow
def test_the_method_learns_with_the_solver_as_printed(folder):
    config = uf.Config.paper(**QUICK, method="appendix", tau=0.01, max_iterations=50)
    trained = uf.train(folder, config)
    assert trained.run.skipped_steps == 0
    assert accuracy(trained, folder) > LEARNT
