"""A small task on generated data that uses everything the loop offers."""

import os
import signal

import jax
import jax.numpy as jnp
import numpy as np
import optax

from usfgw_jax.data.features.files import array_features
from usfgw_jax.runtime.devices import batch_positions, whole_batch
from usfgw_jax.training.loop import fit
from usfgw_jax.training.model import Description, flatten
from usfgw_jax.training.run.fingerprint import Example
from usfgw_jax.training.task import Outcome, Task, Variables

WEIGHTS = np.array([1.0, -2.0, 0.5], np.float32)


class Toy(Task):
    """Regression with noise from both host and device, and a contrastive term across the batch."""

    examples, batch_size, seed = 13, 5, 0
    optimizer = optax.adam(0.05)
    refresh_steps = (7, 20)

    def __init__(self, steps=24, after_load=lambda step: None):
        self.steps = steps
        self.after_load = after_load
        self.inputs = np.random.default_rng(1).normal(size=(self.examples, 3)).astype(np.float32)
        self.starts, self.loaded = 0, []

    def start(self, prepared=None):
        self.starts += 1
        return Variables(
            params={"linear": {"weights": np.full(3, 0.1, np.float32)}},
            state={"shift": np.float32(0), "nothing": {}, "empty": np.zeros((0, 2), np.float32)},
            rows={"visits": np.zeros(self.examples, np.float32)},
        )

    def load(self, share, state):
        self.loaded.append(share.indices[share.real].tolist())
        self.after_load(share.step)
        noise = np.array([rng.normal(0, 0.01) for rng in share.rngs], np.float32)
        inputs = self.inputs[share.indices]
        return {"inputs": inputs, "targets": inputs @ WEIGHTS + noise + state["shift"]}

    def loss(self, params, state, batch):
        noise = 0.01 * jax.vmap(jax.random.normal)(batch.keys)
        guesses = batch.data["inputs"] @ params["linear"]["weights"] + noise + state["shift"] / 2
        error = (guesses - batch.data["targets"]) ** 2
        others, real = whole_batch((guesses, batch.real))
        scores = jnp.where(real, -((batch.data["targets"][:, None] - others) ** 2), -1e9)
        contrast = optax.softmax_cross_entropy_with_integer_labels(
            scores, batch_positions(len(scores))
        )
        visits = batch.rows["visits"]
        metrics = {"error": error, "unconverged": visits == 0}
        return Outcome(error + contrast / (1 + visits), metrics, {"visits": visits + 1})

    def refresh(self, step, variables):
        shift = 0.01 * variables.params["linear"]["weights"][0] + variables.state["shift"]
        return {**variables.state, "shift": shift}, {"shift": shift}

    def finish(self, variables):
        return variables._asdict()

    def describe(self, **settings):
        data = [
            Example(f"clip{i}", array_features(row[None], f"clip{i}"), ["wave"])
            for i, row in enumerate(self.inputs)
        ]
        settings = {"steps": self.steps, "solver": {"tau": (np.inf, 0.1)}, **settings}
        return Description("alignment", settings, {"width": 3}, data)

    def fit(self, out=None, **options):
        return fit(self, self.describe(), out, **options)


class Prepared(Task):
    """Rounds of work before the first step, and data that stays on the devices."""

    examples, batch_size, seed, steps = 13, 5, 0, 100
    optimizer = optax.adam(0.05)
    describe, fit = Toy.describe, Toy.fit

    def __init__(self, after_round=lambda count: None):
        self.inputs, self.after_round, self.rounds = Toy().inputs, after_round, []

    def prepare(self, saved):
        state = saved or {"rounds": np.int32(0), "guess": np.zeros(3, np.float32)}
        while state["rounds"] < 4:
            state = {"rounds": state["rounds"] + 1, "guess": (state["guess"] + WEIGHTS) / 3}
            self.rounds.append(int(state["rounds"]))
            self.after_round(state["rounds"])
            yield state

    def start(self, prepared=None):
        return Variables({"weights": prepared["guess"]}, {"rounds": prepared["rounds"]}, {})

    def resident(self, state):
        return self.inputs

    def loss(self, params, state, batch):
        draws = jax.vmap(jax.random.uniform)(batch.keys)
        errors = batch.resident[batch.indices] @ (params["weights"] - WEIGHTS) + 0.01 * draws
        return Outcome(errors**2, {})

    def facts(self, variables):
        return {"rounds": variables.state["rounds"], "width": 30}


def interrupt_at(moment, number=signal.SIGINT):
    return lambda now: now == moment and os.kill(os.getpid(), number)


def assert_same_model(model, expected, tolerance=0.0):
    arrays, expected_arrays = flatten(model.arrays), flatten(expected.arrays)
    assert arrays.keys() == expected_arrays.keys()
    for name, array in arrays.items():
        np.testing.assert_allclose(
            array, expected_arrays[name], rtol=0, atol=tolerance, err_msg=name, strict=True
        )
    assert model.skipped_steps == expected.skipped_steps
    assert model.unconverged_solves == expected.unconverged_solves
