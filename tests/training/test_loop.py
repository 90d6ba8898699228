import json
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from threadpoolctl import threadpool_info

from tests.training.toy import WEIGHTS, Prepared, Toy, assert_same_model
from usfgw_jax.errors import InputError
from usfgw_jax.runtime.prefetch import prefetch
from usfgw_jax.training import trainer
from usfgw_jax.training.batches import Schedule
from usfgw_jax.training.task import Outcome


def weights(model):
    return model.arrays["params"]["linear"]["weights"]


def test_it_learns_and_compiles_once():
    class Counted(Toy):
        traces = 0

        def loss(self, *arguments):
            self.traces += 1
            return super().loss(*arguments)

    task = Counted(steps=400)
    np.testing.assert_allclose(weights(task.fit()), WEIGHTS, atol=0.05)
    assert task.traces == 1


def test_steps_match_gradient_descent_by_hand():
    class Plain(Toy):
        optimizer = optax.sgd(0.1)

        def loss(self, params, state, batch):
            return Outcome((batch.data["inputs"] @ params["linear"]["weights"] - 1) ** 2, {})

    task = Plain(steps=6)
    model = task.fit()
    expected = np.full(3, 0.1)
    assert sorted(map(len, task.loaded)) == [4, 4, 4, 4, 5, 5]  # so some steps hold filler
    for indices in task.loaded:
        inputs = task.inputs[indices]
        expected -= 0.1 * 2 * inputs.T @ (inputs @ expected - 1) / len(indices)
    np.testing.assert_allclose(weights(model), expected, rtol=1e-5)


def test_no_folder_and_another_thread_give_the_same_model(unbroken):
    with ThreadPoolExecutor() as pool:
        assert_same_model(pool.submit(Toy().fit).result(), unbroken[1])


def test_another_seed_gives_another_model(unbroken):
    task = Toy()
    task.seed = 1
    assert np.abs(weights(task.fit()) - weights(unbroken[1])).max() > 1e-4


def test_rows_are_rewritten_once_an_epoch_and_unconverged_solves_are_counted(unbroken):
    model = unbroken[1]
    assert model.arrays["rows"]["visits"].tolist() == [8] * 13
    assert model.unconverged_solves == 13


def test_the_log_has_every_step_and_every_refresh(unbroken):
    lines = [json.loads(line) for line in (unbroken[0] / "metrics.jsonl").read_text().splitlines()]
    assert [line["step"] for line in lines if "loss" in line] == list(range(1, 25))
    assert [line["step"] for line in lines if "shift" in line] == [7, 20]


def test_loading_sees_a_refreshed_state_from_the_very_next_step():
    seen = []

    class Watched(Toy):
        refresh_steps = (3, 6)

        def load(self, share, state):
            seen.append(float(state["shift"]))
            return super().load(share, state)

        def refresh(self, step, variables):
            return {"shift": np.float32(step)}, {}

    assert Watched(steps=6).fit().arrays["state"]["shift"] == 6
    assert seen == [0, 0, 0, 3, 3, 3]


@pytest.mark.parametrize(
    "poison",
    [lambda zero: zero + jnp.nan, lambda zero: jnp.sqrt(zero), lambda zero: zero * 1e30],
    ids=["loss", "gradient", "overflow"],
)
def test_a_step_that_is_not_finite_changes_nothing(poison, caplog):
    class Poisoned(Toy):
        def loss(self, params, state, batch):
            outcome = super().loss(params, state, batch)
            weight = params["linear"]["weights"][0]
            zero = weight - jax.lax.stop_gradient(weight)
            extra = jax.lax.cond(batch.step == 2, poison, lambda zero: 0 * zero, zero)
            return outcome._replace(loss=outcome.loss + extra)

    model, before = Poisoned(steps=3).fit(), Toy(steps=2).fit()
    np.testing.assert_allclose(weights(model), weights(before), rtol=1e-6)
    np.testing.assert_array_equal(model.arrays["rows"]["visits"], before.arrays["rows"]["visits"])
    assert model.skipped_steps == 1
    assert "1 of 3 steps were skipped" in caplog.text
    assert "13 solves" in caplog.text


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"examples": 0}, {}, "examples must be at least 1"),
        ({"batch_size": 0}, {}, "batch_size must be at least 1"),
        ({"seed": -1}, {}, "seed must be at least 0"),
        ({}, {"resume": True}, "needs the folder"),
        ({}, {"resume": True, "overwrite": True}, "choose one"),
    ],
)
def test_impossible_requests_are_refused(changes, options, message):
    task = Toy()
    vars(task).update(changes)
    with pytest.raises(InputError, match=message):
        task.fit(**options)


