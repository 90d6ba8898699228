import json
import os
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import filelock
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from tests.training.processes import launch, wait
from tests.training.toy import Prepared, Toy, assert_same_model, interrupt_at
from usfgw_jax.data.generated import generate_dataset
from usfgw_jax.errors import InputError
from usfgw_jax.training.loop import fit
from usfgw_jax.training.model import load_model


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def checkpoints(folder):
    return sorted((folder / "checkpoints").glob("[0-9]" * 8))


def assert_resumes_as_unbroken(folder, unbroken):
    task = Toy()
    assert_same_model(task.fit(folder, resume=True), unbroken[1])
    for name in ("model.safetensors", "metrics.jsonl"):
        assert (folder / name).read_bytes() == (unbroken[0] / name).read_bytes()
    return task


def test_ctrl_c_saves_and_the_run_resumes_exactly(interrupted, unbroken):
    older, newest = checkpoints(interrupted)
    assert int(older.name) + 1 == int(newest.name) < 24
    task = assert_resumes_as_unbroken(interrupted, unbroken)
    assert (task.starts, len(task.loaded)) == (0, 24 - int(newest.name))
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


@pytest.mark.parametrize(
    ("trouble", "status", "message"),
    [
        ("kill", -signal.SIGKILL, ""),
        ("terminate", 128 + signal.SIGTERM, "Saved after step"),
        ("full", 1, "earlier checkpoints are whole"),
    ],
)
def test_a_process_that_ends_early_resumes_exactly(trouble, status, message, tmp_path, unbroken):
    arguments = "-m", "tests.training.worker", "--out", tmp_path, "--trouble", trouble
    worker = launch(*arguments, JAX_PLATFORMS=os.environ.get("JAX_PLATFORMS", ""))  # as here
    assert message in wait(worker, status=status)[0]
    saved = [int(path.name) for path in checkpoints(tmp_path)]
    assert saved in ([[8], [9], [10]] if trouble == "terminate" else [[1, 2]])
    assert len(assert_resumes_as_unbroken(tmp_path, unbroken).loaded) == 24 - saved[-1]
    assert sorted((tmp_path / "checkpoints").iterdir()) == checkpoints(tmp_path)


def flip_a_bit(checkpoint):
    path, content = max(contents(checkpoint / "default/d").items(), key=lambda item: len(item[1]))
    path.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))


def truncate_files(checkpoint):
    for path, content in contents(checkpoint).items():
        path.write_bytes(content[: len(content) // 2])


@pytest.mark.parametrize(
    "damage", [flip_a_bit, truncate_files, lambda path: (path / "default/_METADATA").unlink()]
)
def test_a_damaged_checkpoint_gives_way_to_the_one_before(damage, interrupted, unbroken, caplog):
    older, newest = checkpoints(interrupted)
    damage(newest)
    with (interrupted / "metrics.jsonl").open("a") as log:
        log.write('{"step": 1')
    assert len(assert_resumes_as_unbroken(interrupted, unbroken).loaded) == 24 - int(older.name)
    assert f"{newest} is damaged" in caplog.text
    assert [int(path.name) for path in checkpoints(interrupted)] == [int(older.name), 24]


def test_with_every_checkpoint_damaged_training_starts_again(interrupted, unbroken, caplog):
    for checkpoint in checkpoints(interrupted):
        truncate_files(checkpoint)
    assert assert_resumes_as_unbroken(interrupted, unbroken).starts == 1
    assert "starting from the first step" in caplog.text


def test_resuming_a_finished_run_trains_nothing(finished, unbroken):
    assert assert_resumes_as_unbroken(finished, unbroken).loaded == []


def test_a_damaged_model_is_noticed_and_made_again(finished, unbroken):
    path = finished / "model.safetensors"
    whole = path.read_bytes()
    for damaged in (b"", whole[:-4], whole[:-1] + bytes([whole[-1] ^ 1])):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match=r"model\.safetensors is damaged"):
            load_model(finished, "alignment")
    assert assert_resumes_as_unbroken(finished, unbroken).loaded == []


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.settings["solver"].update(tau=1), r"solver.tau was \[inf, 0.1\] and is now 1"),
        (lambda d: d.about.update(width=4), "width was 3 and is now 4"),
        (lambda d: d.data.pop(), "clip12 is missing"),
        (lambda d: d.data.reverse(), "another order"),
        (lambda d: d.data[2].labels.append("sit"), "the labels of clip2 have changed"),
    ],
)
def test_resuming_with_a_difference_is_refused_by_name(change, message, interrupted):
    before, description = contents(interrupted), Toy().describe()
    change(description)
    with pytest.raises(InputError, match=message):
        fit(Toy(), description, interrupted, resume=True)
    assert contents(interrupted) == before


