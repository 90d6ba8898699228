"""A gated recurrent unit."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from usfgw_jax.models.layers import SMALL_START

_UNROLL = 2  # a step is so short that the loop's own counting shows


class GRU(nn.Module):
    """`[time, channels]` to `[time, size]`. The state passes over padding unchanged.

    `nn.GRUCell` makes six small products a step. Here the loop holds one, and so does the loop
    of its derivative.
    """

    size: int

    @nn.compact
    def __call__(self, inputs: jax.Array, mask: jax.Array) -> jax.Array:
        driven = nn.Dense(3 * self.size, kernel_init=SMALL_START)(inputs)
        recurrent = self.param("recurrent", SMALL_START, (self.size, 3 * self.size))
        return _states(recurrent, driven, mask[:, None].astype(driven.dtype))


def _cell(state: jax.Array, feedback: jax.Array, drive: jax.Array, real: jax.Array) -> jax.Array:
    """The next state. Each of its units depends on the same unit of each input, and no other."""
    fed, driven = jnp.split(feedback, 3, -1), jnp.split(drive, 3, -1)
    reset, update = nn.sigmoid(driven[0] + fed[0]), nn.sigmoid(driven[1] + fed[1])
    return state + real * update * (jnp.tanh(driven[2] + reset * fed[2]) - state)


@jax.custom_jvp
def _states(recurrent: jax.Array, driven: jax.Array, real: jax.Array) -> jax.Array:
    def step(state: jax.Array, frame: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        state = _cell(state, state @ recurrent, *frame)
        return state, state

    # Under `shard_map`, the first state must vary over the same devices as the later ones.
    start = jnp.zeros_like(driven[0, : len(recurrent)] * real[0] * recurrent[:, 0])
    return jax.lax.scan(step, start, (driven, real), unroll=_UNROLL)[1]


@_states.defjvp
def _states_jvp(primals: tuple, tangents: tuple) -> tuple[jax.Array, jax.Array]:
    """Once the states are known, all but one product a step can be done for all steps at once."""
    (recurrent, driven, real), (d_recurrent, d_driven, _) = primals, tangents
    states = _states(*primals)
    before = jnp.pad(states[:-1], ((1, 0), (0, 0)))
    slopes = jax.grad(lambda *inputs: _cell(*inputs).sum(), argnums=(0, 1, 2))
    by_state, by_feedback, by_drive = slopes(before, before @ recurrent, driven, real)

    def add_gates(values: jax.Array) -> jax.Array:
        return values.reshape(*values.shape[:-1], 3, -1).sum(-2)

    def step(change: jax.Array, frame: tuple[jax.Array, ...]) -> tuple[jax.Array, jax.Array]:
        by_state, by_feedback, pushed = frame
        change = by_state * change + add_gates(by_feedback * (change @ recurrent)) + pushed
        return change, change

    pushed = add_gates(by_feedback * (before @ d_recurrent) + by_drive * d_driven)
    frames = by_state, by_feedback, pushed
    _, changes = jax.lax.scan(step, jnp.zeros_like(states[0]), frames, unroll=_UNROLL)
    return states, changes
