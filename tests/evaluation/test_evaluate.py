import json
import tarfile

import pytest

import usfgw_jax as uf
from tests.data.folders import write
from usfgw_jax.cli.main import main
from usfgw_jax.data.segments import Segment
from usfgw_jax.evaluation.predictions.write import write_predictions
from usfgw_jax.evaluation.summary import format_scores

TRUE = ["SIL"] * 4 + ["café"] * 6
GUESS = ["SIL"] * 2 + ["café"] * 8  # MoF 0.8
HEADING = "### Frame level recognition: ###\n"


def write_labels(folder, videos, labels):
    folder.mkdir(parents=True, exist_ok=True)
    for video in videos:
        (folder / f"{video}.txt").write_text("\n".join(labels), "utf-8")


@pytest.fixture
def dataset(tmp_path):
    """Videos a and b are for training; c and d.1 for testing."""
    folder = tmp_path / "dataset"
    write_labels(folder / "groundTruth", ["a", "b", "c", "d.1"], TRUE)
    (folder / "split1.train").write_text("a\nb\n")
    (folder / "split1.test").write_text("c\nd.1\n")
    return folder


@pytest.fixture
def pred(tmp_path):
    return tmp_path / "pred"


@pytest.fixture
def evaluate(pred, dataset, capsys):
    """Run the command; return its scores, or its message if it refused."""

    def run(*flags):
        status = main(["evaluate", str(pred), str(dataset), "--json", *flags])
        out, error = capsys.readouterr()
        assert (status, bool(out)) in [(0, True), (2, False)]
        return error if status else json.loads(out)

    return run


def test_the_table_gives_scores_baseline_and_conventions(pred, dataset, capsys):
    write_labels(pred, ["c", "d.1"], GUESS)
    assert main(["evaluate", str(pred), str(dataset)]) == 0
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert lines[0] == "Scored 2 test videos: 20 frames."
    assert "MoF 80.0 40.0 right frames / all frames, pooled over videos" in lines


def test_training_videos_count_only_on_request_or_alone(pred, evaluate):
    write_labels(pred, ["a", "b"], TRUE)
    assert evaluate().items() >= {"part": "train", "mof": 1}.items()
    write_labels(pred, ["c", "d.1"], GUESS)
    assert evaluate().items() >= {"part": "test", "videos": 2, "mof": 0.8}.items()
    assert evaluate("--part", "all").items() >= {"part": "all", "videos": 4, "mof": 0.9}.items()


def test_the_part_all_includes_videos_that_no_list_names(pred, dataset, evaluate):
    write_labels(dataset / "groundTruth", ["e"], TRUE)
    write_labels(pred, ["a", "b", "c", "d.1", "e"], GUESS)
    assert evaluate("--part", "all")["videos"] == 5


@pytest.mark.parametrize("split", [True, False])
def test_a_subset_is_never_scored_as_the_whole(pred, dataset, evaluate, split):
    for path in [] if split else list(dataset.glob("split*")):
        path.unlink()
    write_labels(pred, ["a", "b", "c"], GUESS)
    assert "no prediction for 1 of" in evaluate()
    assert "'d.1'" in evaluate()
    assert evaluate("--partial")["videos_without_prediction"] == 1


def test_a_listed_video_without_truth_is_named(pred, dataset, evaluate):
    write_labels(pred, ["c", "d.1"], GUESS)
    (dataset / "groundTruth" / "c.txt").unlink()
    assert "no truth for 1 of the test videos of split 1 ('c')" in evaluate()
    assert evaluate("--partial")["videos_without_truth"] == 1


def test_label_files_that_align_did_not_write_are_not_mixed_in(pred, evaluate):
    write_labels(pred, ["c"], TRUE)
    write_predictions(pred, {"d.1": [Segment("SIL", 0, 10)]}, fps=None, background="SIL")
    assert "no prediction for 1 of the test videos of split 1 ('c')" in evaluate()


@pytest.mark.parametrize(
    ("name", "before"),
    [
        ("d.1", ""),
        ("d.1", "### Recognized sequence: ###\nSIL café\n### Score: ###\n-12.5\n"),
        ("d.1_action_alignment", "### Recognized sequence: ###\nSIL café\n"),
        ("d.1.txt", "\ufeff"),
    ],
    ids=["MS-TCN", "NN-Viterbi", "US-FGW", "byte-order mark"],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_other_tools_files(pred, evaluate, name, before, newline):
    write_labels(pred, ["c"], GUESS)
    (pred / name).write_text(before + HEADING + " ".join(GUESS), "utf-8", newline=newline)
    (pred / "plot.png").write_bytes(b"\x89PNG")
    assert evaluate()["mof"] == 0.8


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "c.txt: empty"),
        (HEADING, "c.txt: no labels under"),
        ("### Recognized sequence: ###\nSIL café\n", "c.txt: no labels under"),
        ("SIL\n" * 30, "30 in its prediction but 10 in its truth"),
        ("0\n" * 4 + "1\n" * 6, "video 'c': action '0' is not in the vocabulary"),
    ],
)
def test_a_bad_file_is_named(pred, evaluate, text, message):
    write_labels(pred, ["d.1"], ["SIL"] * 10)
    (pred / "c.txt").write_text(text, "utf-8")
    assert message in evaluate()


