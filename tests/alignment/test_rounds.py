"""The warm start as pure functions, and what its driver asks of a device."""

import gc
from collections import Counter
from dataclasses import replace

import jax
import numpy as np
import pytest

import usfgw_jax as uf
from tests.alignment.cases import VOCABULARY, dataset_of, jit, random_orders, videos_of, warm_start
from usfgw_jax.alignment.pipeline.labels import Label
from usfgw_jax.alignment.pipeline.train import prepare
from usfgw_jax.alignment.warm_start import rounds
from usfgw_jax.alignment.warm_start.descriptors import WINDOW, Describer, statistics_size
from usfgw_jax.alignment.warm_start.state import Video
from usfgw_jax.runtime.batching import pad

ORDERS = random_orders()
FEATURES, TRUTH = videos_of(ORDERS, (10, 20))


def batch_of(padding):
    def video(index):
        steps, mask = np.float32(FEATURES[index] / 1.4), np.arange(64) < len(FEATURES[index])
        actions = np.unique([VOCABULARY.index(name) for name in ORDERS[index]])
        return Video(
            steps=np.where(mask[:, None], pad(steps, 64), np.float32(padding)),
            weights=np.float32(mask),
            length=mask.sum(),
            actions=np.append(actions, padding),
            listed=np.arange(4) < 3,
            allowed=np.ones((64, 4), np.float32),
            pins=np.full(64, -1),
            chain=Label(actions).chain(4),
            fold=index % 16,
        )

    return jax.tree.map(lambda *rows: np.stack(rows), *map(video, range(len(ORDERS))))


@pytest.fixture(scope="module")
def first_state(quick):
    rng, frames = np.random.default_rng(0), np.float32(np.concatenate(FEATURES) / 1.4)
    windows = frames[rng.integers(len(frames) - WINDOW, size=(1024, 1)) + np.arange(WINDOW)]
    size = statistics_size(16), quick.fourier_features
    describer = jit(Describer.fit)(windows, rng.normal(size=size), rng.random(size[1]))

    def first_state(batch):
        survey = jit(rounds.survey, static_argnums=2)(describer, batch, len(VOCABULARY))
        return jit(rounds.init)(quick, describer, survey, np.int32(0))

    return first_state


def test_steps_find_the_actions_whatever_the_padding_holds(quick, first_state):
    def shares(batch):
        state = first_state(batch)
        for _ in range(quick.warm_start_rounds):
            state, plans = jit(rounds.step)(quick, state, batch)
        return np.array(plans.shares)[batch.weights > 0]

    batch = batch_of(padding=0)
    found = shares(batch)
    np.testing.assert_allclose(found[:, :3].sum(1), 1, atol=1e-4)
    np.testing.assert_allclose(shares(batch_of(padding=5)), found, atol=1e-4)
    actions = batch.actions.repeat(batch.length, 0)[range(len(found)), found.argmax(1)]
    assert np.mean(np.array(VOCABULARY)[actions] == np.concatenate(TRUTH)) > 0.95


def test_an_accelerator_gets_its_own_program_which_solves_the_videos_together(quick, first_state):
    batch, loops = batch_of(padding=0), {}
    for platform in "cpu", "cuda", "tpu":
        export = jax.export.export(jax.jit(rounds.step), platforms=[platform])
        program = export(quick, first_state(batch), batch).mlir_module()
        assert "callback" not in program
        loops[platform] = program.count("stablehlo.while")
    assert loops["cuda"] == loops["cpu"] - 1


@pytest.mark.parametrize("change", [{"beta": 0.3}, {"tau": (np.inf, 5.0)}, {"epsilon": 0.5}])
def test_the_solvers_settings_change_what_training_aims_at_and_compile_nothing(
    quick, change, caplog
):
    dataset = dataset_of(FEATURES, ORDERS)
    before = warm_start(dataset, quick)["targets"]["weights"]
    with jax.log_compiles():
        after = warm_start(dataset, replace(quick, **change))["targets"]["weights"]
    assert abs(after - before).max() > 0.05
    assert "Compiling" not in caplog.text


def test_a_sweep_of_seeds_keeps_no_further_programs(generated, quick, videos):
    def programs_after(aligner):
        aligner.align_videos(videos)
        gc.collect()
        return len(jax.devices()[0].client.live_executables())

    before = programs_after(uf.train(generated, quick))
    assert programs_after(uf.train(generated, replace(quick, seed=1))) <= before


def test_a_round_makes_as_many_dispatches_and_transfers_for_many_videos_as_for_one(quick, tmp_path):
    def count_events(orders):
        dataset = dataset_of(videos_of(orders, (8, 13))[0], orders)
        states = prepare(dataset, replace(quick, supervision="transcript"))[0].prepare(None)
        next(states), next(states)
        with jax.profiler.trace(folder := tmp_path / str(len(orders))):
            next(states)
        profile = jax.profiler.ProfileData.from_file(str(*folder.rglob("*.xplane.pb")))
        names = [e.name for plane in profile.planes for line in plane.lines for e in line.events]
        kinds = "PjitFunction", "DevicePut", "np.asarray(jax.Array)"
        return Counter(kind for name in names for kind in kinds if name.startswith(kind))

    few, many = count_events([list("abcdab")]), count_events(ORDERS)
    assert len(few) == 3 and many == few
