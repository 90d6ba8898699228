"""A short run through every dependency, for an environment that holds nothing but the package."""

import tempfile
from pathlib import Path

import usfgw_jax as uf
from tests.retrieval.signs import write_signs
from tests.video.samples import plain, render, write_tiny_model
from usfgw_jax.cli.main import main

TESTS = Path(__file__).parent


def usfgw(*arguments):
    assert main([str(argument) for argument in arguments]) == 0, arguments


def run_everything(folder):
    data = uf.generate_dataset(folder / "data", videos=8, actions=4, frames=30)
    run, labels = folder / "run", folder / "labels"
    usfgw("check", data)
    usfgw("train", data, "--out", run, "--steps", 5)
    model = (run / "model.safetensors").read_bytes()
    (run / "model.safetensors").unlink()
    usfgw("train", data, "--out", run, "--steps", 5, "--resume")  # from its last checkpoint
    assert (run / "model.safetensors").read_bytes() == model
    usfgw("align", run, data, "--out", labels)
    usfgw("evaluate", labels, data)
    usfgw("report", labels, data, "--out", folder / "report.html")
    uf.load(TESTS / "alignment" / "stored_runs" / "default")

    signs = write_signs(folder / "signs")
    usfgw("retrieval", "train", signs, "--out", folder / "retriever", "--steps", 2, "--width", 16)
    usfgw("retrieval", "search", folder / "retriever", signs, "rain")

    video = render(folder / "clip.mp4", [plain((200, 30, 30))] * 10)
    dinov2 = write_tiny_model(folder / "dinov2")
    usfgw("extract", video, "--out", folder / "features", "--model", dinov2)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        run_everything(Path(scratch))
