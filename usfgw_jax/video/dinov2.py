"""The DINOv2 vision transformer (Oquab et al., 2023), for inference.

Layers carry the names, and weights the shapes, that the published checkpoints use.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp


class Dinov2(nn.Module):
    """Square, normalised images [batch, side, side, 3] to their class tokens [batch, width]."""

    width: int
    depth: int
    heads: int
    patch: int
    mlp_width: int
    epsilon: float

    @nn.compact
    def __call__(self, images: jax.Array) -> jax.Array:
        batch, grid = len(images), images.shape[1] // self.patch
        patches = images.reshape(batch, grid, self.patch, grid, self.patch, 3)
        patches = patches.transpose(0, 1, 3, 5, 2, 4).reshape(batch, grid * grid, -1)
        summary = self.param("cls_token", nn.initializers.zeros, (1, 1, self.width))
        tokens = jnp.concatenate(
            [summary.repeat(batch, axis=0), Linear(self.width, name="projection")(patches)], axis=1
        )
        tokens += self.param("position_embeddings", nn.initializers.zeros, (1, *tokens.shape[1:]))
        for layer in range(self.depth):
            block = Block(self.heads, self.mlp_width, self.epsilon, name=str(layer))
            # Only the class token is read at the end, so the last layer updates no other.
            tokens = block(tokens, updated=1 if layer == self.depth - 1 else tokens.shape[1])
        return nn.LayerNorm(self.epsilon, name="layernorm")(tokens[:, 0])


class Block(nn.Module):
    heads: int
    mlp_width: int
    epsilon: float

    @nn.compact
    def __call__(self, tokens: jax.Array, updated: int) -> jax.Array:
        """Attention and an MLP, for the first `updated` tokens."""
        width = tokens.shape[-1]
        normed = nn.LayerNorm(self.epsilon, name="norm1")(tokens)
        attended = _attend(
            Linear(width, name="query")(normed[:, :updated]),
            Linear(width, name="key")(normed),
            Linear(width, name="value")(normed),
            self.heads,
            _precision(self.variables["params"]["query"]["kernel"]),
        )
        scale = self.param("layer_scale1", nn.initializers.ones, (width,))
        tokens = tokens[:, :updated] + scale * Linear(width, name="dense")(attended)

        normed = nn.LayerNorm(self.epsilon, name="norm2")(tokens)
        hidden = _gelu(Linear(self.mlp_width, name="fc1")(normed))
        scale = self.param("layer_scale2", nn.initializers.ones, (width,))
        return tokens + scale * Linear(width, name="fc2")(hidden)


class Linear(nn.Module):
    """Multiplies in the precision of its weights, and sums in float32."""

    width: int

    @nn.compact
    def __call__(self, inputs: jax.Array) -> jax.Array:
        kernel = self.param("kernel", nn.initializers.zeros, (inputs.shape[-1], self.width))
        bias = self.param("bias", nn.initializers.zeros, (self.width,))
        rows = inputs.astype(kernel.dtype).reshape(-1, inputs.shape[-1])
        outputs = (
            jnp.dot(rows, kernel, precision=_precision(kernel), preferred_element_type=jnp.float32)
            + bias
        )
        return outputs.reshape(*inputs.shape[:-1], self.width)


def _precision(kernel: jax.Array) -> jax.lax.Precision | None:
    """Unasked, an accelerator rounds the float32 operands of a product to 8 or 11 bits."""
    return jax.lax.Precision.HIGHEST if kernel.dtype == jnp.float32 else None


def _attend(
    query: jax.Array,
    key: jax.Array,
    value: jax.Array,
    heads: int,
    precision: jax.lax.Precision | None,
) -> jax.Array:
    # Heads lead, because XLA's CPU kernels are quicker so than in `jax.nn.dot_product_attention`.
    q, k, v = (x.reshape(*x.shape[:2], heads, -1).swapaxes(1, 2) for x in (query, key, value))
    weights = jax.nn.softmax(
        jnp.matmul(q * q.shape[-1] ** -0.5, k.swapaxes(2, 3), precision=precision)
    )
    return jnp.matmul(weights, v, precision=precision).swapaxes(1, 2).reshape(query.shape)


def _gelu(x: jax.Array) -> jax.Array:
    # `jax.nn.gelu` gets the same from erfc, which takes nearly three times as long on a CPU.
    return 0.5 * x * (1 + jax.lax.erf(x * 0.5**0.5))
