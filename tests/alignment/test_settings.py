"""A setting is checked once, has an effect or is refused, and has a flag."""

from dataclasses import fields, replace

import jax
import numpy as np
import pytest

import usfgw_jax as uf
from tests.alignment.cases import as_flags, usfgw
from usfgw_jax.alignment.pipeline import train as training

CHANGES = [
    {
        "seed": 3,
        "supervision": "transcript",
        "has_background": False,
        "stride": 2,
        "pooling": "mean",
        "components": None,
        "centre_videos": True,
        "hidden_sizes": (8, 4),
        "action_sizes": (5,),
        "latent_size": 3,
        "probabilistic": True,
        "dropout": 0.11,
        "bandwidth": 2.5,
        "smoothing": 0.12,
        "beta": 0.13,
        "tau": (np.inf, 0.14),
        "epsilon": 0.16,
        "tol": 0.017,
        "max_iterations": 7,
        "grad": "unroll",
        "warm_start_rounds": 2,
        "warm_starts": 5,
        "phases": 7,
        "fourier_features": 9,
        "likelihood_weight": 0.18,
        "occurrence_weight": 0.19,
        "loss": "transport",
        "gamma": 2.0,
        "reconstruction_weight": 0.21,
        "window": None,
        "jitter": 0.0,
        "batch_size": 3,
        "epochs": 1,
        "min_steps": 11,
        "learning_rate": 0.022,
        "annealed": False,
        "momentum": 0.23,
        "weight_decay": 0.24,
        "inference": "nearest",
        "prior_correction": False,
        "position_weight": 0.26,
        "merged_length": 4,
        "boundaries": "steps",
    },
    {
        "rate": 2.0,
        "context": "gru",
        "kernel": "cosine",
        "order_weight": 0.3,
        "method": "appendix",
        "epsilon": 0.0,
    },
]


@pytest.fixture
def config_of(generated, monkeypatch):
    """The config that `usfgw train` trains with, given a preset and a flag for each change."""
    configs = []
    monkeypatch.setattr(training, "train", lambda _, config, **__: configs.append(config))

    def run(preset, changes):
        flags = as_flags(changes)
        assert usfgw("train", generated, "--out", "unused", "--preset", preset, *flags) == 0
        return configs.pop()

    return run


def test_every_setting_is_a_flag(config_of):
    assert {name for each in CHANGES for name in each} == {f.name for f in fields(uf.Config)}
    for changes in CHANGES:
        assert config_of("default", changes) == uf.Config(**changes) != uf.Config()


@pytest.mark.parametrize("changes", [{}, {"rate": None}, {"annealed": True, "components": 8}])
def test_flags_change_the_chosen_preset(config_of, changes):
    assert config_of("paper", changes) == uf.Config.paper(**changes)


def test_a_config_is_a_pytree_of_its_real_numbers():
    config = uf.Config()
    assert jax.tree.structure(replace(config, beta=0.5)) == jax.tree.structure(config)
    assert jax.tree.structure(replace(config, context="gru")) != jax.tree.structure(config)
    assert jax.tree.map(lambda x: x, config) == config
    assert jax.tree.map(lambda x: -x, config).beta == -config.beta  # as a gradient may be


@pytest.mark.parametrize(
    "setting",
    [
        {"beta": 1.5},
        {"beta": None},
        {"stride": 0},
        {"stride": 1.5},
        {"seed": -1},
        {"seed": 2**31},
        {"hidden_sizes": 64},
        {"gamma": float("nan")},
        {"beta": "high"},
        {"loss": "hinge"},
        {"tau": (1, 2, 3)},
        {"tol": None},
        {"annealed": "yes"},
        # These break the solver's rules between settings.
        {"method": "appendix"},
        {"grad": "implicit", "epsilon": 0},
        # These would have no effect.
        {"position_weight": 50, "kernel": "rbf"},
        {"smoothing": 0.77, "kernel": "rbf"},
        {"order_weight": 0.77},
        {"dropout": 0.77, "context": "gru"},
        {"rate": 7.0, "stride": 2},
        {"phases": 7, "warm_start_rounds": 0, "loss": "transport", "window": None},
    ],
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(uf.InputError, match=next(iter(setting))):
        uf.Config(**setting)


@pytest.mark.parametrize(
    "setting",
    [
        {"method": "appendix"},
        {"beta": None},
        {"position_weight": 50, "kernel": "rbf"},
        {"order_weight": 0.77},
        {"stride": 3},
    ],
)
def test_a_trained_model_refuses_them_too(aligner, setting):
    with pytest.raises(uf.InputError, match=next(iter(setting))):
        aligner.with_settings(**setting)


@pytest.mark.parametrize(
    "setting", [{"beta": 0.3}, {"beta": 0}, {"tau": (np.inf, 9)}, {"position_weight": 2.0}]
)
def test_a_new_number_changes_the_plan_and_compiles_nothing(aligner, videos, setting, caplog):
    arguments = videos[0].features.read(), videos[0].actions
    before = aligner.align(*arguments).plan
    with jax.log_compiles():
        after = aligner.with_settings(**setting).align(*arguments).plan
    assert abs(after - before).sum() > 0.01
    assert "Compiling" not in caplog.text
