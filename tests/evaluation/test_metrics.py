import itertools
import json
from functools import partial

import numpy as np
import pytest

import usfgw_jax as uf
from usfgw_jax.alignment.pipeline.steps import Sampling
from usfgw_jax.data.segments import Segment


def test_worked_example():
    truth = {"v": [0, 0, 1, 1, 1, 1, 0, 0, 2, 2]}
    prediction = {"v": [0, 1, 1, 0, 1, 1, 1, 0, 2, 2]}
    assert uf.score(prediction, truth, background=0).as_dict() == pytest.approx(
        {
            "mof": 0.7,
            "mof_bg": 0.8333,
            "iou": 0.6333,
            "iod": 0.7556,
            "segment_iou": 0.7,
            "segment_iod": 0.8333,
            "edit": 0.6667,
            "f1@10": 0.8,
            "f1@25": 0.8,
            "f1@50": 0.4,
            "videos": 1,
            "frames": 10,
            "correct_frames": 7,
        },
        abs=1e-4,
    )


def segments_of(labels):
    """(action, set of frames) for each run that is not background."""
    runs = itertools.groupby(range(len(labels)), key=labels.__getitem__)
    return [(action, set(frames)) for action, frames in runs if action != "SIL"]


def levenshtein(first, second):
    row = list(range(len(second) + 1))
    for i, a in enumerate(first, start=1):
        above, row = row, [i]
        for j, b in enumerate(second):
            row.append(min(above[j] + (a != b), above[j + 1] + 1, row[j] + 1))
    return row[-1]


def scores_by_definition(pairs):
    """Every metric spelled out on sets of frames, with no thought for speed."""
    frames = [(p, t) for predicted, true in pairs for p, t in zip(predicted, true, strict=True)]
    expected = {
        "mof": np.mean([p == t for p, t in frames]),
        "mof_bg": np.mean([p == t for p, t in frames if t != "SIL"]),
    }
    overlaps = {
        "iou": lambda p, t: len(p & t) / len(p | t),
        "iod": lambda p, t: len(p & t) / max(len(p), 1),
    }
    runs = [(segments_of(predicted), segments_of(true)) for predicted, true in pairs]

    def where(labels, action):
        return {frame for frame, label in enumerate(labels) if label == action}

    for name, overlap in overlaps.items():
        expected[name] = np.mean(
            [np.mean([overlap(where(p, a), where(t, a)) for a in set(t)]) for p, t in pairs]
        )
        best = [
            [max([overlap(p, t) for a, p in predicted if a == b], default=0) for b, t in true]
            for predicted, true in runs
        ]
        expected[f"segment_{name}"] = np.mean([np.mean(video) for video in best if video])
    expected["edit"] = np.mean(
        [
            1 - levenshtein([a for a, _ in p], [a for a, _ in t]) / max(len(p), len(t), 1)
            for p, t in runs
        ]
    )
    for k in (10, 25, 50):
        hits = 0
        for predicted, true in runs:
            used = set()
            for action, p in predicted:
                ious = [overlaps["iou"](p, t) * (action == other) for other, t in true]
                if ious and max(ious) >= k / 100:
                    used.add(np.argmax(ious))
            hits += len(used)
        expected[f"f1@{k}"] = 2 * hits / sum(len(p) + len(t) for p, t in runs)
    return expected


@pytest.mark.parametrize("seed", range(20))
def test_agrees_with_the_definitions_on_random_labels(seed):
    rng = np.random.default_rng(seed)

    def labels(length):
        names = rng.choice(["SIL", "a", "b", "c"][: rng.integers(2, 5)], length)
        return np.repeat(names, rng.integers(1, rng.integers(2, 9), length))[:length].tolist()

    pairs = [(labels(length), labels(length)) for length in [60, *rng.integers(1, 40, 5)]]
    predictions, truth = (
        dict(zip("uvwxyz", side, strict=True)) for side in zip(*pairs, strict=True)
    )
    expected = scores_by_definition(pairs)
    scores = uf.score(predictions, truth, "SIL").as_dict()
    assert {name: scores[name] for name in expected} == pytest.approx(expected)


def test_a_prediction_that_changes_at_every_frame():
    """200,000 by 50,000 segments: a table of their pairs would not fit in memory."""
    frames = np.arange(200_000)
    scores = uf.score({"v": 1 + frames % 2}, {"v": 1 + frames // 4 % 2}, background=0)
    assert (scores.mof, scores.segment_iou, scores.edit) == (0.5, 0.25, 0.25)
    assert (scores.f1_25, scores.f1_50) == (0.4, 0)


def test_scores_of_nothing_but_background_are_valid_json():
    scores = uf.score({"v": ["SIL"]}, {"v": ["SIL"]}, "SIL").as_dict()
    assert (scores["mof"], scores["edit"], scores["mof_bg"], scores["f1@10"]) == (1, 1, None, None)
    json.dumps(scores, allow_nan=False)


@pytest.mark.parametrize(
    ("predictions", "truth", "message"),
    [
        ({"u": ["a"]}, {"u": ["a"], "v": ["a"]}, "v: it has truth but no prediction"),
        ({"v": ["a"]}, {"v": ["a", "a"]}, "v: 1 predicted frames, 2 true"),
        ({}, {}, "no video"),
    ],
)
def test_unpaired_labels_are_refused(predictions, truth, message):
    with pytest.raises(uf.InputError, match=message):
        uf.score(predictions, truth, "SIL")


def test_alignments_stand_for_their_labels():
    segments = Segment("-", 0, 1), Segment("cut", 1, 4)
    aligned = {"v": uf.Alignment(("-", "cut"), segments, True, np.ones((4, 2)), Sampling(4, 1))}
    assert uf.score(aligned, {"v": ["-", "-", "cut", "cut"]}, "-").mof == 0.75
    assert uf.plot_timelines(aligned).axes[0].get_xlim() == (0, 4)


@pytest.mark.parametrize("use", [partial(uf.score, background="-"), uf.plot_timelines])
@pytest.mark.parametrize(
    ("predictions", "truth", "message"),
    [
        (np.array(["a", "b"]), {"v": ["a", "b"]}, "give the predictions as a dictionary"),
        ({"v": ["a", "b"]}, np.array(["a", "b"]), "give the truth as a dictionary"),
        ({"v": "ab"}, {"v": ["a", "b"]}, "one label for each frame"),
        ({"v": np.eye(2)}, {"v": [0, 1]}, "one label for each frame"),
        ({"v": [Segment("a", 0, 1)]}, {"v": ["a"]}, "one label for each frame"),
        ({"v": [1, 1]}, {"v": ["a", "a"]}, "mix names, such as 'a', with numbers, such as 1"),
        ({"v": [1, 1]}, {"v": np.array([1, np.nan])}, "NaN"),
    ],
)
def test_what_is_not_frame_labels_is_refused(use, predictions, truth, message):
    with pytest.raises(uf.InputError, match=message):
        use(predictions, truth)
