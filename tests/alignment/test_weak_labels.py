"""What the warm start makes of each kind of label, on generated videos."""

import logging
from dataclasses import replace

import numpy as np
import pytest

import usfgw_jax as uf
from tests.alignment.cases import (
    VOCABULARY,
    accuracy,
    dataset_of,
    planned_labels,
    random_orders,
    videos_of,
    warm_start,
)
from usfgw_jax.alignment.pipeline.train import prepare


def test_idle_frames_that_no_set_names_become_background(quick):
    orders = random_orders()
    features, truth = videos_of([[*o[:2], "background", o[2]] for o in orders], (8, 16))
    labels = planned_labels(dataset_of(features, orders), quick)
    assert np.mean(labels == np.concatenate(truth)) > 0.93


def test_rare_idling_is_found_too(quick):
    orders = random_orders()
    shown = [[*o[:2], "background", o[2]] if i % 4 == 0 else o for i, o in enumerate(orders)]
    features, truth = videos_of(shown, (8, 16))
    idle = np.concatenate(truth) == "background"
    found = planned_labels(dataset_of(features, orders), quick) == "background"
    assert idle.mean() < 0.1
    assert found[idle].mean() > 0.9 and found[~idle].mean() < 0.05


def test_phases_and_people_do_not_pass_for_a_background(quick):
    rng, orders = np.random.default_rng(0), random_orders()
    looks = dict(zip("abcdef", 0.8 * rng.normal(size=(6, 3, 16)), strict=True))
    people, features = 0.7 * rng.normal(size=(6, 16)), []
    for video, order in enumerate(orders):
        phases = [looks[a][np.sort(rng.integers(3, size=rng.integers(12, 22)))] for a in order]
        frames = np.concatenate(phases) + people[video % 6] + 0.3 * rng.normal(size=16)
        features.append(frames + 0.7 * rng.normal(size=frames.shape))
    assert np.mean(planned_labels(dataset_of(features, orders), quick) == "background") < 0.02


@pytest.mark.parametrize("has_background", [True, False])
def test_a_user_can_say_whether_there_is_a_background(quick, has_background):
    orders = random_orders()
    shown = orders if has_background else [[*o[:2], "background", o[2]] for o in orders]
    dataset = dataset_of(videos_of(shown, (10, 16))[0], orders)
    state = warm_start(dataset, replace(quick, has_background=has_background))
    assert (
        state["targets"]["weights"][state["targets"]["actions"] == 0] > 0
    ).any() == has_background


def test_long_pauses_between_actions_stay_background(quick):
    orders = [order[:2] for order in random_orders()]
    idle = "background"
    features, truth = videos_of([[idle, a, idle, b, idle] for a, b in orders], (12, 13))
    labels = planned_labels(dataset_of(features, orders), quick)
    assert np.mean(labels == np.concatenate(truth)) > 0.95


def test_transcripts_of_like_sets_leave_their_pauses_to_the_background(quick):
    orders = [list("abc"), list("bca"), list("acb")] * 8
    features, truth = videos_of([[*o[:2], "background", o[2]] for o in orders], (8, 16))
    labels = planned_labels(dataset_of(features, orders), replace(quick, supervision="transcript"))
    assert np.mean(labels == np.concatenate(truth)) > 0.93


def test_one_transcribed_video_is_enough(quick):
    order = list("abcdab")
    features, truth = videos_of([order], (8, 13))
    dataset = dataset_of(features, [order])
    labels = planned_labels(dataset, replace(quick, supervision="transcript"))
    assert np.mean(labels == truth[0]) > 0.8


@pytest.fixture(scope="module")
def never_idle(quick):
    """An aligner, and videos for it. The first has an action that training did not see."""
    orders = [["a", "new", "b"], *random_orders()]
    features, truth = videos_of(orders, (10, 20))
    return uf.train(dataset_of(features[1:], orders[1:]), quick), features, orders, truth


def test_a_dataset_with_no_idle_frames_gains_none(never_idle):
    aligner, features, orders, truth = never_idle
    results = aligner.align(features[1:], orders[1:])
    assert not any("background" in result.labels for result in results)
    assert accuracy(results, truth[1:]) > 0.95


def test_transcripts_separate_actions_that_sets_cannot(quick):
    orders = [list("abc"), list("bca"), list("acb")] * 8
    features, truth = videos_of(orders, (10, 20))
    dataset = dataset_of(features, orders)
    labels = planned_labels(dataset, replace(quick, supervision="transcript"))
    assert np.mean(labels == np.concatenate(truth)) > 0.95


def test_many_short_repeats_in_long_videos_survive(quick):
    orders = random_orders(videos=12, repeats=25)
    features, truth = videos_of(orders, (3, 7))
    dataset = dataset_of(features, orders)
    assert prepare(dataset, quick)[0].first_stride > 4
    assert np.mean(planned_labels(dataset, quick) == np.concatenate(truth)) > 0.9


def test_bouts_of_a_few_frames_are_upsampled_and_found(quick):
    orders = [[*order[:2], "background", order[2]] for order in random_orders()]
    features, truth = videos_of(orders, (2, 5))
    state = warm_start(dataset_of(features, orders), quick)
    labels = np.array(VOCABULARY)[state["targets"]["actions"][:, 0]]
    assert state["upsampling"] > 1 and np.mean(labels == np.concatenate(truth)) > 0.9


def test_short_actions_with_faint_features_are_not_lost(quick):
    """Four recipes of six actions each, of which the short ones last 4 and 6 steps."""
    rng, names = np.random.default_rng(0), np.array(["background", *map(str, range(24))])
    looks, lengths = rng.normal(0, 0.6, (25, 48)), np.r_[2, np.tile([4, 6, 8, 12, 24, 30], 4)]
    orders = [np.r_[0, 1 + 6 * (video % 4) + rng.choice(6, 4, False), 0] for video in range(160)]
    truth = [np.repeat(order, lengths[order]) for order in orders]
    features = [rng.normal(looks[y] + rng.normal(0, 0.5, 48), 1.6) for y in truth]
    dataset = uf.Dataset.from_arrays(features, [names[order] for order in orders])
    labels, actions = planned_labels(dataset, replace(quick, stride=1)), np.concatenate(truth)
    assert np.mean(labels == names[actions], where=(lengths[actions] <= 6) & (actions > 0)) > 0.8


def test_features_that_show_nothing_at_any_stride_keep_the_first(quick):
    orders = random_orders(videos=12, repeats=25)
    rng = np.random.default_rng(0)
    noise = [rng.normal(size=each.shape) for each in videos_of(orders, (3, 7))[0]]
    task = prepare(dataset_of(noise, orders), quick)[0]
    strides = [int(state["stride"]) for state in task.prepare(None)]
    assert min(strides) < strides[-1] == task.first_stride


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


def test_an_action_that_training_never_saw_gets_a_warning_and_the_frames_left_over(
    never_idle, caplog
):
    aligner, features, orders, truth = never_idle
    prepare(dataset_of(features[1:], orders[1:]), uf.Config())
    assert "no training video has 'new'" in caplog.text

    labels = aligner.align(features[0], ["a", "b", "new"]).labels
    assert "training never saw 'new'" in caplog.text
    assert np.mean(labels == truth[0]) > 0.8


def test_training_needs_an_action():
    with pytest.raises(uf.InputError, match="no training video lists an action"):
        uf.train(([np.zeros((9, 2))], [[]]))
