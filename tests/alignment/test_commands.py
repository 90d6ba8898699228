import csv
import random
import shutil
from dataclasses import replace

import numpy as np
import pytest

import usfgw_jax as uf
from tests.alignment.cases import QUICK, as_flags, usfgw


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_frame_labels_and_order_never_reach_the_predictions(generated, tmp_path, preset):
    blind = shutil.copytree(generated, tmp_path / "blind")
    shutil.rmtree(blind / "groundTruth")
    for path in (blind / "transcripts").iterdir():
        lines = path.read_text().splitlines()
        path.write_text("\n".join(random.Random(0).sample(lines, len(lines))))

    flags = as_flags(QUICK if preset == "default" else {"steps": 30})
    for name, data in {"a": generated, "b": blind}.items():
        run = tmp_path / f"run-{name}"
        assert usfgw("train", data, "--out", run, "--preset", preset, *flags) == 0
        assert usfgw("align", run, data, "--out", tmp_path / name) == 0
    assert len(contents(tmp_path / "a")) > 8
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


def test_one_file_gets_the_labels_that_it_gets_in_its_dataset(run, generated, tmp_path):
    video = uf.open_dataset(generated, part="test").videos[0]
    file, name = generated / "features" / f"{video.name}.npy", f"{video.name}.txt"
    actions = ",".join(video.actions)
    assert usfgw("align", run, generated, "--out", tmp_path / "all") == 0
    assert usfgw("align", run, file, "--out", tmp_path / "one", "--actions", actions) == 0
    assert usfgw("align", run, file, "--out", tmp_path / "guessed") == 0

    assert contents(tmp_path / "one")[name] == contents(tmp_path / "all")[name]
    frames = video.features.shape[0]
    assert len(contents(tmp_path / "guessed")[name].splitlines()) == frames
    table = contents(tmp_path / "one")["segments.csv"].decode("utf-8-sig")
    last = list(csv.DictReader(table.splitlines()))[-1]
    assert (int(last["end_frame"]), float(last["end_s"])) == (frames, frames / 5)


def test_bad_input_is_named_with_status_2(run, generated, tmp_path, capsys):
    def refused(*arguments, out=tmp_path / "out"):
        assert usfgw(*arguments, "--out", out) == 2
        assert not (tmp_path / "out").exists()
        return capsys.readouterr().err

    good = generated / "features" / "generated_000.npy"
    np.save(tmp_path / "narrow.npy", np.zeros((40, 7)))
    np.save(tmp_path / "holed.npy", np.full((40, 16), np.nan))
    before = contents(run)

    assert "absent.npy" in refused("align", run, tmp_path / "absent.npy")
    assert "absent" in refused("train", tmp_path / "absent")
    assert "not a training run" in refused("align", generated, good)
    assert "narrow.npy" in refused("align", run, tmp_path / "narrow.npy")
    assert "holed.npy" in refused("align", run, tmp_path / "holed.npy")
    assert "'juggle'" in refused("align", run, good, "--actions", "juggle")
    assert "--actions" in refused("align", run, good, "--given", "transcript")
    assert "--overwrite" in refused("train", generated, out=run)
    assert contents(run) == before


@pytest.mark.slow
def test_real_recordings_are_labelled_well(real_data):
    folder = real_data / "hapt"
    aligner = uf.train(folder, uf.Config(min_steps=150, epochs=0))
    results = aligner.align_videos(uf.open_dataset(folder, part="test").videos)
    labels = {name: result.labels for name, result in results.items()}
    assert uf.score(labels, uf.read_truth(folder, part="test"), "SIL").iou > 0.65


def test_a_table_with_other_column_order_than_in_training_is_reordered(generated, quick, tmp_path):
    def save(name, features, order):
        header = ",".join(f"sensor{column}" for column in order)
        np.savetxt(tmp_path / name, features[:, order], delimiter=",", header=header, comments="")
        return uf.open_features(tmp_path / name, orientation="frames-first")

    dataset, order = uf.open_dataset(generated, part="train"), list(range(16))
    tables = [
        replace(video, features=save(f"{video.name}.csv", video.features.read(), order))
        for video in dataset.videos
    ]
    uf.train(replace(dataset, videos=tables), quick, out=tmp_path / "run")
    save("same.csv", tables[0].features.read(), order)
    save("swapped.csv", tables[0].features.read(), order[::-1])

    assert usfgw("align", tmp_path / "run", tmp_path / "same.csv", "--out", tmp_path / "a") == 0
    assert usfgw("align", tmp_path / "run", tmp_path / "swapped.csv", "--out", tmp_path / "b") == 0
    assert (tmp_path / "b/swapped.txt").read_text() == (tmp_path / "a/same.txt").read_text()
