"""`uf.align`, under JAX's transformations."""

import json
from copy import copy
from functools import partial
from pathlib import Path

import jax
import numpy as np
import pytest
from jax.sharding import AbstractMesh, Mesh, NamedSharding, PartitionSpec

import usfgw_jax as uf
from tests.alignment.cases import jit
from usfgw_jax.runtime.batching import pad

STORED = Path(__file__).parent / "stored_runs"
SPLIT = PartitionSpec("videos")
align_batch = jax.vmap(uf.align, (None, 0, 0, 0, 0))


def over_devices(mesh):
    return jax.jit(
        jax.shard_map(
            align_batch, mesh=mesh, in_specs=(PartitionSpec(), *[SPLIT] * 4), out_specs=SPLIT
        )
    )


def indices(aligner, names):
    return np.array([aligner.vocabulary.index(name) for name in names])


@pytest.fixture(scope="module")
def problem(aligner, videos):
    return aligner.model, videos[0].features.read(), indices(aligner, videos[0].actions)


@pytest.fixture(params=["moments", "sample"])
def strided(request):
    """An aligner with several frames to a step, with features and actions for it."""
    if request.param == "moments":
        aligner, *video = request.getfixturevalue("long_actions")[:3]
        aligner, model = copy(aligner), aligner.model
        centring = model.scaler._replace(centring=np.ones_like(model.scaler.mean))
        aligner.model = model.replace(scaler=centring)
        return aligner, *video
    video = json.loads((STORED / "expected.json").read_text())
    aligner = uf.load(STORED / "paper")
    aligner.model = aligner.model.replace(stride=3)
    return aligner, np.array(video["features"]), video["actions"]


def test_it_gives_the_aligners_plan(aligner, videos, problem):
    expected = aligner.align(problem[1], videos[0].actions)
    solution = uf.align(*problem[:2], indices(aligner, expected.actions))
    assert int(solution.status) == uf.Status.CONVERGED
    assert abs(np.array(solution.plan) - expected.plan).sum() < 1e-3


def test_under_shard_map_and_vmap_padding_changes_nothing_at_any_stride(strided):
    aligner, features, actions = strided
    stride, steps = aligner.stride, len(features) // aligner.stride
    lengths = np.array([stride, steps * stride, (steps - 1) * stride + 1, (steps - 2) * stride - 1])
    expected = aligner.align([features[:n] for n in lengths[1:]], [actions] * 3)
    columns = indices(aligner, expected[0].actions)
    frame_mask = np.arange(len(features) + 7) < lengths[:, None]
    action_mask = np.tile(np.arange(8) < len(columns), (4, 1))
    batch = (
        np.where(frame_mask[..., None], pad(features, len(features) + 7), np.nan),
        np.where(action_mask, pad(columns, 8), -99),
    )
    mesh = Mesh(jax.devices()[:1], ("videos",))
    batch[1][0, 0] = len(aligner.vocabulary)  # traced, it cannot raise, but must not pass
    solutions = over_devices(mesh)(aligner.model, *batch, frame_mask, action_mask)
    assert (np.array(solutions.status) == uf.Status.FAILED).tolist() == [True, False, False, False]
    for plan, alone in zip(np.array(solutions.plan)[1:], expected, strict=True):
        assert stride > 1 and abs(plan - pad(alone.step_plan, *plan.shape)).sum() < 1e-3


def test_gradients_of_the_plan_match_finite_differences_for_the_whole_model(problem):
    model, features, actions = problem
    rng = np.random.default_rng(0)
    weights = rng.normal(size=(len(features), len(actions)))
    model = jax.tree.map(np.float32, model)

    @jit
    @jax.value_and_grad
    def measure(inputs):
        plan = uf.align(*inputs, actions, grad="implicit", epsilon=1.0).plan
        return (plan * weights).sum()

    leaves, tree = jax.tree.flatten_with_path((model, features))
    names, point = [jax.tree_util.keystr(path) for path, _ in leaves], [x for _, x in leaves]
    gradient = list(map(np.array, jax.tree.leaves(measure(tree.unflatten(point))[1])))
    assert all(np.isfinite(each).all() for each in gradient)
    for part in "['frames']", "['actions']", ".scaler", ".durations", ".beta", ".smoothing", "[1]":
        own = [each * (part in name) for name, each in zip(names, gradient, strict=True)]
        slope = np.linalg.norm(np.concatenate(own, None))
        ahead, behind = (
            float(measure(tree.unflatten(x + step * y for x, y in zip(point, own, strict=True)))[0])
            for step in (0.01 / slope, -0.01 / slope)
        )
        assert (ahead - behind) / 0.02 == pytest.approx(slope, rel=0.05), part


def test_it_exports_for_accelerators_with_full_precision(aligner):
    mesh = AbstractMesh((4,), ("videos",))
    spec = partial(jax.ShapeDtypeStruct, sharding=NamedSharding(mesh, SPLIT))
    batch = (
        spec((8, 64, 16), "float32"),
        spec((8, 4), "int32"),
        spec((8, 64), bool),
        spec((8, 4), bool),
    )
    exported = jax.export.export(over_devices(mesh), platforms=["cuda", "tpu"])(
        aligner.model, *batch
    )
    program = exported.mlir_module()
    assert exported.nr_devices == 4
    assert "callback" not in program and "all_reduce" not in program
    products = [line for line in program.splitlines() if "stablehlo.dot_general" in line]
    assert products and all("HIGHEST" in line for line in products)


def test_bad_input_is_named(aligner, problem):
    model, features, actions = problem
    for arguments, message in [
        ((aligner, features, actions), "`model` must be"),
        ((model, features.T, actions), "by 16 channels"),
        ((model, features, ["whisk"]), "list of indices"),
        ((model, features, []), "list of indices"),
        ((model, features, [0, 9]), "from 0 to 8, but is 9"),
        ((model, features, [-1]), "from 0 to 8, but is -1"),
        ((model, features, actions, [True]), "`frame_mask` must have"),
        ((model, features, actions, None, [True]), "`action_mask` must have"),
    ]:
        with pytest.raises(uf.InputError, match=message):
            uf.align(*arguments)
