"""Every example of the manual and the docstrings, run as written on generated data.

A page's test is named after it. It lays out what the page takes for granted, and checks what the
page promises. Long trainings are cut short.
"""

import csv
import doctest
import json
import re
import shutil
from dataclasses import asdict, replace
from functools import partial
from importlib import import_module
from pathlib import Path

import jax
import numpy as np
import pytest

import usfgw_jax as uf
from tests.docs.manual import PAGES, ROOT, Reader, examples
from tests.evaluation.report.browsing import chromium, drag, save
from tests.retrieval.signs import TINY, perform, write_signs
from tests.video.samples import plain, render, write_tiny_model
from usfgw_jax.cli.main import main
from usfgw_jax.data.segments import find_runs
from usfgw_jax.video.extraction import DEFAULT_MODEL

PAGE_OF_TEST = {f"test_{page.stem.lower().replace('-', '_')}": page for page in PAGES}
COLOURS = {"pour milk": (240, 240, 220), "stir": (40, 60, 200), "cut bread": (190, 110, 30)}


@pytest.fixture
def reader(request, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    reader = Reader(PAGE_OF_TEST[request.node.name], capsys)
    yield reader
    assert not reader.remaining, "these examples were not run"


@pytest.fixture
def offline_model(reader):
    """A folder of the default model's name comes before the hub."""
    Path(DEFAULT_MODEL).mkdir(parents=True)
    write_tiny_model(Path(DEFAULT_MODEL))


def film(path, actions, rng):
    """Each action is two seconds of its colour, with a second of grey before and after."""
    colours = [(90, 90, 90)] * 10
    for action in actions:
        colours += [COLOURS[action]] * 20 + colours[:10]
    render(path, [plain(colour + rng.integers(-12, 12, 3)) for colour in colours])


def agreement(row):
    """The MoF of the labels of a video that `film` made of this row's actions in reverse."""
    truth = ["background"] * 5
    for action in row["actions"].split("; ")[::-1]:
        truth += [action] * 10 + truth[:5]
    labels = Path("labels", row["video"]).with_suffix(".txt").read_text().splitlines()
    return np.mean(np.array(labels) == truth)


def printed_mof(table):
    return float(re.search(r"MoF +(\S+)", table)[1])


def test_every_page_with_examples_has_a_test():
    assert {test for test, page in PAGE_OF_TEST.items() if any(examples(page))} <= set(globals())


def test_api(reader, offline_model):
    """The docstrings, from which the page is made. The package's own sets the scene."""
    film(Path("kitchen/videos/clip.mp4"), ["stir"], np.random.default_rng(0))
    sources = [path for path in ROOT.glob("usfgw_jax/**/*.py") if ">>> " in path.read_text("utf-8")]
    scene, finder, runner = {}, doctest.DocTestFinder(), doctest.DocTestRunner(verbose=False)
    exec(doctest.script_from_examples(uf.__doc__), scene)
    for path in sources:
        if path.name != "__init__.py":
            module = import_module(".".join(path.relative_to(ROOT).with_suffix("").parts))
            for example in finder.find(module, extraglobs=scene):
                reports = []
                assert not runner.run(example, out=reports.append).failed, "".join(reports)
    assert runner.tries > len(uf.__all__)


def test_readme(reader):
    [demo] = reader.run(1)
    assert "Generated data" in demo
    assert uf.compare("usfgw-demo/predictions", "usfgw-demo/data").scores.mof > 0.9
    assert Path("usfgw-demo/timeline.png").read_bytes().startswith(b"\x89PNG")
    assert main(["demo", "--out", "usfgw-demo"]) == 2

    uf.generate_dataset("DATASET", videos=32, frames=50)
    reader.run(training_flags=["--steps", "150"])
    video = uf.open_dataset("DATASET", part="test").videos[0]
    assert video.name in Path("report.html").read_text("utf-8")
    assert uf.compare("labels", "DATASET").scores.mof > 0.7
    assert reader.names["result"].plan.sum() == pytest.approx(1, abs=1e-3)


def test_your_own_data(reader, offline_model):
    """Once round the loop, from videos and a sheet to corrections in a browser."""
    [sheet], (check, _, _, label_new, *_) = reader.files("csv"), reader.remaining
    kitchen, rng = Path("kitchen"), np.random.default_rng(0)
    for row in csv.DictReader(sheet.splitlines()):
        film(kitchen / "videos" / row["video"], row["actions"].split("; ")[::-1], rng)
    film(Path("new.mp4"), ["cut bread", "stir"], rng)

    (kitchen / "actions.csv").write_text(sheet)
    reader.run(5, training_flags=["--steps", "300"])
    assert "kitchen/videos/IMG_001.mp4" in Path("report.html").read_text("utf-8")
    assert "pour milk" in Path("labels/IMG_001.vtt").read_text()
    segments = list(csv.DictReader(Path("new-labels/segments.csv").read_text().splitlines()))
    actions = [row["action"] for row in segments]
    assert actions == ["background", "cut bread", "background", "stir", "background"]
    assert np.mean([agreement(row) for row in csv.DictReader(sheet.splitlines())]) > 0.85
    assert [float(row["end_s"]) for row in segments] == pytest.approx([1, 3, 4, 6, 7], abs=0.41)

    video, corrected = correct_a_boundary(kitchen, Path("checked.csv"))
    truth = uf.read_truth(kitchen, source=Path("checked.csv"))
    assert {name: list(labels) for name, labels in truth.items()} == {video: list(corrected)}
    [table] = reader.run(1)
    assert printed_mof(table) == pytest.approx(100 * (1 - 1 / len(corrected)), abs=0.06)
    reader.run(training_flags=["--steps", "300"])
    assert list(uf.compare("labels2", kitchen, complete=False).timed) == [video]
    assert Path("plan.png").read_bytes().startswith(b"\x89PNG")
    with chromium() as browser:
        page = browser.new_page()
        page.goto(Path("report.html").absolute().as_uri())
        page.set_input_files("#file", "checked.csv")
        card = page.locator(".card.checked")
        assert card.locator("h3").inner_text() == video
        assert "trained on its times" in card.inner_text()
        assert "held-out videos" in page.inner_text("#verdict")

    # Starting from features: nothing but arrays, the sheet and the rate.
    shutil.rmtree(kitchen / "videos")
    for file in (kitchen / "features").iterdir():
        if file.suffix != ".npy":
            file.unlink()
    (kitchen / "dataset.toml").write_text(*reader.files("toml"))
    shutil.copy(kitchen / "features" / "IMG_003.npy", "new.npy")
    assert main(check) == 0
    assert main([*(word.replace("new.mp4", "new.npy") for word in label_new), "--overwrite"]) == 0
    assert Path("new-labels/new.txt").read_text() == Path("labels/IMG_003.txt").read_text()


def correct_a_boundary(dataset, checked):
    """Move one boundary of the report's first video by a frame, and save that video."""
    with chromium() as browser:
        page = browser.new_page()
        page.goto(Path("report.html").absolute().as_uri())
        card = page.locator(".card").first
        video = card.locator("h3").inner_text()
        corrected = uf.compare("labels", dataset, complete=False).predictions[video].copy()
        starts, ends = find_runs(corrected)
        boundary = starts[1:][np.argmax((ends - starts)[1:])]  # one with room to move
        drag(card.locator(".labels"), boundary / len(corrected), (boundary + 1) / len(corrected))
        corrected[boundary] = corrected[boundary - 1]
        card.get_by_role("checkbox").check()
        save(page, checked)
    return video, corrected


def test_data(reader):
    kitchen, rng = Path("kitchen"), np.random.default_rng(0)
    (kitchen / "features").mkdir(parents=True)
    (kitchen / "actions.csv").write_text(*reader.files("csv"))
    (kitchen / "dataset.toml").write_text(*reader.files("toml"))
    (kitchen / "segments.csv").write_text("video,action,start_s,end_s\nday1,cut bread,1,2\n")
    for name in "day1", "day2":
        reader.names[name] = rng.normal(size=(120, 4))
        np.save(kitchen / "features" / name, reader.names[name])
    reader.run()
    dataset = reader.names["dataset"]
    assert set(dataset.vocabulary) == {"idle", "cut bread", "pour coffee"}
    assert (dataset.background, dataset.fps, len(dataset.videos)) == ("idle", 15, 2)


def test_evaluation(reader):
    shutil.copytree(uf.generate_dataset("DATASET", videos=8) / "groundTruth", "PRED")
    [scores] = reader.run(1)
    assert json.loads(scores)["mof"] == 1
    reader.run()
    assert "pour" in Path("report.html").read_text("utf-8")
    assert Path("timelines.png").read_bytes().startswith(b"\x89PNG")


def test_video(reader, offline_model):
    film(Path("kitchen/videos/clip.mp4"), ["stir"], np.random.default_rng(0))
    reader.run()
    assert len(np.load("kitchen/features/clip.npy")) == 4 * 5


def test_solver(reader):
    reader.run()
    assert reader.names["labels"].shape == (24,)
    # The frame marginal is exact, so the loss cannot fall below log(24).
    first, last = np.array(reader.names["losses"])[[0, -1]] - np.log(24)
    assert last < first / 10


@pytest.mark.slow
def test_method(reader, monkeypatch):
    uf.generate_dataset("DATASET", videos=64, noise=0.5)
    reader.run(1, training_flags=["--steps", "30"])
    assert uf.load("RUN").config == uf.Config.paper(min_steps=30, epochs=0)

    # A higher rate stands in for the preset's 3,000 steps.
    monkeypatch.setattr(
        uf.Config, "paper", partial(uf.Config.paper, min_steps=400, learning_rate=2e-3)
    )
    reader.run(1)
    aligner = reader.names["aligner"].with_settings(inference="nearest")
    assert aligner.run.skipped_steps == 0
    results = aligner.align_videos(uf.open_dataset("DATASET", part="test").videos)
    # Labels drawn at random from each video's set score about 0.25.
    assert uf.score(results, uf.read_truth("DATASET", part="test"), "background").mof > 0.5
    with pytest.raises(uf.InputError, match="differentiates the value only"):
        uf.train("DATASET", "paper", loss=reader.names["own"])

    shutil.rmtree("DATASET")
    uf.generate_dataset("DATASET", videos=32, frames=50)
    reader.run()
    loss, model, weights = (reader.names[name] for name in ("loss", "model", "weights"))
    loss = jax.jit(loss)
    assert loss(weights) < loss(model.params["frames"])


def test_retrieval(reader, monkeypatch):
    shutil.copytree(write_signs(Path("signs")), "DATASET")
    reader.names["arrays"] = [perform("rain north"), perform("snow")]
    np.save("clip.npy", perform("wind south north"))
    monkeypatch.setattr(uf, "RetrievalConfig", partial(replace, TINY))
    tiny = [f"--{name}={value}" for name, value in asdict(TINY).items() if value is not False]
    _, table, by_sentence, by_video, _, by_words = reader.run(training_flags=tiny)
    assert "R@1" in table
    assert len(re.findall(r"^\d\. ", by_sentence, re.MULTILINE)) == 5
    assert "wind south north" in by_video
    assert {"snow", "today", "north"} <= set(by_words.splitlines()[0].split())
