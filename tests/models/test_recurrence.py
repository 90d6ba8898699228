import flax.linen as nn
import jax
import numpy as np
from jax.sharding import Mesh
from jax.sharding import PartitionSpec as P
from jax.test_util import check_grads

from usfgw_jax.models.recurrence import GRU

SIZE = 4
FRAMES = np.random.default_rng(0).normal(size=(9, 3)).astype(np.float32)
ALL = np.ones(len(FRAMES), bool)


def random_parameters():
    rng = np.random.default_rng(1)
    shapes = jax.eval_shape(GRU(SIZE).init, jax.random.key(0), FRAMES, ALL)
    return jax.tree.map(lambda x: rng.normal(size=x.shape).astype(np.float32), shapes)


def test_it_is_the_gru_of_flax():
    ours = random_parameters()
    kernels = np.split(ours["params"]["Dense_0"]["kernel"], 3, axis=1)
    biases = np.split(ours["params"]["Dense_0"]["bias"], 3)
    recurrent = np.split(ours["params"]["recurrent"], 3, axis=1)
    cell = {}
    # Flax's update gate keeps the old state where ours takes the new one, so its sign is turned.
    for place, (gate, sign) in enumerate([("r", 1), ("z", -1), ("n", 1)]):
        cell[f"i{gate}"] = {"kernel": sign * kernels[place], "bias": sign * biases[place]}
        cell[f"h{gate}"] = {"kernel": sign * recurrent[place]}
    cell["hn"]["bias"] = np.zeros(SIZE, np.float32)

    expected = jax.jit(nn.RNN(nn.GRUCell(SIZE)).apply)({"params": {"cell": cell}}, FRAMES)
    np.testing.assert_allclose(jax.jit(GRU(SIZE).apply)(ours, FRAMES, ALL), expected, atol=1e-5)


def test_the_state_passes_over_padding():
    run, parameters = jax.jit(GRU(SIZE).apply), random_parameters()
    real = np.array([0, 1, 1, 0, 0, 1, 1, 1, 0], bool)
    expected = run(parameters, FRAMES[real], ALL[real])
    np.testing.assert_allclose(run(parameters, FRAMES, real)[real], expected, atol=1e-6)


def test_its_derivative_matches_finite_differences():
    inputs, mask = np.random.default_rng(0).normal(size=(6, 2)), np.arange(6) != 3
    with jax.enable_x64():
        params = jax.tree.map(np.float64, GRU(3).init(jax.random.key(0), inputs, mask))
        check_grads(jax.jit(lambda *x: GRU(3).apply(*x, mask)), (params, inputs), order=1)


def test_it_runs_under_shard_map_with_its_checks_on():
    mesh, parameters = Mesh(jax.devices()[:1], "videos"), random_parameters()
    run = jax.vmap(lambda frames: GRU(SIZE).apply(parameters, frames, ALL))
    sharded = jax.shard_map(run, mesh=mesh, in_specs=P("videos"), out_specs=P("videos"))
    np.testing.assert_allclose(jax.jit(sharded)(FRAMES[None]), run(FRAMES[None]), atol=1e-6)
