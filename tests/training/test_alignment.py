"""The loop's promises, kept by the real commands and the real step, on generated data."""

import signal

import jax
import numpy as np
import pytest
from jax.extend.core import jaxprs_in_params
from jax.sharding import AbstractMesh, NamedSharding

from tests.alignment.cases import usfgw
from tests.training.processes import launch, two_hosts, wait
from tests.training.toy import assert_same_model
from usfgw_jax.alignment.config import Config
from usfgw_jax.alignment.pipeline.train import prepare
from usfgw_jax.data.folder.open import open_dataset
from usfgw_jax.data.generated import generate_dataset
from usfgw_jax.runtime.devices import AXIS, COPIED, SPLIT
from usfgw_jax.training.batches import Schedule
from usfgw_jax.training.dispatches import gather_dispatches
from usfgw_jax.training.model import load_model
from usfgw_jax.training.optimizer import StorableOptimizer
from usfgw_jax.training.step import Constants, Learner, build_steps
from usfgw_jax.training.task import Task

COMMAND = "import sys; from usfgw_jax.cli.main import main; sys.exit(main())"
KILLED = "from tests.training.worker import *; kill_in_the_third_save();" + COMMAND
# After the command, the processes align other videos, and not as many times.
THEN_ALONE = """
import sys, jax, usfgw_jax as uf
from usfgw_jax.cli.main import main

assert main() == 0 and jax.process_count() == 2
aligner, videos = uf.load(sys.argv[2]), uf.open_dataset(sys.argv[3], part="train").videos
mine = videos[1:3] if jax.process_index() else videos[:1]
print([aligner.align(v.features.read(), v.actions).labels.tolist() for v in mine], file=sys.stderr)
"""


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    """Seven videos to train on and ten in all, which divide evenly among no four devices."""
    return generate_dataset(tmp_path_factory.mktemp("data"), videos=10, actions=4, frames=40)


def start(program, *arguments, devices=1):
    return launch("-c", program, *arguments, devices=devices)


@pytest.fixture(scope="module")
def train(dataset):
    return lambda out, *flags, steps=20: ("train", dataset, "--out", out, "--steps", steps, *flags)


@pytest.fixture(scope="module")
def default_run(train, tmp_path_factory):
    folder = tmp_path_factory.mktemp("default")
    assert usfgw(*train(folder)) == 0
    return folder


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.slow
def test_a_killed_command_resumes_to_the_same_bytes(
    preset, train, tmp_path, capsys, caplog, monkeypatch
):
    monkeypatch.setattr(Task, "steps_per_dispatch", 1)  # as in the killed process: it sets a shape
    unbroken, killed = tmp_path / "unbroken", tmp_path / "killed"
    assert usfgw(*train(unbroken, "--preset", preset)) == 0
    wait(start(KILLED, *train(killed, "--preset", preset)), status=-signal.SIGKILL)
    assert usfgw(*train(killed, "--preset", preset, "--seed", 1, "--resume")) == 2
    assert "seed was 0 and is now 1" in capsys.readouterr().err
    assert usfgw(*train(killed, "--preset", preset, "--resume")) == 0
    assert "after step 2" in caplog.text
    for name in ("model.safetensors", "metrics.jsonl"):
        assert (killed / name).read_bytes() == (unbroken / name).read_bytes()


@pytest.mark.slow
def test_two_hosts_of_two_devices_train_as_one_device(train, tmp_path):
    """Few steps: the plans differ by rounding, which in time tips some ReLU the other way."""
    one, four = tmp_path / "one", tmp_path / "four"
    assert usfgw(*train(one, steps=4)) == 0
    wait(*(start(COMMAND, *train(four, *flags, steps=4), devices=2) for flags in two_hosts()))
    assert_same_model(load_model(four, "alignment"), load_model(one, "alignment"), 1e-4)


def test_two_hosts_share_the_command_but_each_aligner_is_local(dataset, default_run, tmp_path):
    def align(out):
        return "align", default_run, dataset, "--part", "train", "--out", tmp_path / out

    def labels(out):
        return {path.stem: path.read_text() for path in (tmp_path / out).glob("generated*.txt")}

    assert usfgw(*align("alone")) == 0
    logs = wait(*(start(THEN_ALONE, *align(f"host{f[-1]}"), *f, devices=2) for f in two_hosts()))
    assert len(labels("alone")) == 7
    assert labels("host0") == labels("alone")
    assert not (tmp_path / "host1").exists()
    expected = [text.split() for _, text in sorted(labels("alone").items())]
    assert str(expected[:1]) in logs[0] and str(expected[1:3]) in logs[1]


def placed(tree, sharding):
    shapes = jax.eval_shape(lambda tree: tree, tree)
    return jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=sharding), shapes)


def equations(jaxpr, loops=0):
    for equation in jaxpr.eqns:
        yield equation, loops
        for inner in jaxprs_in_params(equation.params):
            yield from equations(inner, loops + (equation.primitive.name in ("while", "scan")))


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_the_step_lowers_for_accelerators_and_its_loops_never_synchronise(preset, dataset):
    config = Config.preset(preset, min_steps=20, epochs=0)
    task, _ = prepare(open_dataset(dataset, part="train"), config)
    params, state, rows = task.start(*list(task.prepare(None))[-1:])
    constants = Constants(state, task.resident(state), np.zeros(2, np.uint32))
    shares = Schedule(task.examples, 8, 0).shares(range(1), 8, slice(None))
    [(_, inputs)] = gather_dispatches(task, shares, state, ragged=False)
    optimizer = StorableOptimizer(task.optimizer, params)
    learner = Learner(params, jax.eval_shape(optimizer.init, params), rows)
    mesh = AbstractMesh((4,), (AXIS,))
    inputs = placed(inputs, NamedSharding(mesh, SPLIT))
    arguments = *placed((learner, constants), NamedSharding(mesh, COPIED)), inputs
    step = build_steps(task, mesh)

    exported = jax.export.export(step, platforms=["cuda", "tpu"])(*arguments)
    assert exported.nr_devices == 4
    assert "callback" not in exported.mlir_module()

    found = list(equations(step.trace(*arguments).jaxpr))
    # The outermost loop is the one over steps.
    inside = {equation.primitive.name for equation, loops in found if loops > 1}
    outside = {equation.primitive.name for equation, loops in found if loops == 1}
    assert "psum" in outside
    assert bool(inside) == (preset == "paper")
    assert not {name for name in inside if name.startswith(("psum", "pmax", "pmin", "all_"))}
    precisions = [e.params["precision"] for e, _ in found if "precision" in e.params]
    assert precisions
    assert np.all(np.array(precisions) == jax.lax.Precision.HIGHEST)
