import lzma
import tarfile
from datetime import time, timedelta

import numpy as np
import pytest

from tests.data import folders
from tests.data.folders import LABELS, nn_viterbi, own, runs, save_workbook, write
from usfgw_jax.data.annotations.elan import read_elan
from usfgw_jax.data.folder.open import open_dataset
from usfgw_jax.data.lengths import common_length
from usfgw_jax.data.segments import Segment
from usfgw_jax.data.timed import read_timed
from usfgw_jax.data.truth import NoTruthError, read_truth
from usfgw_jax.errors import InputError

# Video b has 50 frames: 25 seconds at 2 frames a second.
B_RUNS = [("background", 3), ("cut", 6), ("background", 41)]
SECONDS = "video,action,start_s,end_s\n"
FRAMES = "video,action,start_frame,end_frame\n"
BOTH = FRAMES[:-1] + ",start_s,end_s\n"
BORIS = "Observation id,Media file,Total length,Subject,Behavior,Behavior type,Start (s),Stop (s)\n"
BORIS_8 = "Observation id,Source,Time offset (s),Media duration (s),Behavior,Behavioral category,"
AGGREGATED = BORIS_8 + "Behavior type,Start (s),Stop (s)\n"
TABULAR = BORIS_8 + "Behavior type,Time\n"
TABULAR_7 = (
    "Observation id,o,,,\nPlayer #1,b.mp4,,,\nTime offset (s),-2.0,,,\n"
    "Time,Media file path,Total length,Behavior,Status\n"
)
CAMERAS = "o,player #1:/x/b.mp4|player #2:side.mp4,5.000,25.000|25.000,"
MEDIA = (
    '<HEADER><MEDIA_DESCRIPTOR MEDIA_URL="file:///x/side.mp4" TIME_ORIGIN="9000"/>'
    '<MEDIA_DESCRIPTOR MEDIA_URL="file:///x/b.mp4" TIME_ORIGIN="1000"/></HEADER><TIME_ORDER>'
)


def elan(times, **tiers):
    """Slots are numbered from 0. An annotation is (id, value, slot, slot) or (id, value, links)."""
    slots = "".join(
        f'<TIME_SLOT TIME_SLOT_ID="{at}" ' + ("/>" if time is None else f'TIME_VALUE="{time}"/>')
        for at, time in enumerate(times)
    )

    def annotation(key, value, *where):
        tag, links = "REF_ANNOTATION", where[0]
        if len(where) == 2:
            tag = "ALIGNABLE_ANNOTATION"
            links = 'TIME_SLOT_REF1="{}" TIME_SLOT_REF2="{}"'.format(*where)
        value = f"<ANNOTATION_VALUE>{value}</ANNOTATION_VALUE>"
        return f'<ANNOTATION><{tag} ANNOTATION_ID="{key}" {links}>{value}</{tag}></ANNOTATION>'

    body = "".join(
        f'<TIER TIER_ID="{name}">{"".join(annotation(*item) for item in items)}</TIER>'
        for name, items in tiers.items()
    )
    return f"<ANNOTATION_DOCUMENT><TIME_ORDER>{slots}</TIME_ORDER>{body}</ANNOTATION_DOCUMENT>"


@pytest.mark.parametrize("layout", [nn_viterbi, folders.ms_tcn, folders.asot])
def test_frame_labels(tmp_path, layout):
    for path in layout(tmp_path), tmp_path / "groundTruth":
        truth = read_truth(path)
        assert {name: list(labels) for name, labels in truth.items()} == LABELS
        assert truth.background == "SIL"


def test_one_part_without_features(tmp_path):
    files = {"split1.test": "b\nunlabelled", "groundTruth/b.txt": "\ufeffcut \r\n\r\ncut\r\nSIL"}
    truth = read_truth(write(tmp_path, folders.frame_labels() | files), part="test")
    assert {name: list(labels) for name, labels in truth.items()} == {"b": ["cut", "cut", "SIL"]}


def test_truth_calls_the_background_what_the_dataset_does(tmp_path):
    truth = read_truth(write(own(tmp_path), folders.frame_labels()))
    assert truth.background == open_dataset(tmp_path).background == "background"
    assert runs(truth["b"]) == [("cut", 30), ("background", 20)]


def test_truth_outside_the_mapping_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"video 'b': action 'cutt' is not in the vocabulary"):
        read_truth(write(nn_viterbi(tmp_path), {"groundTruth/b.txt": "cutt"}))


