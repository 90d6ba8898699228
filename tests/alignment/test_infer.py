"""`uf.align`, under JAX's transformations."""

import json
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree
from jax.sharding import AbstractMesh, Mesh, NamedSharding, PartitionSpec

import usfgw_jax as uf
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
        return request.getfixturevalue("long_actions")[:3]
    video = json.loads((STORED / "expected.json").read_text())
    aligner = uf.load(STORED / "paper")
    aligner.model = aligner.model.replace(stride=3)
    return aligner, np.array(video["features"]), video["actions"]


def test_it_gives_the_aligners_plan(aligner, videos, problem):
    expected = aligner.align(problem[1], videos[0].actions)
    solution = uf.align(*problem[:2], indices(aligner, expected.actions))
    assert solution.converged
    assert abs(solution.plan - expected.plan).sum() < 1e-3


def test_under_shard_map_and_vmap_padding_changes_nothing_at_any_stride(strided):
    aligner, features, actions = strided
    stride, steps = aligner.stride, len(features) // aligner.stride
    lengths = np.array([steps * stride, (steps - 1) * stride + 1, (steps - 2) * stride - 1])
    expected = aligner.align([features[:n] for n in lengths], [actions] * 3)
    columns = indices(aligner, expected[0].actions)
    frame_mask = np.arange(len(features) + 7) < lengths[:, None]
    action_mask = np.tile(np.arange(8) < len(columns), (3, 1))
    batch = (
        np.where(frame_mask[..., None], pad(features, len(features) + 7), np.nan),
        np.where(action_mask, pad(columns, 8), -99),
    )
    mesh = Mesh(jax.devices()[:1], ("videos",))
    plans = np.array(over_devices(mesh)(aligner.model, *batch, frame_mask, action_mask).plan)
    for plan, alone in zip(plans, expected, strict=True):
        assert stride > 1 and abs(plan - pad(alone.step_plan, *plan.shape)).sum() < 1e-3


def test_gradients_of_the_plan_match_finite_differences_for_the_whole_model(problem):
    model, features, actions = problem
    rng = np.random.default_rng(0)
    weights = rng.normal(size=(len(features), len(actions)))
    model = jax.tree.map(np.float32, model)

    @jax.jit
    @jax.value_and_grad
    def measure(inputs):
        plan = uf.align(*inputs, actions, grad="implicit", epsilon=1.0).plan
        return (plan * weights).sum()

    point, unravel = ravel_pytree((model, features))
    unravel, point = jax.jit(unravel), np.array(point)
    gradient = np.concatenate([np.ravel(x) for x in jax.tree.leaves(measure(unravel(point))[1])])
    assert np.isfinite(gradient).all()
    leaves = jax.tree.leaves_with_path((model, features))
    names = np.repeat([jax.tree_util.keystr(p) for p, _ in leaves], [x.size for _, x in leaves])
    for part in "['frames']", "['actions']", ".scaler", ".durations", ".beta", ".smoothing", "[1]":
        own = gradient * (np.char.find(names, part) >= 0) * np.isfinite(point)
        change = 0.01 * own / np.linalg.norm(own)
        ahead, behind = (measure(unravel(point + sign * change))[0] for sign in (1, -1))
        print(part, (ahead - behind) / 2, gradient @ change)
        assert (ahead - behind) / 2 == pytest.approx(gradient @ change, rel=0.05), part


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


def test_a_traced_index_outside_the_vocabulary_fails(long_actions):
    aligner, features, _, _ = long_actions
    status = jax.jit(lambda actions: uf.align(aligner.model, features, actions).status)
    found = [int(status(jnp.array([1, other]))) for other in (2, 7, -1)]
    assert found == [uf.Status.CONVERGED, uf.Status.FAILED, uf.Status.FAILED]
