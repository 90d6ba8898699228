"""`usfgw align` on features that are not quite training's."""

import csv
import shutil

import numpy as np
import pytest

import usfgw_jax as uf
from usfgw_jax.alignment.pipeline.sources import open_for
from usfgw_jax.cli.main import main


def align(*arguments):
    return main(["align", *map(str, arguments)])


@pytest.fixture
def file(generated):
    name = uf.open_dataset(generated, part="test").videos[0].name
    return generated / "features" / f"{name}.npy"


def test_other_units_are_refused_unless_one_insists(run, file, tmp_path, capsys):
    np.save(tmp_path / "scaled.npy", 1000 * np.load(file))
    arguments = run, tmp_path / "scaled.npy", "--out", tmp_path / "out"
    assert align(*arguments) == 2
    assert "channels 0, 1" in capsys.readouterr().err
    assert align(*arguments, "--insist") == 0


def test_a_file_keeps_its_datasets_rate(run, aligner, file, tmp_path):
    nested = tmp_path / "fast" / "features" / "day 1"
    nested.mkdir(parents=True)
    (tmp_path / "fast" / "dataset.toml").write_text("fps = 10")
    assert align(run, shutil.copy(file, nested), "--out", tmp_path / "command") == 0
    videos = uf.open_dataset(tmp_path / "fast", width=16, require_actions=False).videos
    aligner.save(aligner.align_videos(videos, "none"), tmp_path / "python")
    for out in "command", "python":
        table = (tmp_path / out / "segments.csv").read_text("utf-8-sig")
        last = list(csv.DictReader(table.splitlines()))[-1]
        assert float(last["end_s"]) == int(last["end_frame"]) / 10


def test_training_videos_are_labelled_and_called_so(run, generated, tmp_path):
    assert align(run, generated, "--part", "train", "--out", tmp_path) == 0
    comparison = uf.compare(tmp_path, generated)
    assert (comparison.part, list(comparison.trained)) == ("train", list(comparison.truth))


def test_trainings_background_is_remembered(aligner, file, tmp_path, monkeypatch):
    (tmp_path / "features").mkdir()
    shutil.copy(file, tmp_path / "features" / "idle.npy")
    (tmp_path / "actions.csv").write_text("video,actions\nidle,none\n")
    monkeypatch.setattr(aligner, "background", "none")
    assert open_for(aligner, tmp_path, given="set").background == "none"
