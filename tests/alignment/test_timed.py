"""Learning from times, on generated videos whose sets are all alike and so teach nothing."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

import usfgw_jax as uf
from tests.alignment.cases import QUICK, as_flags, dataset_of, planned_labels, usfgw, videos_of
from usfgw_jax.alignment.pipeline.labels import Labels
from usfgw_jax.data.segments import find_runs
from usfgw_jax.data.timed import read_timed

ORDERS = [list("abc"), list("bca"), list("acb"), list("cba")] * 6
FEATURES, TRUTH = videos_of(ORDERS, (10, 20))
DATASET = dataset_of(FEATURES, ORDERS)
OFFSETS = np.cumsum([0, *map(len, TRUTH)])


def segments(video):
    starts, ends = find_runs(TRUTH[video])
    return [(video, *segment) for segment in zip(TRUTH[video][starts], starts, ends, strict=True)]


@pytest.fixture
def times(tmp_path):
    """Read rows of `(video, action, start, end)` or `(video, action, frame)` from a table."""

    def read(rows, dataset=DATASET):
        lines = ["video,action," + ("frame" if len(rows[0]) == 3 else "start_frame,end_frame")]
        lines += [",".join([dataset.videos[i].name, *map(str, rest)]) for i, *rest in rows]
        (tmp_path / "times.csv").write_text("\n".join(lines))
        return read_timed(tmp_path / "times.csv", dataset)

    return read


def test_two_timed_videos_teach_the_rest(quick, times):
    assert np.mean(planned_labels(DATASET, quick) == np.concatenate(TRUTH)) < 0.7
    right = planned_labels(DATASET, quick, times(segments(0) + segments(1))) == np.concatenate(
        TRUTH
    )
    assert right[: OFFSETS[2]].all() and right.mean() > 0.95


def test_what_a_partly_timed_video_leaves_out_stays_unknown(quick, times):
    timed = times([segments(video)[1] for video in range(8)])
    right = planned_labels(DATASET, quick, timed) == np.concatenate(TRUTH)
    assert right[: OFFSETS[8]].mean() > 0.95 and right.mean() > 0.95


@pytest.mark.parametrize("videos", [4, 24])
def test_timestamps_teach_whole_segments(quick, times, videos):
    rng = np.random.default_rng(0)
    rows = [(v, a, rng.integers(*ends)) for i in range(videos) for v, a, *ends in segments(i)]
    assert np.mean(planned_labels(DATASET, quick, times(rows)) == np.concatenate(TRUTH)) > 0.95


@pytest.mark.parametrize("supervision", ["set", "transcript"])
def test_times_hold_against_the_features_and_the_set(quick, times, supervision):
    dataset = dataset_of(FEATURES, [*ORDERS[:2], list("ac"), *ORDERS[3:]])
    timed = times([*segments(0), *segments(1), (2, "b", 0, 5), (3, "a", 0, len(TRUTH[3]))])
    labels = planned_labels(dataset, replace(quick, supervision=supervision), timed)
    assert set(labels[OFFSETS[2] : OFFSETS[2] + 5]) == {"b"}
    assert set(labels[OFFSETS[3] : OFFSETS[4]]) == {"a"}
    assert np.mean(labels[OFFSETS[4] :] == np.concatenate(TRUTH[4:])) > 0.9


@pytest.mark.parametrize(
    ("rows", "order"),
    [
        ([("a", 0, 5)], "aba"),
        ([("background", 0, 5)], "aba"),
        ([("a", 2), ("b", 20)], "aba"),  # one segment has no stamp
        ([("b", 2), ("a", 12), ("b", 22)], "bab"),  # all have one, and they correct the order
        ([("c", 0, 5)], None),  # the transcript has missed an action
    ],
)
def test_times_leave_a_video_the_order_that_they_do_not_contradict(times, rows, order):
    dataset = dataset_of(FEATURES[:1], [list("aba")])
    [label] = Labels.of(dataset, "transcript", times([(0, *row) for row in rows], dataset)).videos
    found = None if label.order is None else "".join(dataset.vocabulary[i] for i in label.order)
    assert found == order


def test_a_partly_timed_video_needs_its_set(times):
    dataset = replace(DATASET, videos=[replace(DATASET.videos[0], actions=None, transcript=None)])
    assert len(Labels.of(dataset, "set", times(segments(0))).videos[0].actions) == 3
    with pytest.raises(uf.InputError, match="its set of actions is not known"):
        Labels.of(dataset, "set", times(segments(0)[:1]))


def test_the_command_takes_frame_labels_and_records_whose(run, generated, tmp_path, capsys):
    (tmp_path / "checked").mkdir()
    for name in "generated_000", "generated_001":  # the second is a test video
        shutil.copy(generated / "groundTruth" / f"{name}.txt", tmp_path / "checked")
    command = "train", generated, "--out", tmp_path / "run", *as_flags(QUICK)
    assert usfgw(*command, "--timed", tmp_path / "checked") == 0
    assert "24 videos, 1 of them timed" in capsys.readouterr().out
    about = json.loads((tmp_path / "run" / "run.json").read_text())["about"]
    assert about["timed"] == ["generated_000"]

    video, truth = uf.open_dataset(generated).videos[0], uf.read_truth(generated)["generated_000"]
    without, with_times = (
        np.mean(uf.load(each).align(video.features.read(), video.actions).labels == truth)
        for each in (run, tmp_path / "run")
    )
    assert with_times > without
    assert usfgw(*command, "--resume") == 2
    assert "the labels of generated_000 have changed" in capsys.readouterr().err


def test_times_need_a_path_and_a_warm_start(generated):
    with pytest.raises(uf.InputError, match="`timed` must be a path"):
        uf.train(generated, timed={"generated_000": []})
    with pytest.raises(uf.InputError, match="only the warm start"):
        uf.train(generated, "paper", timed=generated / "groundTruth")