def test_a_dataset_may_have_no_truth(tmp_path):
    with pytest.raises(NoTruthError):
        read_truth(write(own(tmp_path), {"notes.txt": "cut"}))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("segments.csv", SECONDS + "b.mp4,cut,1.4,4.6"),
        ("segments.csv", FRAMES + "b,cut,3.0,9e+00"),
        ("Segments.CSV", "Coded in May\nVideo;Label;Start (s);End (s)\nb;cut;1,5;4,5\n"),
        ("segments.tsv", "video\taction\tstart\tend\nb\tcut\t0:01.5\t0:00:04.5"),
        ("segments.csv", FRAMES[:-1] + ",start_s,end_s\nb,cut,45,135,1.5,4.5"),
        ("annotations/b.eaf", elan([1500, 4500], notes=[], actions=[("a", "cut", 0, 1)])),
        ("export.csv", BORIS + "o,/x/b.mp4,25,,cut,STATE,1.5,4.5\no,b.mp4,25,,peck,POINT,9,9"),
        ("export.csv", AGGREGATED + CAMERAS + "cut,,STATE,6.5,9.5"),
        ("export.csv", TABULAR + f"{CAMERAS}cut,,START,6.5\n{CAMERAS}cut,,STOP,9.5"),
        ("export.csv", TABULAR_7 + "-0.5,b.mp4,25,cut,START\n2.5,b.mp4,25,cut,STOP"),
        ("coded.eaf", elan([500, 3500], t=[("a", "cut", 0, 1)]).replace("<TIME_ORDER>", MEDIA)),
        ("export.csv", BORIS + "b,camera.mp4,25,,cut,STATE,1.5,4.5"),
    ],
)
def test_annotations_give_truth_times_and_sets(tmp_path, name, content):
    truth = read_truth(write(own(tmp_path), {name: content}), fps=2)
    assert {video: runs(labels) for video, labels in truth.items()} == {"b": B_RUNS}
    assert read_timed(tmp_path / name, open_dataset(tmp_path, fps=2)) == {
        "b": (Segment("cut", 3, 9),)
    }
    (tmp_path / "actions.csv").unlink()
    [video] = open_dataset(write(tmp_path, {"test.txt": "b"}), part="test", fps=2).videos
    assert (video.actions, video.transcript) == (("cut",), None)


def test_an_annotation_file_alone(tmp_path):
    path = write(tmp_path, {"coded.csv": FRAMES + "b,cut,3,9"}) / "coded.csv"
    assert runs(read_truth(path)["b"]) == B_RUNS[:2]
    assert runs(read_truth(path, lengths={"b": 50})["b"]) == B_RUNS


def test_an_idle_video_needs_no_segment(tmp_path):
    own(tmp_path, "video,actions\n-a.1,cut\nb,cut\nc,")
    truth = read_truth(write(tmp_path, {"segments.csv": FRAMES + "b,cut,3,9"}))
    assert list(truth) == ["b", "c"]
    assert runs(truth["c"]) == [("background", 60)]


@pytest.mark.parametrize(
    ("table", "fps", "message"),
    [
        (SECONDS + "b,cut,1,2", None, "line 2: times in seconds need the frame rate"),
        (SECONDS + "b,cut,5,2", 2, "line 2: cannot run from 5 to 2"),
        (SECONDS + "b,cut,1,soon", 2, "line 2: 'soon' is not a time"),
        (SECONDS + "b,cut,1,5,4,5", 2, "line 2: '4' stands under no heading"),
        (SECONDS + "b,cut,1,1e12", 2, "line 2: ends past the limit"),
        (SECONDS + "b,cut,1,24", 30, "720 in its annotations but 50 in its recording"),
        (SECONDS + "b,cut,1,9\nb,pour,5,12", 2, "line 3: 'pour' overlaps 'cut'"),
        (SECONDS + "b,Cut,1,2", 2, "'Cut' and 'cut' differ only in letter case"),
        (SECONDS + "b,cut,1,2\nbb,cut,3,4", 2, "line 3: video 'bb' is not in the dataset"),
        (SECONDS + "b,,1,2", 2, "line 2: a segment needs a video and an action"),
        (FRAMES + "b,cut,0,1.000", 2, "'1.000' is not a frame number"),
        (FRAMES + "b,cut,0,9\nb,pour,10,19\nb,cut,20,29", 2, "seems to be a segment's last frame"),
        (SECONDS + 'b,cut,1,"1,234"', 2, "'1,234' may mark decimals or thousands"),
        (SECONDS + "mon/b,cut,1,2\ntue/b,cut,3,4", 2, "would both be video 'b'"),
        (BOTH + "b,cut,0,9,0,5\nb,pour,9,20,5,10\nb,cut,20,30,10,15", 2, "frame 9 contradicts 5 s"),
        (BOTH + "b,cut,4,12,2,9", None, "contradicts"),
        ("video,action,time_s\nb,cut,3", 2, "line 2: a timestamp, where a start and an end"),
        (TABULAR + CAMERAS + "cut,,START,6.5", 2, "line 2: 'cut' starts, but never stops"),
        (TABULAR + "o,player #1:x.mp4|player #2:b.mp4,0,9|9,cut,,POINT,1", 2, "not in the first"),
        (TABULAR + "o,player #1:b.mp4,,25,cut,,POINT,1", 2, "line 2: '' is not a time"),
        (TABULAR + CAMERAS + "cut,,STOP,6.5", 2, "line 2: 'cut' stops, but never started"),
        ("video,action,start,end\nb,cut,3,9", 2, "no times with a unit"),
    ],
)
def test_segments_in_doubt_are_refused(tmp_path, table, fps, message):
    with pytest.raises(InputError, match=message):
        read_truth(write(own(tmp_path), {"segments.csv": table}), fps=fps)


