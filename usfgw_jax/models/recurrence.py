"""A gated recurrent unit."""

import flax.linen as nn
import jax
import jax.numpy as jnp


class GRU(nn.Module):
    """`[time, channels]` to `[time, size]`. The state passes over padding unchanged.

    `nn.GRUCell` makes six small products a step. Here the inputs' are made before the loop and
    the state's are one.
    """

    size: int

    @nn.compact
    def __call__(self, inputs: jax.Array, mask: jax.Array) -> jax.Array:
        start = nn.initializers.variance_scaling(1 / 3, "fan_in", "uniform")
        driven = nn.Dense(3 * self.size, kernel_init=start)(inputs).reshape(-1, 3, self.size)
        recurrent = self.param("recurrent", start, (self.size, 3 * self.size))

        def step(state: jax.Array, frame: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, ...]:
            drive, real = frame
            feedback = (state @ recurrent).reshape(3, self.size)
            reset, update = nn.sigmoid(drive[:2] + feedback[:2])
            state += real * update * (jnp.tanh(drive[2] + reset * feedback[2]) - state)
            return state, state

        return jax.lax.scan(step, jnp.zeros(self.size, driven.dtype), (driven, mask))[1]
