import json
import signal
import subprocess
import sys

import filelock
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from tests.training.processes import launch, wait
from tests.training.toy import Toy, assert_same_model
from usfgw_jax.errors import InputError
from usfgw_jax.training.loop import fit
from usfgw_jax.training.model import load_model


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def checkpoints(folder):
    return sorted((folder / "checkpoints").glob("[0-9]*"))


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
    worker = launch("-m", "tests.training.worker", "--out", tmp_path, "--trouble", trouble)
    assert message in wait(worker, status=status)[0]
    saved = [int(path.name) for path in checkpoints(tmp_path)]
    assert saved in ([[8], [9], [10]] if trouble == "terminate" else [[1, 2]])
    assert len(assert_resumes_as_unbroken(tmp_path, unbroken).loaded) == 24 - saved[-1]
    assert sorted((tmp_path / "checkpoints").iterdir()) == checkpoints(tmp_path)


def flip_a_bit(checkpoint):
    path, content = max(contents(checkpoint / "d").items(), key=lambda item: len(item[1]))
    path.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))


def truncate_files(checkpoint):
    for path, content in contents(checkpoint).items():
        path.write_bytes(content[: len(content) // 2])


@pytest.mark.parametrize(
    "damage", [flip_a_bit, truncate_files, lambda path: (path / "_METADATA").unlink()]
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
    task.inputs[5, 0] = np.nan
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
        ('"format_version": 1', '"format_version": 2', "has format 2.*upgrade"),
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
    with pytest.raises(InputError, match=r"is unfinished.*--resume"):
        load_model(interrupted, "alignment")
    with pytest.raises(InputError, match="no such folder"):
        load_model(interrupted / "nowhere", "alignment")
