import numpy as np

from tests.data.folders import LABELS, nn_viterbi, own, write
from usfgw_jax.check import check_dataset
from usfgw_jax.cli.main import main


def test_a_sound_dataset(tmp_path, capsys):
    assert main(["check", str(nn_viterbi(tmp_path)), "--fps", "15"]) == 0
    printed = capsys.readouterr().out
    for fact in (
        "3; split 1: 2 train, 1 test",
        "150 frames (15 a second), 40 to 60 (median 50) a video; 3 channels, stored channels-first",
        "from transcripts; 3 distinct, of 1 to 2 (median 2) actions",
        "16.0% of their frames are background",
        "3  cut",
        "No problems found.",
    ):
        assert fact in printed


def test_every_problem_at_once(tmp_path, capsys):
    faults = {
        "features/b.npy": np.full((3, 50), np.nan),
        "features/c.npy": b"junk",
        "transcripts/c.txt": "whisk",
        "split1.test": "b\ngone",
        "groundTruth/-a.1.txt": LABELS["-a.1"] * 2,
        "groundTruth/c.txt": "",
    }
    assert main(["check", str(write(nn_viterbi(tmp_path), faults))]) == 2
    printed = capsys.readouterr().out
    for problem in (
        "b.npy: every value is missing",
        "c.npy: not a readable",
        "action 'whisk' is not in the vocabulary",
        "no file for video 'gone'",
        "no action set for video 'gone'",
        "40 in its features but 80 in its truth",
        "c.txt: empty",
    ):
        assert problem in printed


def test_notes_on_what_is_odd_but_usable(tmp_path):
    changes = {
        "groundTruth/b.txt": ["pour"] * 48,
        "split1.train": "c",
        "split1.test": "b\nc",
    }
    findings = check_dataset(write(nn_viterbi(tmp_path), changes))
    assert findings.problems == []
    assert findings.notes == [
        "in both the train and the test list: 'c'",
        "in neither the train nor the test list: '-a.1'",
        "in no training set: 'pour'",
        "always together in training, so sets cannot tell them apart: 'cut + stir'",
        "features and truth differ by a few frames, which scoring trims: 'b'",
        "the set and the truth name different actions: 'b'",
    ]


def test_missing_values_are_counted(tmp_path):
    gappy = np.ones((50, 3))
    gappy[:, 0] = gappy[:40, 1] = np.nan
    findings = check_dataset(write(own(tmp_path), {"features/b.npy": gappy, "b.TextGrid": "x"}))
    assert (findings.problems, findings.facts["missing"]) == (
        [],
        "90 values (20.0%) in 1 videos, filled in time",
    )
    assert findings.notes[-3:-1] == [
        "over half of the values are missing: 'b'",
        "some channel has no value at all: 'b'",
    ]
    assert "a Praat TextGrid" in findings.notes[-1]


def test_videos_before_their_features_are_extracted(tmp_path):
    files = {
        "videos/a.mp4": b"",
        "videos/b.MOV": b"",
        "actions.csv": "video,actions\na.mp4,cut\nb,",
        "segments.csv": "video,action,start_s,end_s\na,cut,1,2",
    }
    findings = check_dataset(write(tmp_path, files))
    assert findings.problems == []
    assert findings.videos_by_action == {"background": 0, "cut": 1}
    assert findings.notes == [
        "no features yet (`usfgw train` or `usfgw extract` makes them): 'a', 'b'"
    ]


def test_a_sheet_without_any_action(tmp_path):
    [problem] = check_dataset(own(tmp_path, "video,actions\n-a.1\nb\nc")).problems
    assert problem.endswith("no video has an action")


def test_a_retrieval_dataset_is_checked_as_one(tmp_path):
    (tmp_path / "features").mkdir()
    (tmp_path / "captions.tsv").write_text("id\tsplit\ttext\na\ttrain\thi\nb\ttest\tbye\n")
    np.save(tmp_path / "features" / "a.npy", np.ones((7, 3)))
    assert "no file for 'b'" in check_dataset(tmp_path).problems[0]

    np.save(tmp_path / "features" / "b.npy", np.ones((9, 3)))
    findings = check_dataset(tmp_path)
    assert (findings.facts["captions"], findings.problems) == ("1 train, 1 test", [])
