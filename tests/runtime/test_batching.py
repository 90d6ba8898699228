import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from usfgw_jax.runtime.batching import Padded, map_ragged, pad

SIZES = [(5, 2), (300, 3), (70, 9), (64, 1), (1000, 2), (129, 4)] * 25
traced_shapes = []


def running_totals(scale, example):
    traced_shapes.append(example["rows"].shape)
    return scale * jnp.cumsum(example["rows"], 0) + example["offset"]


def rows(index):
    return np.random.default_rng(index).random(SIZES[index], np.float32)


def load(index, length, width):
    return {"rows": Padded(rows(index), length, width), "offset": np.float32(index)}


def trim(index, totals):
    return totals[: SIZES[index][0], : SIZES[index][1]]


def check(results):
    for index, result in enumerate(results):
        np.testing.assert_allclose(result, 2 * rows(index).cumsum(0) + index, rtol=1e-5)


@pytest.mark.parametrize("together", [False, True])
def test_each_result_is_its_own_examples(together):
    results = map_ragged(running_totals, 2.0, SIZES, load, trim, together=together)
    assert len(results) == len(SIZES)
    check(results)


def test_shapes_are_capped_and_recur_whatever_the_count():
    def function(scale, example):
        return running_totals(scale, example)

    traced_shapes.clear()
    for count in (150, 6, 40):
        check(map_ragged(function, 2.0, SIZES[:count], load, trim, max_shapes=1))
    assert traced_shapes == [(1024, 12)]


def test_examples_are_loaded_once_and_only_a_few_batches_ahead():
    loaded, finished, ahead = [], [], []

    def load_one(index, length):
        loaded.append(index)
        ahead.append(len(loaded) - len(finished))
        return pad(np.ones(3, "f"), length)

    with jax.default_device("cpu"):  # an accelerator takes them all in one batch
        map_ragged(jnp.multiply, 1.0, [3] * 2000, load_one, lambda i, _: finished.append(i))
    assert sorted(loaded) == list(range(2000))
    assert max(ahead) <= 200


def test_all_local_devices_take_part():
    script = """
import jax
jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_num_cpu_devices", 3)
from tests.runtime.test_batching import *
from usfgw_jax.runtime.devices import AXIS
def placed(scale, example):
    return running_totals(scale, example), jax.lax.axis_index(AXIS)
for together in (False, True):
    results = map_ragged(
        placed, 2.0, SIZES[:7], load, lambda i, result: (trim(i, result[0]), result[1]),
        max_shapes=1, together=together,
    )
    check([totals for totals, _ in results])
    assert {int(device) for _, device in results} == {0, 1, 2}
"""
    subprocess.run([sys.executable, "-c", script], check=True)
