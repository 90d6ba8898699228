"""What can be shown about accelerators and meshes on a CPU."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import Mesh, PartitionSpec

import usfgw_jax as uf
from tests.transport.cases import codes
from usfgw_jax.transport import numerics
from usfgw_jax.transport.entropic import entropic_transport


def loss(frames, grad):
    actions = frames[:3] + 0.1
    solution = uf.distance(frames, actions, bandwidth=1.0, epsilon=0.05, grad=grad)
    temporal = uf.solve(solution.plan, uf.TemporalKernel(2.0), jnp.eye(3))
    return temporal.value + entropic_transport(frames).cost


@pytest.mark.parametrize("grad", ["implicit", "unroll"])
def test_it_lowers_for_cuda_and_tpu_with_full_precision(grad):
    step = jax.jit(jax.vmap(jax.value_and_grad(lambda frames: loss(frames, grad))))
    batch = jax.ShapeDtypeStruct((2, 150, 8), "float32")
    module = jax.export.export(step, platforms=["cuda", "tpu"])(batch).mlir_module()
    products = re.findall(r"stablehlo\.dot_general.*", module)
    assert len(products) > 10
    assert all("HIGHEST" in product for product in products)
    assert "callback" not in module


def test_testing_the_loop_less_often_changes_no_result(monkeypatch):
    def count():
        return numerics.repeat(lambda n: n < 7, lambda n: n + 1, jnp.int32(0))

    monkeypatch.setattr(jax.lax, "platform_dependent", lambda cpu, default: jnp.int32(default()))
    assert count() == 7


def test_an_export_gets_the_loops_of_its_own_platform():
    def program(platform):
        def doublings(x):
            return numerics.repeat(lambda x: x < 100, lambda x: 2 * x, x)

        mapped = jax.jit(lambda xs: numerics.map_batch(doublings, xs))
        return jax.export.export(mapped, platforms=[platform])(np.ones(5, "f")).mlir_module()

    assert "tensor<5xi1>" in program("cuda") and "tensor<5xi1>" not in program("cpu")
    assert "dense<3>" in program("cuda") and "dense<3>" not in program("cpu")


def test_vmap_accepts_a_batch_sharded_on_an_explicit_axis():
    mesh = jax.sharding.AbstractMesh((2,), ("videos",), (jax.sharding.AxisType.Explicit,))
    sharding = jax.NamedSharding(mesh, PartitionSpec("videos"))
    batch = jax.ShapeDtypeStruct((4, 20, 8), "float32", sharding=sharding)
    with jax.sharding.use_abstract_mesh(mesh):
        values = jax.eval_shape(jax.vmap(lambda frames: loss(frames, "unroll")), batch)
    assert values.sharding.spec == sharding.spec


@pytest.mark.parametrize("grad", ["envelope", "implicit", "unroll"])
def test_shard_map_accepts_it_and_adds_no_communication(grad):
    def slopes(frames):
        def loss(frames):
            solution = uf.distance(frames, codes()[1], epsilon=0.05, grad=grad)
            plan = 0 if grad == "envelope" else solution.plan[0, 0]
            return solution.value + plan + entropic_transport(frames).cost

        return jax.vmap(jax.grad(loss))(frames)

    mesh, videos = Mesh(np.array(jax.devices()[:1]), ("videos",)), PartitionSpec("videos")
    sharded = jax.shard_map(slopes, mesh=mesh, in_specs=videos, out_specs=videos)
    program = jax.jit(sharded).lower(codes()[0][None]).as_text()
    assert "stablehlo.while" in program
    assert "all_reduce" not in program
