import csv
import shutil
from dataclasses import replace

import numpy as np
import pytest

import usfgw_jax as uf
from experiments import trials
from experiments.paper.__main__ import main
from experiments.paper.published import SETTINGS
from experiments.trials import Benchmark, Trial, summarise

# Quick to compile. These tests are of the bookkeeping, so the model need not be good.
CONFIG = uf.Config.paper(
    min_steps=4, epochs=0, loss="transport", method="appendix", max_iterations=3
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return uf.generate_dataset(tmp_path_factory.mktemp("experiments") / "kitchen", videos=8)


@pytest.fixture(scope="module")
def benchmark(folder):
    return Benchmark.open(folder, folder.parent / "store")


@pytest.fixture(scope="module")
def aligner(benchmark):
    return benchmark.train(CONFIG)


@pytest.fixture
def trainings(monkeypatch, aligner):
    """The config of each run that is asked for, by its folder. All get the one trained model."""
    configs = {}

    def train(dataset, config, out, resume):
        configs[out] = config
        return aligner

    monkeypatch.setattr(trials, "train", train)
    return configs


def read_csv(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_a_finished_run_is_loaded_and_scored_once(benchmark, aligner, monkeypatch):
    monkeypatch.setattr("usfgw_jax.training.loop.Trainer", None)
    labels = {k: v.labels for k, v in aligner.align_videos(benchmark.scored.videos).items()}
    row = benchmark.run(Trial(CONFIG))
    assert row["iou"] == 100 * uf.score(labels, benchmark.truth, "background").iou
    monkeypatch.setattr(trials, "train", None)
    assert replace(benchmark).run(Trial(CONFIG)) == row


@pytest.mark.parametrize(
    ("changed", "runs"),
    [
        (None, 1),
        ("features/generated_000.npy", 2),
        ("transcripts/generated_000.txt", 2),
        ("features/generated_001.npy", 1),  # of the test part
        ("groundTruth/generated_001.txt", 1),
    ],
)
def test_results_of_other_data_are_not_reused(folder, tmp_path, trainings, changed, runs):
    copy = shutil.copytree(folder, tmp_path / "copy")
    if changed and changed.endswith(".npy"):
        np.save(copy / changed, np.load(copy / changed) + 1)
    elif changed:
        lines = (copy / changed).read_text().split()
        absent = min(set((copy / "mapping.txt").read_text().split()[1::2]) - set(lines))
        (copy / changed).write_text("\n".join([absent, *lines[1:]]))
    for dataset in folder, copy:
        Benchmark.open(dataset, tmp_path / "store").run(Trial(CONFIG))
    assert len(trainings) == runs
    assert len(list((tmp_path / "store" / "scores").iterdir())) == (2 if changed else 1)


def test_the_summary_has_the_mean_and_the_sample_deviation():
    rows = [
        {"dataset": "d", "variant": v, **dict.fromkeys(trials.METRICS, x)}
        for v, x in [("a", 1), ("a", 3), ("a", 5), ("b", 7)]
    ]
    summary = [(row["seeds"], row["iou"], row["iou_deviation"]) for row in summarise(rows)]
    assert summary == [(3, 3, 2), (1, 7, None)]


def test_the_experiments_share_runs_and_write_their_results(folder, tmp_path, trainings):
    def run(command, *flags):
        before = set(trainings)
        assert main([command, str(folder), "--out", str(tmp_path), *flags]) == 0
        return [config for out, config in trainings.items() if out not in before]

    paper = uf.Config.paper
    assert run("table1") == [paper(seed=seed) for seed in range(5)]
    assert run("table2") == [paper(loss="transport", kernel="distance"), paper(loss="transport")]
    assert run("encoders") == [paper(probabilistic=True)]
    assert run("latent-size", "--sizes", "2") == [paper(latent_size=2)]
    assert run("inference") == run("figure3") == run("figure5") == []
    appendix = {"method": "appendix", "max_iterations": 30}
    assert run("figure4", "--tau", "1", "--gamma", "5", "--bandwidth", "--beta", "0") == [
        *(paper(tau=1.0), paper(tau=1.0, **appendix), paper(**appendix)),
        *(paper(gamma=5.0), paper(beta=0.0)),
    ]

    rows = {"table1": 1, "table2": 3, "encoders": 2, "latent_size": 2, "inference": 3, "figure4": 9}
    assert {name: len(read_csv(tmp_path / f"{name}.csv")) for name in rows} == rows
    for name in *rows, "figure3_kitchen", "figure5_kitchen":
        assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")
    assert len({row["mof"] for row in read_csv(tmp_path / "inference.csv")}) > 1
    for row in read_csv(tmp_path / "figure5_kitchen.csv"):
        shares = [float(value) for column, value in row.items() if column.startswith("share")]
        assert sum(shares) == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize(
    ("name", "iou"), [("breakfast", 11.6), ("hollywood", 23.07), ("crosstask", 7.2)]
)
def test_a_dataset_of_the_paper_gets_its_settings_and_figures(
    folder, tmp_path, trainings, name, iou
):
    assert (
        main(["table1", str(folder), "--out", str(tmp_path), "--settings", name, "--seeds", "1"])
        == 0
    )
    assert list(trainings.values()) == [uf.Config.paper(**SETTINGS[name])]
    assert float(read_csv(tmp_path / "table1.csv")[0]["published_iou"]) == iou


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["table1", "--strides", "2", "3"], "--strides needs a value for each"),
        (["table1", "--seeds", "0"], "seeds must be at least 1"),
        (["figure4", "--beta", "2"], "beta must be between 0 and 1"),
        (["figure3", "--videos", "nowhere"], "no test video 'nowhere'"),
    ],
)
def test_bad_input_is_named_before_training(
    folder, tmp_path, trainings, capsys, arguments, message
):
    assert main([arguments[0], str(folder), "--out", str(tmp_path), *arguments[1:]]) == 2
    assert message in capsys.readouterr().err
    assert not trainings