def test_resuming_with_another_optimiser_is_refused(interrupted):
    task = Toy()
    task.optimizer = optax.sgd(0.1, momentum=0.9)
    with pytest.raises(InputError, match="another optimiser"):
        task.fit(interrupted, resume=True)


def test_one_changed_feature_value_is_noticed(interrupted):
    task = Toy()
    task.inputs[4, 1] += 1e-3
    with pytest.raises(InputError, match="the features of clip4 have changed"):
        task.fit(interrupted, resume=True)


@pytest.mark.parametrize("run", ["finished", "interrupted"])
def test_a_run_is_not_overwritten_unasked(run, request):
    folder = request.getfixturevalue(run)
    before = contents(folder)
    with pytest.raises(InputError, match="already holds a run"):
        Toy().fit(folder)
    assert contents(folder) == before


def test_overwriting_replaces_the_run_and_spares_other_files(finished):
    (finished / "notes.txt").write_text("mine")
    model = Toy(steps=2).fit(finished, overwrite=True)
    assert_same_model(load_model(finished, "alignment"), model)
    assert [int(path.name) for path in checkpoints(finished)] == [2]
    assert len((finished / "metrics.jsonl").read_text().splitlines()) == 2
    assert (finished / "notes.txt").read_text() == "mine"


def test_a_run_that_never_learns_is_an_error_and_overwrites_nothing(finished):
    class Diverged(Toy):
        def loss(self, *arguments):
            outcome = super().loss(*arguments)
            return outcome._replace(loss=outcome.loss * jnp.nan)

    before = contents(finished)
    with pytest.raises(InputError, match="not finite for 24 steps in a row"):
        Diverged().fit(finished, overwrite=True)
    assert contents(finished) == before