@pytest.mark.parametrize(("examples", "batch_size"), [(1, 1), (3, 8), (13, 5), (17, 16)])
def test_each_epoch_sees_each_example_once(examples, batch_size):
    schedule = Schedule(examples, batch_size, seed=0)
    shares = list(schedule.shares(range(schedule.steps_per_epoch), batch_size, slice(None)))
    seen = np.concatenate([share.indices[share.real] for share in shares])
    assert sorted(seen) == list(range(examples))
    assert np.ptp([len(share.whole) for share in shares]) <= 1


def test_a_task_starts_with_one_blas_thread_and_the_caller_gets_the_others_back():
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    class Watched(Toy):
        def start(self):
            self.threads = threads()
            return super().start()

    task, before = Watched(steps=0), threads()
    task.fit()
    assert min(task.threads, default=1) == 1
    assert threads() == before


def test_each_announced_shape_compiles_once(caplog):
    class Ragged(Toy):
        def shape(self, whole):
            return len(whole)

        def load(self, share, state):
            return {**super().load(share, state), "x": np.zeros((5, len(share.whole)))}

    with jax.log_compiles():
        Ragged(steps=9).fit()
    assert caplog.text.count("Compiling jit(steps)") == 2


def test_prefetch_keeps_order_and_stays_a_few_items_ahead():
    source = iter(range(100))
    results = prefetch(lambda item: -item, source, workers=2)
    assert [next(results) for _ in range(3)] == [0, -1, -2]
    assert next(source) < 10


@pytest.mark.parametrize("steps_per_dispatch", [1, 5])
def test_the_model_does_not_depend_on_how_steps_are_dispatched(steps_per_dispatch, unbroken):
    task = Toy()
    task.steps_per_dispatch = steps_per_dispatch
    assert_same_model(task.fit(), unbroken[1])


def test_resident_data_travels_once_and_many_steps_share_a_dispatch(monkeypatch):
    sent, generators = [], []
    build_steps, default_rng = trainer.build_steps, np.random.default_rng

    def build_counted(*arguments):
        steps = build_steps(*arguments)

        def counted(*arrays):
            sent.append([x.shape for x in jax.tree.leaves(arrays) if not isinstance(x, jax.Array)])
            return steps(*arrays)

        return counted

    task = Prepared()
    monkeypatch.setattr(trainer, "build_steps", build_counted)
    monkeypatch.setattr(np.random, "default_rng", lambda x: generators.append(x) or default_rng(x))
    np.testing.assert_allclose(task.fit().arrays["params"]["weights"], WEIGHTS, atol=0.05)
    assert sent == [[(5, 32, 4)]] * 4  # for 100 steps: one array of indices each
    assert len(generators) <= 34 + 1  # a shuffle an epoch, and one to find the shapes


def test_each_example_of_each_step_and_seed_has_its_own_key():
    class Drawing(Prepared):
        batch_size, steps = 13, 40

        def start(self, prepared=None):
            return super().start(prepared)._replace(rows={"draws": np.zeros((13, 40), np.float32)})

        def loss(self, params, state, batch):
            draws = jax.vmap(jax.random.normal)(batch.keys)
            rows = {"draws": batch.rows["draws"].at[:, batch.step].set(draws)}
            return super().loss(params, state, batch)._replace(rows=rows)

        def finish(self, variables):
            return variables.rows

    first, second = Drawing(), Drawing()
    second.seed = 1
    draws = np.stack([task.fit().arrays["draws"] for task in (first, second)])
    assert len(np.unique(draws)) == draws.size
    for axis in range(3):
        assert abs(np.mean(draws * np.roll(draws, 1, axis))) < 0.15
