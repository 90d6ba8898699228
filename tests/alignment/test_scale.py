"""Data that is large, or training that is cut short."""

import os
import signal
import tracemalloc
from dataclasses import replace

import numpy as np

import usfgw_jax as uf
from tests.alignment.cases import dataset_of, planned_labels, random_orders, videos_of
from usfgw_jax.alignment.pipeline import batches, steps, task
from usfgw_jax.alignment.pipeline.train import prepare


def test_streaming_from_disk_trains_the_same_model(generated, quick, aligner, monkeypatch):
    monkeypatch.setattr(steps, "RESIDENT_BYTES", 0)
    resident, sent = task.AlignmentTask.resident, []
    monkeypatch.setattr(
        task.AlignmentTask, "resident", lambda *x: sent.append(resident(*x)) or sent[-1]
    )
    assert uf.train(generated, quick).run.to_bytes() == aligner.run.to_bytes()
    assert sent[0]["steps"] is None


def test_a_signal_after_any_pass_of_the_warm_start_resumes_to_the_same_bytes(
    generated, quick, run, tmp_path, monkeypatch, caplog
):
    total, rounds = batches.Batches.total, []

    def total_and_signal(*arguments):
        sums, rows = total(*arguments)
        if hasattr(sums, "failures"):
            rounds.append(os.kill(os.getpid(), signal.SIGINT))
        return sums, rows

    monkeypatch.setattr(batches.Batches, "total", total_and_signal)
    for done in range(1, 4 * quick.warm_start_rounds):
        try:
            uf.train(generated, quick, out=tmp_path, resume=True)
            break
        except KeyboardInterrupt:
            assert len(rounds) == done and f"round {done} of the warm start" in caplog.text
    assert len(rounds) >= quick.warm_start_rounds
    for name in "model.safetensors", "metrics.jsonl", "run.json":
        assert (tmp_path / name).read_bytes() == (run / name).read_bytes()


def test_ten_thousand_channels_need_no_square_matrix(quick):
    orders = random_orders()
    features, truth = videos_of(orders, (21, 22))
    mixing = np.random.default_rng(0).standard_normal((16, 10_000), np.float32)
    wide = [np.float32(each).repeat(2, 0) @ mixing for each in features]
    assert sum(map(len, wide)) > 3000
    dataset = dataset_of(wide, orders)
    config = replace(quick, stride=2, pooling="mean", components=16)
    assert np.mean(planned_labels(dataset, config) == np.concatenate(truth)) > 0.95

    tracemalloc.start()  # only now, because it would slow the tracing
    try:
        next(prepare(dataset, config)[0].prepare(None))
        assert tracemalloc.get_traced_memory()[1] < 10_000**2 * 4 / 2
    finally:
        tracemalloc.stop()
