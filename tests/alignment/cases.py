"""Generated videos. Most pad to one shape, because each shape is compiled anew."""

from dataclasses import replace

import jax
import numpy as np

import usfgw_jax as uf
from usfgw_jax.alignment.pipeline.train import prepare
from usfgw_jax.cli.main import main
from usfgw_jax.runtime.devices import compiler_options

VOCABULARY = "background", *"abcdef", "new"
QUICK = {"min_steps": 150}


def jit(function, **options):
    """As the package compiles: in full float32, which a GPU would otherwise round."""
    precise = jax.default_matmul_precision("highest")
    return precise(jax.jit(function, compiler_options=compiler_options(), **options))


def usfgw(*arguments):
    return main([str(argument) for argument in arguments])


def as_flags(settings):
    flags = []
    for name, value in settings.items():
        flags += [f"--{name.replace('_', '-')}", *(value if type(value) is tuple else [value])]
    return flags


def random_orders(videos=24, repeats=1):
    rng = np.random.default_rng(0)
    return [list(rng.permutation(list("abcdef"))[:3]) * repeats for _ in range(videos)]


def videos_of(orders, length, seed=0, width=16):
    """Features and frame labels: each action has a look, under independent noise."""
    rng = np.random.default_rng(seed)
    looks = {name: rng.normal(size=width) for name in sorted({a for o in orders for a in o})}
    truth = [np.repeat(order, rng.integers(*length, size=len(order))) for order in orders]
    return [
        np.array([looks[a] for a in y]) + rng.normal(size=(len(y), width)) for y in truth
    ], truth


def dataset_of(features, orders, **options):
    dataset = uf.Dataset.from_arrays(features, transcripts=orders, **options)
    return replace(dataset, vocabulary=VOCABULARY)


def warm_start(dataset, config, timed=None):
    """The warm start's last state."""
    *_, state = prepare(dataset, config, timed)[0].prepare(None)
    return state


def planned_labels(dataset, config, timed=None):
    """The likeliest action of each step of all videos, end to end."""
    targets = warm_start(dataset, config, timed)["targets"]
    return np.array(dataset.vocabulary)[targets["actions"][:, 0]]


def accuracy(alignments, truth):
    return np.mean(np.concatenate([each.labels for each in alignments]) == np.concatenate(truth))
