import lzma
import tarfile

import numpy as np
import pytest

from tests.data import folders
from tests.data.folders import LABELS, nn_viterbi, own, runs, write
from usfgw_jax.data.annotations.elan import read_elan
from usfgw_jax.data.folder.open import open_dataset
from usfgw_jax.data.lengths import common_length
from usfgw_jax.data.truth import NoTruthError, read_truth
from usfgw_jax.errors import InputError

# Video b has 50 frames: 25 seconds at 2 frames a second.
B_RUNS = [("background", 3), ("cut", 6), ("background", 41)]
SECONDS = "video,action,start_s,end_s\n"
FRAMES = "video,action,start_frame,end_frame\n"
BORIS = "Observation id,Media file,Total length,Subject,Behavior,Behavior type,Start (s),Stop (s)\n"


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
        ("export.csv", BORIS + "b,camera.mp4,25,,cut,STATE,1.5,4.5"),
    ],
)
def test_annotations_are_found_and_filled_to_the_length_of_the_features(tmp_path, name, content):
    truth = read_truth(write(own(tmp_path), {name: content}), fps=2)
    assert {video: runs(labels) for video, labels in truth.items()} == {"b": B_RUNS}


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
    with pytest.raises(InputError, match="--tier: 'parts', 'words'"):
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
    with pytest.raises(InputError, match="--subject among 'cock', 'hen'"):
        read_truth(tmp_path, fps=2)
    truth = read_truth(tmp_path, fps=2, subject="hen")
    assert runs(truth["b"]) == [("background", 40), ("cut", 10)]
    assert runs(truth["c"]) == [("cut", 4), ("background", 56)]


def test_a_boris_media_file_without_events_cannot_shift_the_rest(tmp_path):
    write(own(tmp_path), {"events.csv": BORIS + "o,c.mp4,55,hen,stir,STATE,26,29"})
    with pytest.raises(InputError, match="cannot place observation 'o'"):
        read_truth(tmp_path, fps=2)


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
    sentence = read_elan(path, "text")[0]
    for tier in "words-timesub", "words-symsub":
        words = read_elan(path, tier)[:5]
        assert " ".join(word.action for word in words) == sentence.action
        edges = [sentence.start, *(word.end for word in words)]
        np.testing.assert_allclose([*(word.start for word in words), sentence.end], edges)