def test_a_small_difference_in_length_is_trimmed_and_reported(pred, evaluate, caplog):
    write_labels(pred, ["c"], [*GUESS, "SIL"])
    write_labels(pred, ["d.1"], GUESS[:-1])
    assert evaluate().items() >= {"frames": 19, "correct_frames": 15}.items()
    assert "Trimmed 2 videos" in caplog.text


def test_customary_backgrounds_and_letter_case_do_not_matter(pred, evaluate):
    write_labels(pred, ["c", "d.1"], ["background"] * 4 + ["Cafe\u0301"] * 6)
    assert evaluate().items() >= {"mof": 1, "f1@50": 1}.items()


@pytest.mark.parametrize("true_background", ["SIL", "idle"])
def test_the_runs_own_background_is_remembered(pred, dataset, evaluate, true_background):
    write_labels(dataset / "groundTruth", ["c", "d.1"], [true_background] * 4 + ["café"] * 6)
    segments = [Segment("idle", 0, 2), Segment("café", 2, 10)]
    write_predictions(pred, {"c": segments, "d.1": segments}, fps=None, background="idle")
    assert evaluate().items() >= {"background": true_background, "mof": 0.8, "mof_bg": 1}.items()


def test_a_background_that_only_the_truth_names_is_pointed_out(pred, dataset, evaluate, caplog):
    write_labels(dataset / "groundTruth", ["c", "d.1"], ["idle"] * 4 + ["café"] * 6)
    write_labels(pred, ["c", "d.1"], TRUE)
    assert evaluate("--background", "idle")["mof"] == 1
    assert not caplog.text
    assert evaluate()["mof"] == 0.6
    assert "has 'idle', which the predictions lack" in caplog.text


@pytest.mark.parametrize("truth", ["segments.csv", "-c.eaf"])
def test_our_exports_read_back_as_truth(tmp_path, pred, truth, capsys):
    segments = [Segment("SIL", 0, 7), Segment("+1 é & <b>", 7, 31), Segment("SIL", 31, 40)]
    write_predictions(pred, {"-c": segments}, fps=29.97, background="SIL", formats=["elan"])
    (tmp_path / truth).write_bytes((pred / truth).read_bytes())
    assert main(["evaluate", str(pred), str(tmp_path / truth), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["correct_frames"] == 40


@pytest.mark.parametrize("command", ["evaluate", "report"])
def test_swapped_folders_are_told_apart(command, pred, dataset, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    segments = dict.fromkeys(["c", "d.1"], (Segment("SIL", 0, 10),))
    write_predictions(pred, segments, fps=None, background="SIL")
    files = "run.json", "checkpoints/1/manifest.ocdbt", "checkpoints/2/manifest.ocdbt"
    run = write(tmp_path / "run", dict.fromkeys(files, "{}"))
    for first, second, message in [
        (dataset, pred, "this is a dataset, not predictions"),
        (run, dataset, "this is a training run, not predictions"),
        (pred, run, "this is a training run, not a dataset"),
        (dataset / "groundTruth", pred, "this holds predictions, not a dataset"),
    ]:
        assert main([command, str(first), str(second)]) == 2
        assert message in capsys.readouterr().err


def test_another_tools_folder_may_hold_its_own_notes(pred, evaluate):
    write_labels(pred, ["c", "d.1"], GUESS)
    (pred / "run.json").write_text("{}")
    (pred / "mapping.txt").write_text("0 SIL\n")
    assert evaluate()["mof"] == 0.8


def test_the_truth_can_be_given_as_predictions_and_named_by_a_string(dataset):
    labels = dataset / "groundTruth"
    assert uf.compare(labels, dataset, source=str(labels)).scores.mof == 1


def test_nn_viterbi_on_breakfast(real_data, tmp_path, capsys):
    with tarfile.open(real_data / "breakfast_labels.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    dataset = tmp_path / "breakfast_labels"
    assert main(["evaluate", str(dataset / "predictions_nn_viterbi"), str(dataset), "--json"]) == 0
    scores = json.loads(capsys.readouterr().out)
    assert (scores["correct_frames"], scores["frames"]) == (218_847, 505_422)


def test_sil_counts_as_an_action_on_request_as_in_ms_tcn(pred, dataset):
    write_labels(pred, ["c", "d.1"], ["SIL"] * 4 + ["café"] * 5 + ["SIL"])
    ours, theirs = (uf.compare(pred, dataset, background=name) for name in (None, "background"))
    assert (ours.scores.edit, ours.scores.f1_10) == (1, 1)
    assert (theirs.scores.edit, theirs.scores.f1_10) == pytest.approx((2 / 3, 4 / 5))
    assert "pass --background background" in format_scores(ours)
    assert "follow MS-TCN" in format_scores(theirs)


def test_names_that_share_an_id_are_scored_as_one(pred, dataset):
    write(dataset, {"mapping.txt": "0 SIL\n1 tea\n1 café\n1 cocoa"})
    write_labels(pred, ["c", "d.1"], ["SIL"] * 4 + ["cocoa"] * 6)
    assert uf.compare(pred, dataset).scores.mof == 1


def test_a_video_may_be_named_mapping(pred, dataset):
    write_labels(dataset / "groundTruth", ["mapping"], TRUE)
    for _ in range(2):
        segments = [Segment("SIL", 0, 4), Segment("café", 4, 10)]
        write_predictions(pred, {"mapping": segments}, fps=None, background="SIL")
    for truth in dataset, pred / "segments.csv":
        assert uf.compare(pred, truth, part="all", complete=False).scores.mof == 1
