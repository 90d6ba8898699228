"""Runs of format 1, on generated data. Never remake them: every later version must open them."""

import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import usfgw_jax as uf
from tests.alignment.cases import usfgw
from usfgw_jax.alignment.pipeline.train import prepare
from usfgw_jax.training.run.folder import REPLACEMENT

STORED = Path(__file__).parent / "stored_runs"
SEGMENTS = json.loads((STORED / "segments.json").read_text())


def agreement(alignments, segments):
    """With the labels that the run's own version gave."""
    same = []
    for name, own in segments.items():
        actions, ends = zip(*own, strict=True)
        same += list(alignments[name].labels == np.repeat(actions, np.diff([0, *ends])))
    return np.mean(same)


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_stored_run_opens_and_gives_its_labels(preset):
    expected = json.loads((STORED / "expected.json").read_text())
    aligner = uf.load(STORED / preset)
    result = aligner.align(np.array(expected["features"]), expected["actions"])
    assert result.labels.tolist() == expected[preset]
    assert aligner.validation is None


@pytest.mark.parametrize("given", ["set", "transcript", "none"])
def test_so_does_one_of_wide_headed_tables_with_a_stride_and_its_own_loss(given):
    aligner, videos = uf.load(STORED / "wide"), uf.open_dataset(STORED / "tables").videos
    alignments = aligner.align_videos(videos, given)
    assert (aligner.stride, aligner.origin.columns[:2]) == (3, ("s0", "s1"))
    assert agreement(alignments, SEGMENTS["wide"][given]) == 1
    assert all(each.converged and each.source.trained_as for each in alignments.values())


def test_its_labels_still_add_to_the_folders_that_it_wrote(tmp_path):
    aligner, videos = uf.load(STORED / "wide"), uf.open_dataset(STORED / "tables").videos
    aligner.save(aligner.align_videos(videos), tmp_path)
    digest = hashlib.sha256((STORED / "wide" / "model.safetensors").read_bytes()).hexdigest()
    assert any(digest in path.read_text() for path in tmp_path.glob("*.json"))


# The default preset's last steps see other random windows than they did in format 1.
@pytest.mark.parametrize(("preset", "least"), [("default", 0.95), ("paper", 1)])
def test_an_unfinished_run_resumes_with_its_own_command(preset, least, tmp_path, caplog):
    name = f"{preset}-unfinished"
    run = shutil.copytree(STORED / name, tmp_path / "run")
    command = "train", STORED / "data", "--out", run, "--preset", preset, "--steps", 40, "--resume"
    assert usfgw(*command) == 0
    assert "after step 29" in caplog.text
    log = (run / "metrics.jsonl").read_text()
    assert log.startswith((STORED / name / "metrics.jsonl").read_text())
    assert json.loads(log.splitlines()[-1])["step"] == 40
    alignments = uf.load(run).align_videos(uf.open_dataset(STORED / "data").videos)
    assert agreement(alignments, SEGMENTS[name]) >= least

    assert usfgw(*command) == 0
    assert "already finished" in caplog.text


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--seed", 1], "seed was 0"),
        (["--stride", 2], "stride was 1"),
        (["--beta", 0.123], "beta was 0.9"),
        (["--preset", "paper"], "other settings"),
        (["--fps", 6], "fps was 5"),
        (["--background", "idle"], "background"),
    ],
)
def test_it_does_not_resume_as_another_run(flags, message, tmp_path, capsys):
    run = shutil.copytree(STORED / "default-unfinished", tmp_path / "run")
    assert usfgw("train", STORED / "data", "--out", run, "--steps", 40, "--resume", *flags) == 2
    assert message in capsys.readouterr().err


def test_a_run_that_is_replacing_it_resumes_with_todays_defaults(run, generated, quick, tmp_path):
    folder, dataset = (
        shutil.copytree(STORED / "default", tmp_path / "run"),
        uf.open_dataset(generated),
    )
    assert prepare(dataset, quick, begun=folder)[0].config != quick
    shutil.copytree(run, folder / REPLACEMENT)
    assert prepare(dataset, quick, begun=folder)[0].config == quick
