"""Whatever writes is killed, or fails, at many points. What it leaves is the old or the new."""

import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import usfgw_jax as uf
from tests.faults import Killed, fault, visible_files
from tests.training.toy import Toy
from tests.video.samples import plain, render, write_tiny_model
from usfgw_jax.cli.main import main
from usfgw_jax.evaluation.predictions.read import read_predictions
from usfgw_jax.training import trainer
from usfgw_jax.training.model import load_model

POINTS = 8  # of each kind of fault, for each writer
RUN = Path(__file__).parent / "alignment" / "stored_runs" / "default"


class Writer(NamedTuple):
    """`out` begins with the old state, if there is one."""

    write: Callable[[Path], object]
    read: Callable[[Path], object]  # as the product would
    repeat: Callable[[Path], object] | None = None  # if it is not `write` again
    kept: Callable[[str], bool] = lambda name: True


def usfgw(*arguments):
    if main([str(argument) for argument in arguments]):
        raise OSError("the command failed")


def dataset(folder):
    return uf.generate_dataset(folder, videos=6, actions=4, frames=30, width=4)


def align(out, _):
    data = dataset(out.with_name("data"))
    usfgw("align", RUN, data, "--out", out, "--insist")
    arguments = "--given", "none", "--part", "all", "--formats", "vtt", "--insist"
    return Writer(lambda out: usfgw("align", RUN, data, "--out", out, *arguments), read_predictions)


def report(out, _):
    data, labels = dataset(out.with_name("data")), out.with_name("labels")
    shutil.copytree(data / "groundTruth", labels)
    usfgw("report", labels, data, "--out", out / "report.html")
    for path in labels.iterdir():
        path.write_text("\n".join(path.read_text().splitlines()[::-1]))
    return Writer(lambda out: usfgw("report", labels, data, "--out", out / "report.html"), str)


def extract(out, _):
    model, video = write_tiny_model(out.with_name("model")), out.with_name("clip.mp4")
    render(video, [plain((200, 30, 30))] * 10)
    usfgw("extract", video, "--out", out, "--model", model)
    render(video, [plain((30, 30, 200))] * 20)
    return Writer(
        lambda out: usfgw("extract", video, "--out", out),
        lambda out: uf.open_dataset(out, require_actions=False),
    )


def generate(out, _):
    def finish(out):
        return (out / "mapping.txt").exists() or dataset(out)

    return Writer(dataset, uf.open_dataset, finish)


def train(out, monkeypatch, **options):
    """The loop that `train` and `retrieval train` share, with its step compiled only once."""
    build_steps, built = trainer.build_steps, []

    def build_once(*arguments):
        built.append(built[0] if built else build_steps(*arguments))
        return built[0]

    monkeypatch.setattr(trainer, "build_steps", build_once)
    if options:
        Toy(steps=1).fit(out)
    return Writer(
        write=lambda out: Toy(steps=2).fit(out, **options),
        read=lambda out: load_model(out, "alignment"),
        repeat=lambda out: Toy(steps=2).fit(out, **options or {"resume": True}),
        kept=lambda name: (
            name in ("model.safetensors", *("run.json", "metrics.jsonl") * bool(options))
        ),
    )


def overwrite(out, monkeypatch):
    return train(out, monkeypatch, overwrite=True)


@pytest.mark.parametrize("scenario", [align, report, extract, generate, train, overwrite])
def test_a_fault_leaves_the_old_or_the_new_and_a_repeat_gives_the_new(
    scenario, tmp_path, monkeypatch
):
    out, original = tmp_path / "out", tmp_path / "original"
    writer = scenario(out, monkeypatch)
    out.mkdir(exist_ok=True)
    shutil.copytree(out, original)

    def state():
        with suppress(uf.InputError):  # when there is nothing yet
            writer.read(out)
        return {name: content for name, content in visible_files(out).items() if writer.kept(name)}

    old = state()
    with fault(tmp_path) as unharmed:
        writer.write(out)
    new = state()
    assert new != old

    # One point from each stretch of the work. They shorten towards the end, where it commits.
    rng, struck = np.random.default_rng(0), []
    stretches = np.split(
        np.arange(unharmed.changes, 0, -1),
        np.unique(np.geomspace(1, unharmed.changes, POINTS, endpoint=False).astype(int)),
    )
    for kind, at in [(kind, rng.choice(part)) for kind in ("kill", "fail") for part in stretches]:
        shutil.rmtree(out)
        shutil.copytree(original, out)
        with suppress(Killed, OSError, uf.InputError), fault(tmp_path, at, kind) as harmed:
            writer.write(out)
        struck.append(harmed.changes >= at)
        assert state() in (old, new), (kind, at)
        (writer.repeat or writer.write)(out)
        assert state() == new, (kind, at)
    # A checkpoint's number of files varies a little, so the last points may lie past the end.
    assert np.mean(struck) > 0.5
