"""Scores and reports are of the right recordings, at the right rate, under the right name."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import usfgw_jax as uf
from tests.data.folders import write
from usfgw_jax.data.dataset import Video
from usfgw_jax.data.origin import Origin
from usfgw_jax.data.segments import Segment
from usfgw_jax.evaluation.summary import describe_coverage, scores_as_dict

SEGMENTS = [Segment("SIL", 0, 16, 0.5), Segment("cut", 16, 24, 0.9)]  # 8 to 12 s, at 2 a second
LABELS = ["SIL"] * 16 + ["cut"] * 8
STORED = Path(__file__).parent / "stored_predictions"


def frames(seed):
    return np.random.default_rng(seed).normal(size=(24, 3))


@pytest.fixture
def dataset(tmp_path):
    files = {f"features/{name}.npy": frames(seed) for seed, name in enumerate("abcd")}
    files |= {f"groundTruth/{name}.txt": LABELS for name in "abcd"}
    for split, (train, test) in enumerate([("ab", "cd"), ("cd", "ab"), ("ad", "bc")], start=1):
        files |= {f"split{split}.train": list(train), f"split{split}.test": list(test)}
    files["dataset.toml"] = 'fps = 2\norientation = "frames-first"'
    return write(tmp_path / "dataset", files)


def predict(dataset, out, **options):
    """As a run that was trained on a and b, with the times of a, would."""
    videos = uf.open_dataset(dataset, require_actions=False).videos
    training = uf.Dataset.from_arrays([frames(0), frames(1)], names=["a", "b"]).videos
    sources = dict(zip("abcd", Origin.of(training).check(videos)[1], strict=True))
    about = {"timed": ["a"], "validation": {"learned": False}, "vocabulary": ["SIL", "cut", "stir"]}
    facts = {"fps": None, "background": "SIL", "model": "A", "sources": sources, "about": about}
    uf.write_predictions(out, dict.fromkeys("abcd", SEGMENTS), **facts, **options)
    return out


@pytest.fixture
def pred(dataset, tmp_path):
    return predict(dataset, tmp_path / "pred")


def edit(path, *replacements):
    text = path.read_text("utf-8")
    for old, new in replacements:
        assert old in text
        text = text.replace(old, new)
    path.write_text(text, "utf-8")


def test_a_training_video_never_counts_as_a_test_video(pred, dataset):
    assert list(uf.compare(pred, dataset).truth) == ["c", "d"]
    with pytest.raises(uf.InputError, match=r"learnt from 1 of the test videos of split 3 \('b'\)"):
        uf.compare(pred, dataset, split=3)
    rest = uf.compare(pred, dataset, split=3, complete=False)
    assert (list(rest.truth), rest.left_out) == (["c"], ["b"])
    assert uf.compare(pred, dataset, split=2, complete=False).part == "train"
    with pytest.raises(uf.InputError, match="learnt from 2"):
        uf.compare(pred, dataset, split=2, part="test", complete=False)


def test_training_videos_are_scored_and_called_so(pred, dataset):
    comparison = uf.compare(pred, dataset, part="train")
    assert describe_coverage(comparison).endswith("all of them, and was given the times of 1.")
    assert comparison.validation == {"learned": False}
    assert list(comparison.vocabulary) == ["SIL", "cut", "stir"]
    for path in list(dataset.glob("split*")):
        path.unlink()
    scores = scores_as_dict(uf.compare(pred, dataset))
    assert scores.items() >= {"videos": 4, "training_videos": 2, "timed_videos": 1}.items()


def test_replaced_features_are_not_scored_until_they_are_aligned_again(pred, dataset):
    np.save(dataset / "features" / "c.npy", frames(9))
    with pytest.raises(uf.InputError, match=r"c\.npy: this is not the recording"):
        uf.compare(pred, dataset)
    assert uf.compare(predict(dataset, pred), dataset).scores.mof == 1


def test_a_table_is_recognised_with_its_columns_reordered_and_its_gaps_filled(tmp_path):
    def table(name, order, seed):
        rows = np.column_stack([np.arange(24) / 2, frames(seed)[:, order]])
        path = write(tmp_path, {f"{name}/groundTruth/v.txt": LABELS}) / name / "features" / "v.csv"
        path.parent.mkdir(exist_ok=True)
        header = ",".join(["time_s", *np.array(list("xyz"))[order]])
        np.savetxt(path, np.delete(rows, 5, axis=0), delimiter=",", header=header, comments="")
        return [Video("v", uf.open_features(path))]

    [source] = Origin.of(table("old", [0, 1, 2], 0)).check(table("new", [2, 0, 1], 1))[1]
    facts = {"fps": None, "background": "SIL", "sources": {"v": source}}
    uf.write_predictions(tmp_path / "pred", {"v": SEGMENTS}, **facts)
    assert uf.compare(tmp_path / "pred", tmp_path / "new").fps == 2
    table("new", [2, 0, 1], 2)
    with pytest.raises(uf.InputError, match="not the recording"):
        uf.compare(tmp_path / "pred", tmp_path / "new")


def test_a_namesake_does_not_replace_a_recordings_labels(pred, dataset, tmp_path):
    other = shutil.copytree(dataset, tmp_path / "tuesday")
    predict(other, predict(dataset, tmp_path / "copies"))
    np.save(other / "features" / "c.npy", frames(9))
    with pytest.raises(uf.InputError, match="another recording called 'c'"):
        predict(other, pred)
    predict(other, pred, overwrite=True)


def test_a_contradicting_rate_is_refused(pred, dataset):
    assert uf.compare(pred, dataset, fps=2).fps == 2
    with pytest.raises(uf.InputError, match="made at 2 frames a second, not 5"):
        uf.compare(pred, dataset, fps=5)


@pytest.mark.parametrize(
    "truth",
    [
        {"segments.csv": "video,action,start_s,end_s\nv,cut,8,12\n"},
        {"segments.csv": "video,action,start_frame,end_frame\nv,cut,40,60\n"},
        {"groundTruth/v.txt": ["SIL"] * 40 + ["cut"] * 20},
    ],
)
def test_truth_at_another_rate_is_brought_to_the_predictions(tmp_path, truth):
    dataset = write(tmp_path / "dataset", {"dataset.toml": "fps = 5", **truth})
    uf.write_predictions(tmp_path / "pred", {"v": SEGMENTS}, fps=2, background="SIL")
    comparison = uf.compare(tmp_path / "pred", dataset)
    assert (comparison.fps, comparison.scores.correct_frames) == (2, 24)


def test_the_rate_that_align_was_told_needs_no_repeating(pred, dataset):
    edit(dataset / "dataset.toml", ("fps = 2", "fps = 30"))
    comparison = uf.compare(pred, dataset)
    assert (comparison.fps, comparison.scores.correct_frames) == (2, 48)


MOVED = ("c,SIL,0,16,0.0,8.0", "c,SIL,0,10,0.0,5.0"), ("c,cut,16,24,8.0", "c,cut,10,24,5.0")


def test_an_edited_table_is_honoured(pred, dataset):
    edit(pred / "segments.csv", *MOVED)
    comparison = uf.compare(pred, dataset)
    assert comparison.predictions["c"].tolist() == ["SIL"] * 10 + ["cut"] * 14
    assert list(comparison.confidences) == ["a", "b", "d"]
    as_truth = uf.compare(pred, dataset, source=pred / "segments.csv")
    assert as_truth.scores.correct_frames == 48 - 6


def test_edits_that_disagree_are_named(pred, dataset):
    edit(pred / "segments.csv", *MOVED)
    write(pred, {"c.txt": ["cut"] * 24})
    with pytest.raises(uf.InputError, match=r"and c\.txt were both edited"):
        uf.compare(pred, dataset)


def test_totals_count_bouts_frames_and_seconds(tmp_path):
    edges = [("=a", 0, 2), ("=a", 2, 3), ("SIL", 3, 4), ("=a", 4, 8)]
    segments = {"v": [Segment(*edge) for edge in edges]}
    uf.write_predictions(tmp_path, segments, fps=4, background="SIL")
    assert (tmp_path / "totals.csv").read_text("utf-8-sig").splitlines() == [
        "video,action,bouts,frames,seconds",
        "v,'=a,2,7,1.75",
        "v,SIL,1,1,0.25",
    ]


def test_a_video_may_be_called_mapping(tmp_path):
    for name in "mapping", "actions", "v":
        uf.write_predictions(
            tmp_path / "pred", {name: SEGMENTS}, fps=2, background="SIL", model="A"
        )
    found = uf.compare(tmp_path / "pred", write(tmp_path, {"v.npy": frames(0)}), complete=False)
    assert list(found.predictions) == ["actions", "mapping", "v"]


def test_stored_predictions_open_and_add_up(tmp_path):
    """Never remake these: version 0.1.0 wrote them."""
    pred = shutil.copytree(STORED, tmp_path / "pred")
    uf.write_predictions(pred, {"new": SEGMENTS}, fps=2, background="SIL", model="A")
    truth = write(tmp_path / "truth", {"groundTruth/old.txt": ["SIL", "SIL", "pour milk"]})
    comparison = uf.compare(pred, truth)
    assert (comparison.fps, comparison.scores.correct_frames) == (2, 2)
    assert comparison.confidences["old"].tolist() == [0.5, 0.9, 0.9]
    assert "old,pour milk,1,2,1.0" in (pred / "totals.csv").read_text("utf-8")


@pytest.mark.parametrize(
    "wrong",
    [
        {"predictions": {"c": LABELS}},
        {"dataset": None},
        {"split": "1"},
        {"part": "validation"},
        {"fps": "2"},
        {"source": {"c": LABELS}},
        {"tier": 1},
        {"truth": "groundTruth"},
    ],
)
def test_a_wrong_argument_is_named(pred, dataset, wrong):
    with pytest.raises(uf.InputError, match=next(iter(wrong))):
        uf.compare(**{"predictions": pred, "dataset": dataset, **wrong})