def test_elan_tiers_inherit_and_share_out_time(tmp_path):
    document = elan(
        [1000, None, 5000],
        parts=[
            ("r2", "b", 'ANNOTATION_REF="w2" PREVIOUS_ANNOTATION="r1"'),
            ("r1", "a", 'ANNOTATION_REF="w2"'),
        ],
        words=[("w1", "x", 0, 1), ("w2", "y", 1, 2)],
    )
    path = write(tmp_path, {"v.eaf": document}) / "v.eaf"
    assert runs(read_truth(path, fps=1, tier="words")["v"]) == [
        ("background", 1),
        ("x", 2),
        ("y", 2),
    ]
    assert list(read_truth(path, fps=1, tier="parts")["v"][3:]) == ["a", "b"]
    with pytest.raises(InputError, match="`tier`: 'parts', 'words'"):
        read_truth(path, fps=1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("<ANNOTATION_DOCUMENT>", "not readable as ELAN's XML"),
        ("<html/>", "not an ELAN file"),
        (elan([0, None], words=[("w", "x", 0, 1)]), "annotation w: has no time"),
    ],
)
def test_broken_elan_files(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read_truth(write(tmp_path, {"v.eaf": content}) / "v.eaf", fps=1)


def test_a_boris_observation_is_cut_at_the_ends_of_its_media_files(tmp_path):
    events = BORIS + "o,b.mp4,55,hen,cut,STATE,20,27\no,c.mp4,55,cock,stir,STATE,26,30\n"
    write(own(tmp_path), {"events.csv": events})
    with pytest.raises(InputError, match="`subject` among 'cock', 'hen'"):
        read_truth(tmp_path, fps=2)
    truth = read_truth(tmp_path, fps=2, subject="hen")
    assert runs(truth["b"]) == [("background", 40), ("cut", 10)]
    assert runs(truth["c"]) == [("cut", 4), ("background", 56)]


def test_a_boris_media_file_without_events_cannot_shift_the_rest(tmp_path):
    write(own(tmp_path), {"events.csv": BORIS + "o,c.mp4,55,hen,stir,STATE,26,29"})
    with pytest.raises(InputError, match="cannot place observation 'o'"):
        read_truth(tmp_path, fps=2)


def test_boris_8_lists_media_files_in_which_nothing_happens(tmp_path):
    events = AGGREGATED + "o,player #1:b.mp4;c.mp4,0,25.000;30.000,stir,,STATE,26,29"
    truth = read_truth(write(own(tmp_path), {"events.csv": events}), fps=2)
    assert runs(truth["b"]) == [("background", 50)]
    assert runs(truth["c"]) == [("background", 2), ("stir", 6), ("background", 52)]


def test_a_boris_category_is_picked_like_a_tier(tmp_path):
    events = AGGREGATED + f"{CAMERAS}cut,Hands,STATE,6.5,9.5\n{CAMERAS}look,Gaze,STATE,5,20"
    with pytest.raises(InputError, match="`tier` picks one category"):
        read_truth(write(own(tmp_path), {"events.csv": events}), fps=2)
    with pytest.raises(InputError, match="`tier` among 'Gaze', 'Hands'"):
        read_truth(tmp_path, fps=2, tier="Feet")
    write(tmp_path, {"dataset.toml": "fps = 2\ntier = 'Hands'"})
    assert runs(read_truth(tmp_path)["b"]) == B_RUNS


def test_time_cells_of_a_workbook(tmp_path):
    header, path = SECONDS.strip().split(","), own(tmp_path) / "segments.xlsx"
    times = time(second=1, microsecond=500_000), timedelta(seconds=4.5)
    save_workbook(path, coded=[header, ["b", "cut", *times]])
    assert runs(read_truth(tmp_path, fps=2)["b"]) == B_RUNS
    save_workbook(path, coded=[header, ["b", "cut", time(minute=5), time(minute=20)]])
    with pytest.raises(InputError, match="perhaps typed as 00:05 in minutes and seconds"):
        read_truth(tmp_path, fps=0.01)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("study.boris", "{}", "a BORIS project"),
        ("b.TextGrid", "xmin = 0", "a Praat TextGrid"),
        ("annotations/b.txt", "1.0\t3.0\tstir\n4.0\t6.0\tpour", "as Audacity's labels do"),
        ("annotations/b.txt", "1-30 SIL\n31-50 cut", "its lines hold times"),
    ],
)
def test_formats_that_are_not_read_are_named(tmp_path, name, content, message):
    for path in write(own(tmp_path), {name: content}), tmp_path / name:
        with pytest.raises(InputError, match=message):
            read_truth(path, fps=2)


