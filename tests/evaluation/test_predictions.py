import csv
from contextlib import suppress
from xml.etree import ElementTree

import numpy as np
import pytest

from tests.faults import Killed, fault, visible_files
from usfgw_jax import InputError
from usfgw_jax.data.segments import Segment
from usfgw_jax.evaluation.predictions.read import read_predictions
from usfgw_jax.evaluation.predictions.write import write_predictions

POUR = [Segment("SIL", 0, 1, 0.5), Segment("pour milk", 1, np.int32(3), np.float32(0.9))]
STIR = [Segment("stir", 0, 2)]


def write(folder, videos, **options):
    write_predictions(folder, videos, **{"fps": 2, "background": "SIL", "model": "A", **options})


def snapshot(folder):
    return visible_files(folder)


def table(folder):
    return list(csv.reader((folder / "segments.csv").read_text("utf-8").splitlines()))


def test_labels_and_table(tmp_path):
    write(tmp_path, {"take.1": POUR})
    assert (tmp_path / "take.1.txt").read_text() == "SIL\npour milk\npour milk\n"
    assert table(tmp_path) == [
        ["video", "action", "start_frame", "end_frame", "start_s", "end_s", "confidence"],
        ["take.1", "SIL", "0", "1", "0.0", "0.5", "0.5"],
        ["take.1", "pour milk", "1", "3", "0.5", "1.5", "0.9"],
    ]


def test_without_a_frame_rate_only_timed_formats_are_refused(tmp_path):
    with pytest.raises(InputError, match="`fps`"):
        write(tmp_path, {"v": STIR}, fps=None, formats=["vtt"])
    assert not snapshot(tmp_path)
    write(tmp_path, {"v": STIR}, fps=None)
    assert table(tmp_path)[1] == ["v", "stir", "0", "2", "", "", ""]


def test_names_stay_text_in_every_format(tmp_path):
    name = '=é <b> & "x", -->'
    segments = [Segment("SIL", 0, 7323), Segment(name, 7323, 7324)]
    write(tmp_path, {"-v": segments}, formats=["elan", "vtt"])

    assert table(tmp_path)[2][:2] == ["'-v", f"'{name}"]
    assert (tmp_path / "-v.vtt").read_text("utf-8") == (
        'WEBVTT\n\n01:01:01.500 --> 01:01:02.000\n=é &lt;b&gt; &amp; "x", --&gt;\n'
    )
    elan = ElementTree.parse(tmp_path / "-v.eaf")
    assert [value.text for value in elan.iter("ANNOTATION_VALUE")] == [name]
    assert [slot.get("TIME_VALUE") for slot in elan.iter("TIME_SLOT")] == ["3661500", "3662000"]


@pytest.mark.parametrize(
    ("videos", "message"),
    [
        ({"../outside": STIR}, "plain file name"),
        ({"/outside": STIR}, "plain file name"),
        ({"v": [Segment("two\nlines", 0, 1)]}, "not one line"),
        ({"v": [Segment("a", 0, 1), Segment("b", 2, 3)]}, "gap or overlap at frame 1"),
    ],
)
def test_what_cannot_be_written_safely_is_refused(tmp_path, videos, message):
    with pytest.raises(InputError, match=message):
        write(tmp_path / "out", {"fine": STIR, **videos})
    assert not snapshot(tmp_path)


def test_one_models_predictions_add_up(tmp_path):
    write(tmp_path, {"first": POUR})
    write(tmp_path, {"second": STIR})
    assert [(row[0], row[-1]) for row in table(tmp_path)[1:]] == [
        ("first", "0.5"),
        ("first", "0.9"),
        ("second", ""),
    ]


@pytest.mark.parametrize("other", [{"model": "B"}, {"model": None}, {"fps": 4}])
def test_another_model_replaces_everything_or_nothing(tmp_path, other):
    write(tmp_path, {"first": POUR, "second": POUR}, formats=["vtt"])
    before = snapshot(tmp_path)
    with pytest.raises(InputError, match=r"another model.*second"):
        write(tmp_path, {"first": STIR}, **other)
    assert snapshot(tmp_path) == before

    write(tmp_path, {"first": STIR, "second": STIR}, **other)
    assert not any(b"pour" in content for content in snapshot(tmp_path).values())
    assert "stir" in (tmp_path / "first.vtt").read_text()


@pytest.mark.parametrize("name", ["segments.csv", "v.txt", "v.eaf", "predictions.json"])
@pytest.mark.parametrize("aligned_before", [False, True])
def test_the_users_files_and_corrections_are_kept(tmp_path, name, aligned_before):
    if aligned_before:
        write(tmp_path, {"v": POUR}, formats=["elan"])
    (tmp_path / name).write_text("a week of work")
    before = snapshot(tmp_path)
    with pytest.raises(InputError, match=name):
        write(tmp_path, {"v": STIR}, formats=["elan"])
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("out", [".", "groundTruth", "videos", "annotations"])
@pytest.mark.parametrize("mark", ["groundTruth/old.txt", "actions.csv", "dataset.toml"])
def test_predictions_never_become_a_datasets_truth(tmp_path, out, mark):
    (tmp_path / mark).parent.mkdir(exist_ok=True)
    (tmp_path / mark).touch()
    with pytest.raises(InputError, match="dataset's folder"):
        write(tmp_path / out, {"new": STIR})


@pytest.mark.parametrize("kind", ["kill", "fail"])
def test_a_stopped_write_leaves_the_old_folder_or_the_new(tmp_path, kind):
    def rewritten(name, at=0, kind=None):
        write(tmp_path / name, {"old": POUR})
        with suppress(Killed, OSError), fault(tmp_path / name, at, kind) as watcher:
            write(tmp_path / name, {"new": STIR, "old": STIR})
        read_predictions(tmp_path / name)
        return visible_files(tmp_path / name), watcher.changes

    write(tmp_path / "before", {"old": POUR})
    old, (new, changes) = visible_files(tmp_path / "before"), rewritten("after")
    states = [rewritten(str(at), at, kind)[0] for at in range(1, changes + 1)]
    assert all(state in (old, new) for state in states)
    assert old in states and new in states


def test_one_format_needs_no_list(tmp_path):
    write(tmp_path, {"v": STIR}, formats="vtt")
    assert "stir" in (tmp_path / "v.vtt").read_text()


def test_no_folder_below_a_datasets_features_is_written(tmp_path):
    write(tmp_path / "videos" / "labels", {"v": STIR})  # no dataset yet
    (tmp_path / "actions.csv").touch()
    with pytest.raises(InputError, match="a dataset's folder"):
        write(tmp_path / "features" / "labels", {"v": STIR})


@pytest.mark.parametrize(
    ("videos", "message"),
    [
        (STIR, "as a dictionary"),
        ({1: STIR}, "plain file name"),
        ({"v": ["stir", "stir"]}, "a list of segments"),
        ({"v": []}, "a list of segments"),
    ],
)
def test_what_is_not_segments_by_video_is_refused(tmp_path, videos, message):
    with pytest.raises(InputError, match=message):
        write(tmp_path, videos)


def test_a_numpy_frame_rate_is_saved(tmp_path):
    segments = {"clip": [Segment("cut", 0, 5, None)]}
    write_predictions(tmp_path, segments, fps=np.float32(5), background="idle")
    assert read_predictions(tmp_path).fps == 5
