"""What the warm start makes of each kind of label, on generated videos."""

import logging
from dataclasses import replace

import numpy as np
import pytest

import usfgw_jax as uf
from tests.alignment.cases import accuracy, dataset_of, planned_labels, random_orders, videos_of
from usfgw_jax.alignment.pipeline.train import prepare


def test_idle_frames_that_no_set_names_become_background(quick):
    orders = random_orders()
    features, truth = videos_of([[*o[:2], "background", o[2]] for o in orders], (8, 16))
    labels = planned_labels(dataset_of(features, orders), quick)
    assert np.mean(labels == np.concatenate(truth)) > 0.93


def test_long_pauses_between_actions_stay_background(quick):
    orders = [order[:2] for order in random_orders()]
    idle = "background"
    features, truth = videos_of([[idle, a, idle, b, idle] for a, b in orders], (12, 13))
    aligner = uf.train((features, orders), replace(quick, warm_start_rounds=12))
    for inference, least in {"plan": 0.95, "decoder": 0.7}.items():
        results = aligner.with_settings(inference=inference).align(features, orders)
        assert accuracy(results, truth) > least


def test_one_transcribed_video_is_enough(quick):
    order = list("abcdab")
    features, truth = videos_of([order], (8, 13))
    dataset = dataset_of(features, [order])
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
    dataset = dataset_of(features, orders)
    labels = planned_labels(dataset, replace(quick, supervision="transcript"))
    assert np.mean(labels == np.concatenate(truth)) > 0.95


def test_many_short_repeats_in_long_videos_survive(quick):
    orders = random_orders(videos=12, repeats=25)
    features, truth = videos_of(orders, (3, 7))
    aligner = uf.train((features, orders), quick)
    assert aligner.stride == 1
    assert accuracy(aligner.align(features, orders), truth) > 0.9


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
