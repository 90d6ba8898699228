"""docs/your-own-data.md, run as written on generated videos."""

import csv
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.video.samples import plain, render, write_tiny_model
from usfgw_jax.cli.main import main
from usfgw_jax.video.extraction import DEFAULT_MODEL

GUIDE = (Path(__file__).parents[2] / "docs" / "your-own-data.md").read_text("utf-8")
COLOURS = {"pour milk": (240, 240, 220), "stir": (40, 60, 200), "cut bread": (190, 110, 30)}


def blocks(language):
    return re.findall(f"```{language}\n(.*?)```", GUIDE, re.DOTALL)


def film(path, actions, rng):
    """Each action is two seconds of its colour, with a second of grey before and after."""
    colours = [(90, 90, 90)] * 10
    for action in actions:
        colours += [COLOURS[action]] * 20 + colours[:10]
    render(path, [plain(colour + rng.integers(-12, 12, 3)) for colour in colours])


def run(commands):
    for command in commands.splitlines():
        program, *arguments = shlex.split(command)
        assert (program, main(arguments)) == ("usfgw", 0), command


def test_the_walk_through(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path(DEFAULT_MODEL).mkdir(parents=True)  # a folder of this name comes before the hub
    write_tiny_model(Path(DEFAULT_MODEL))
    (sheet, truth), (train, label_new, evaluate) = blocks("csv"), blocks("sh")
    kitchen, rng = Path("kitchen"), np.random.default_rng(0)
    for row in csv.DictReader(sheet.splitlines()):
        film(kitchen / "videos" / row["video"], row["actions"].split("; ")[::-1], rng)
    film(Path("new.mp4"), ["cut bread", "stir"], rng)

    (kitchen / "actions.csv").write_text(sheet)
    run(train)
    assert "kitchen/videos/IMG_001.mp4" in Path("report.html").read_text("utf-8")
    assert "pour milk" in Path("labels/IMG_001.vtt").read_text()

    run(label_new)
    segments = list(csv.DictReader(Path("new-labels/segments.csv").read_text().splitlines()))
    actions = [row["action"] for row in segments]
    assert actions == ["background", "cut bread", "background", "stir", "background"]
    assert [float(row["end_s"]) for row in segments] == pytest.approx([1, 3, 4, 6, 7], abs=0.41)

    (kitchen / "segments.csv").write_text(truth)
    capsys.readouterr()
    run(evaluate)
    table = capsys.readouterr().out
    assert table.startswith("Scored the 2 of 7 videos with truth")
    assert float(re.search(r"MoF +(\S+)", table)[1]) > 85

    # Starting from features: nothing but arrays, the sheet and the rate.
    shutil.rmtree(kitchen / "videos")
    for file in (kitchen / "features").iterdir():
        if file.suffix != ".npy":
            file.unlink()
    (kitchen / "dataset.toml").write_text(*blocks("toml"))
    shutil.copy(kitchen / "features" / "IMG_003.npy", "new.npy")
    run(train.splitlines()[0] + "\n" + label_new.replace("new.mp4", "new.npy"))
    assert Path("new-labels/new.txt").read_text() == Path("labels/IMG_003.txt").read_text()