def test_bad_features_leave_no_folder(tmp_path):
    task = Toy()
    task.inputs[5, 0] = np.inf
    with pytest.raises(InputError, match="clip5"):
        task.fit(tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("name", ["thesis.tex", "run.json", "model.safetensors"])
@pytest.mark.parametrize("options", [{}, {"overwrite": True}, {"resume": True}])
def test_a_folder_that_is_no_run_is_left_alone(name, options, tmp_path):
    (tmp_path / name).write_text("{}")
    with pytest.raises(InputError, match="not a training run"):
        Toy().fit(tmp_path, **options)
    assert contents(tmp_path) == {tmp_path / name: b"{}"}


def test_two_commands_cannot_write_one_run(interrupted):
    with filelock.FileLock(interrupted / ".lock"):
        for options in ({"resume": True}, {"overwrite": True}):
            with pytest.raises(InputError, match="another command is writing"):
                Toy().fit(interrupted, **options)


def test_the_lock_is_held_while_training(tmp_path):
    class Rival(Toy):
        def start(self):
            return Toy().fit(tmp_path)

    with pytest.raises(InputError, match="another command is writing"):
        Rival().fit(tmp_path)


def test_a_model_comes_back_as_it_was_saved(unbroken):
    model = load_model(unbroken[0], "alignment")
    assert_same_model(model, unbroken[1])
    assert model.settings == {"steps": 24, "solver": {"tau": [np.inf, 0.1]}}
    assert model.about == {"width": 3}
    json.loads((unbroken[0] / "run.json").read_text(), parse_constant=pytest.fail)


def test_a_model_opens_without_jax_or_orbax(unbroken):
    program = (
        "import sys; from usfgw_jax.training.model import load_model;"
        "load_model(sys.argv[1], 'alignment'); assert not {'jax', 'orbax'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program, unbroken[0]], check=True)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format_version": 2', '"format_version": 3', "has format 3.*upgrade"),
        ('"alignment"', '"retrieval"', "a run for retrieval, not for alignment"),
        ('"settings"', '"other"', "no valid 'settings'"),
        ('"width": 3', '"width": 4', "has changed since training"),
        ("{", "", r"run\.json is damaged"),
    ],
)
def test_a_run_that_cannot_be_opened_says_why(old, new, message, finished):
    record = finished / "run.json"
    record.write_text(record.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        load_model(finished, "alignment")


def test_a_missing_or_unfinished_run_says_so(interrupted):
    with pytest.raises(InputError, match=r"is unfinished.*resume=True"):
        load_model(interrupted, "alignment")
    with pytest.raises(InputError, match="no such folder"):
        load_model(interrupted / "nowhere", "alignment")


@pytest.fixture(scope="module")
def prepared():
    return Prepared().fit()


@pytest.mark.parametrize("last_round", [2, 4])
def test_a_signal_in_the_warm_start_loses_no_round(last_round, prepared, tmp_path):
    with pytest.raises(SystemExit):
        Prepared(interrupt_at(last_round, signal.SIGTERM)).fit(tmp_path)
    with pytest.raises(InputError, match="already holds a run"):
        Prepared().fit(tmp_path)
    task = Prepared()
    assert_same_model(task.fit(tmp_path, resume=True), prepared)
    assert task.rounds == list(range(last_round + 1, 5))


def test_learnt_facts_join_the_model_and_do_not_hinder_resuming(tmp_path):
    models = [Prepared().fit(tmp_path), Prepared().fit(tmp_path, resume=True)]
    for model in (*models, load_model(tmp_path, "alignment")):
        assert model.about == {"width": 30, "rounds": 4}


def test_the_old_model_stays_until_its_replacement_is_finished(finished, unbroken):
    def replacement(**options):
        task = Toy(steps=30, **options)
        task.steps_per_dispatch = 2
        return task

    with pytest.raises(KeyboardInterrupt):
        replacement(after_load=interrupt_at(12)).fit(finished, overwrite=True)
    assert_same_model(load_model(finished, "alignment"), unbroken[1])
    task = replacement()
    task.fit(finished, resume=True)
    assert task.starts == 0
    assert_same_model(load_model(finished, "alignment"), Toy(steps=30).fit())
    assert {path.name for path in finished.glob("[!.]*")} == {
        *("run.json", "data.json", "model.safetensors", "metrics.jsonl", "checkpoints")
    }


def test_any_optax_optimiser_resumes_exactly(tmp_path):
    """This one holds a random key, masked moments, half precision and a history of the loss."""

    def task(**options):
        toy = Toy(**options)
        toy.steps_per_dispatch = 2
        toy.optimizer = optax.chain(
            optax.add_noise(0.01, 0.5, key=jax.random.key(3)),
            optax.masked(optax.ema(0.5), lambda params: jax.tree.map(lambda _: False, params)),
            optax.inject_hyperparams(optax.adam, "mu_dtype")(0.05, mu_dtype=jnp.bfloat16),
            optax.contrib.reduce_on_plateau(patience=2),
        )
        return toy

    with pytest.raises(KeyboardInterrupt):
        task(after_load=interrupt_at(12)).fit(tmp_path)
    resumed = task()
    assert_same_model(resumed.fit(tmp_path, resume=True), task().fit())
    assert resumed.starts == 0


def upgrade(stored):
    def renamed(arrays):
        return arrays and arrays | {"state": arrays["state"] | {"added": np.float32(7)}}

    settings, about = stored.settings | {"added": (1, 2)}, stored.about | {"added": True}
    return type(stored)(settings, about, renamed(stored.model), renamed(stored.checkpoint))


@pytest.mark.parametrize("state", ["finished", "unfinished"])
def test_a_run_of_format_1_is_upgraded_and_resumes(state, tmp_path):
    folder = shutil.copytree(Path(__file__).with_name("format_1") / state, tmp_path / "run")

    def resume(task):
        task.steps_per_dispatch = 1
        description = replace(task.describe(added=(1, 2)), upgrade=upgrade)
        description.about.update(added=True, not_noted_by_format_1=1)
        return fit(task, description, folder, resume=True)

    if state == "unfinished":  # and then it holds a checkpoint of each format
        with pytest.raises(KeyboardInterrupt):
            resume(Toy(after_load=interrupt_at(16)))
    task = Toy()
    for model in (resume(task), load_model(folder, "alignment", upgrade)):
        assert (model.settings["added"], model.about["added"]) == ([1, 2], True)
        assert model.arrays["state"]["added"] == 7
        assert model.arrays["rows"]["visits"].tolist() == [8] * 13
    assert task.starts == 0


def test_training_leaves_the_root_logger_alone(tmp_path):
    program = (
        "import logging, sys, usfgw_jax as uf; from tests.training.toy import Toy;"
        "uf.train; Toy(steps=1).fit(sys.argv[1]); assert not logging.root.handlers"
    )
    wait(launch("-c", program, tmp_path))


def test_a_bucket_is_refused_before_any_work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    task = Toy()
    with pytest.raises(InputError, match="gs://bucket/run is not a local path"):
        task.fit("gs://bucket/run")
    assert (task.starts, list(tmp_path.iterdir())) == (0, [])


def test_a_run_is_kept_out_of_a_datasets_features(tmp_path):
    features = generate_dataset(tmp_path, videos=4, frames=20) / "features"
    with pytest.raises(InputError, match="dataset"):
        Toy().fit(features / "run")
    assert not (features / "run").exists()