def test_a_video_named_mapping_is_no_vocabulary(tmp_path):
    truth = read_truth(write(tmp_path, {"mapping.txt": LABELS["b"]}))
    assert list(truth["mapping"]) == LABELS["b"]


def test_timed_frame_labels_keep_their_background_and_leave_other_parts_out(tmp_path):
    write(own(tmp_path), folders.frame_labels() | {"train.txt": "b"})
    timed = read_timed(tmp_path / "groundTruth", open_dataset(tmp_path, part="train"))
    assert timed == {"b": (Segment("cut", 0, 30), Segment("background", 30, 50))}
    assert not timed.stamps


@pytest.mark.parametrize("table", ["frame\nb,pour,9\nb,cut,3", "time_s\nb,cut,1.9\nb,pour,4.5"])
def test_timestamps(tmp_path, table):
    write(own(tmp_path), {"stamps.csv": "video,action," + table})
    timed = read_timed(tmp_path / "stamps.csv", open_dataset(tmp_path, fps=2))
    assert (timed, timed.stamps) == ({"b": (Segment("cut", 3, 4), Segment("pour", 9, 10))}, True)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("bb,cut,3", "line 2: video 'bb' is not in the dataset"),
        ("b,cutt,3", "action 'cutt' is not in the vocabulary"),
        ("b,cut,51", "line 2: past the 50 frames of 'b'"),
        ("c,cut,3", "times for none of the videos"),
    ],
)
def test_times_that_do_not_fit_the_dataset(tmp_path, rows, message):
    write(own(tmp_path), {"stamps.csv": "video,action,frame\n" + rows, "train.txt": "b"})
    with pytest.raises(InputError, match=message):
        read_timed(tmp_path / "stamps.csv", open_dataset(tmp_path, part="train"))


def test_small_differences_in_length_are_trimmed():
    assert common_length("v", features=93, truth=100) == 93
    assert common_length("v", features=9000, truth=8920) == 8920
    for features, truth in (100, 89), (9000, 8900), (6, 12):
        with pytest.raises(InputError, match=f"{features:,} in its features but {truth:,}"):
            common_length("v", features=features, truth=truth)


def test_real_breakfast_labels(real_data, tmp_path):
    with tarfile.open(real_data / "breakfast_labels.tar.xz") as archive:
        wanted = [member for member in archive if "predictions" not in member.name]
        archive.extractall(tmp_path, wanted, filter="data")
    assert len(read_truth(tmp_path / "breakfast_labels")) == 1712
    test = read_truth(tmp_path / "breakfast_labels", part="test")
    assert (len(test), sum(map(len, test.values()))) == (252, 505_422)


def test_real_boris_export(real_data):
    lengths = {"video_test_25fps_180s": 4500, "video_test_25fps_360s": 8998}
    path = real_data / "formats" / "boris" / "aggregated_events.tsv"
    truth = read_truth(path, lengths=lengths, fps=25, subject="subject1")
    assert set(truth["video_test_25fps_180s"]) == {"background"}
    # The first event runs from 266.165 s to 276.690 s, on a clock that began 180 s earlier.
    assert runs(truth["video_test_25fps_360s"])[:2] == [("background", 2154), ("s", 263)]


def test_real_elan_file(real_data, tmp_path):
    content = lzma.decompress((real_data / "formats" / "elan" / "sample_3.0.eaf.xz").read_bytes())
    path = write(tmp_path, {"v.eaf": content}) / "v.eaf"
    sentence = read_elan(path, "text")[1][0]
    for tier in "words-timesub", "words-symsub":
        words = read_elan(path, tier)[1][:5]
        assert " ".join(word.action for word in words) == sentence.action
        edges = [sentence.start, *(word.end for word in words)]
        np.testing.assert_allclose([*(word.start for word in words), sentence.end], edges)
