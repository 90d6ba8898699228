"""What the warm start makes of each kind of label, on generated videos."""

import logging
from dataclasses import replace

import numpy as np
import pytest
from usfgw_jax.alignment.calibration import choose_reach, choose_stride

import usfgw_jax as uf
from usfgw_jax.alignment.pipeline.train import prepare


def videos_of(orders, length, seed=0, width=16):
    """Features and frame labels: each action has a look, under independent noise."""
    rng = np.random.default_rng(seed)
    looks = {name: rng.normal(size=width) for name in sorted({a for o in orders for a in o})}
    truth = [np.repeat(order, rng.integers(*length, size=len(order))) for order in orders]
    return [
        np.array([looks[a] for a in y]) + rng.normal(size=(len(y), width)) for y in truth
    ], truth


def random_orders(videos=24, repeats=1):
    rng = np.random.default_rng(0)
    return [list(rng.permutation(list("abcdef"))[:3]) * repeats for _ in range(videos)]


def planned_labels(dataset, config):
    state = prepare(dataset, config)[0].start().state
    return np.array(dataset.vocabulary)[state["targets"]["actions"][:, 0]]


def test_idle_frames_that_no_set_names_become_background(quick):
    orders = random_orders()
    features, truth = videos_of([[*o[:2], "background", o[2]] for o in orders], (8, 16))
    labels = planned_labels(uf.Dataset.from_arrays(features, orders), quick)
    assert np.mean(labels == np.concatenate(truth)) > 0.93


def test_long_pauses_between_actions_stay_background(quick):
    orders = [order[:2] for order in random_orders()]
    idle = "background"
    features, truth = videos_of([[idle, a, idle, b, idle] for a, b in orders], (12, 13))
    aligner = uf.train((features, orders), replace(quick, warm_start_rounds=12))
    for inference, least in {"plan": 0.95, "decoder": 0.7}.items():
        results = aligner.with_settings(inference=inference).align(features, orders)
        assert np.mean(np.array([result.labels for result in results]) == truth) > least


def test_one_transcribed_video_is_enough(quick):
    order = list("abcdab")
    features, truth = videos_of([order], (8, 13))
    dataset = uf.Dataset.from_arrays(features, transcripts=[order])
    labels = planned_labels(dataset, replace(quick, supervision="transcript"))
    assert np.mean(labels == truth[0]) > 0.8


def test_a_dataset_with_no_idle_frames_gains_none(quick):
    orders = random_orders()
    features, truth = videos_of(orders, (10, 20))
    aligner = uf.train((features, orders), quick)
    labels = np.concatenate([result.labels for result in aligner.align(features, orders)])
    assert "background" not in labels
    assert np.mean(labels == np.concatenate(truth)) > 0.95


def test_transcripts_separate_actions_that_sets_cannot(quick):
    orders = [list("abc"), list("bca"), list("acb")] * 8
    features, truth = videos_of(orders, (10, 20))
    dataset = uf.Dataset.from_arrays(features, transcripts=orders)
    labels = planned_labels(dataset, replace(quick, supervision="transcript"))
    assert np.mean(labels == np.concatenate(truth)) > 0.95


def test_many_short_repeats_in_long_videos_survive(quick):
    orders = random_orders(videos=12, repeats=25)
    features, truth = videos_of(orders, (3, 7))
    aligner = uf.train((features, orders), quick)
    labels = np.concatenate([result.labels for result in aligner.align(features, orders)])
    assert np.mean(labels == np.concatenate(truth)) > 0.9


def test_the_stride_grows_with_the_length_of_actions_not_of_videos():
    def stride(repeats, length):
        orders = random_orders(videos=8, repeats=repeats)
        return choose_stride(
            uf.Dataset.from_arrays(videos_of(orders, length)[0], orders), uf.Config()
        )

    assert stride(repeats=1, length=(300, 500)) >= 8
    assert stride(repeats=40, length=(8, 12)) == 1


def test_the_warm_start_looks_less_far_among_short_segments():
    def reach(length):
        features, _ = videos_of(random_orders(videos=8, repeats=10), length)
        return choose_reach(uf.Dataset.from_arrays(features), stride=1)

    assert reach((2, 5)) <= 0.5
    assert reach((20, 30)) == 1


@pytest.mark.parametrize(
    ("sets", "warning"),
    [
        (["abc", "ab", "cd", "d"], "always occur together: a and b."),
        (["abc", "cba"], "every video has the same set"),
        (["a", "a"], "every video has the same set"),
        (["ab", "ac"], "always occur together: background and a."),
        (["ab", "bc", "ca"], None),
    ],
)
def test_training_warns_of_what_sets_cannot_teach(sets, warning, caplog):
    dataset = uf.Dataset.from_arrays([np.zeros((9, 2))] * len(sets), list(map(list, sets)))
    with caplog.at_level(logging.WARNING):
        prepare(dataset, uf.Config())
    assert warning in caplog.text if warning else not caplog.text


def test_an_action_that_training_never_saw_gets_a_warning_and_the_frames_left_over(quick, caplog):
    orders = random_orders()
    features, truth = videos_of([["a", "new", "b"], *orders], (10, 20))
    dataset = uf.Dataset.from_arrays(features[1:], orders)
    aligner = uf.train(replace(dataset, vocabulary=(*dataset.vocabulary, "new")), quick)
    assert "no training video has 'new'" in caplog.text

    labels = aligner.align(features[0], ["a", "b", "new"]).labels
    assert "training never saw 'new'" in caplog.text
    assert np.mean(labels == truth[0]) > 0.8


def test_training_needs_an_action():
    with pytest.raises(uf.InputError, match="no training video lists an action"):
        uf.train(([np.zeros((9, 2))], [[]]))
