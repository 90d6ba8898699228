"""From an encoder's hidden states to the codes and weights of one sequence's tokens."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from usfgw_jax.models.layers import GaussianHead, sample_gaussian
from usfgw_jax.retrieval.config import RetrievalConfig
from usfgw_jax.retrieval.scores import Tokens, pool


class Encoding(NamedTuple):
    tokens: Tokens
    transported: Tokens | None  # what the transport score compares, in training


class TokenHead(nn.Module):
    """Codes, which also know where their token stands, and learned token weights."""

    config: RetrievalConfig

    @nn.compact
    def __call__(
        self, hidden: jax.Array, mask: jax.Array, training: bool, reliability: Any = 1.0
    ) -> Encoding:
        config, hidden = self.config, rms_normalise(hidden)
        size, small = config.code_size, nn.initializers.normal(0.1)
        place = nn.Dense(size, kernel_init=small, use_bias=False, name="place")(_places(mask))
        if config.gaussian:
            means, deviations = GaussianHead(size, name="gaussian")(hidden)
            codes = means = means + place
            if training:
                codes = sample_gaussian(self.make_rng("dropout"), means, deviations)
        else:
            codes = means = nn.Dense(size, name="code")(hidden) + place

        if config.score == "attention":  # UPRet weights a token by a small MLP of its code
            hidden = nn.relu(nn.Dense(size, name="weight_hidden")(codes))
        logits = nn.Dense(1, kernel_init=nn.initializers.zeros, name="weight")(hidden)[:, 0]
        weights = nn.softmax(logits + jnp.log(reliability), where=mask)
        tokens = Tokens(codes, weights)
        if config.score == "pooled":
            tokens = pool(tokens)

        if not training or config.transport == "none":
            return Encoding(tokens, None)
        if config.transport == "tokens":
            return Encoding(tokens, tokens)
        if config.transport == "distributions":
            means, deviations = DistributionHead(name="distribution")(codes, mask)
            codes = sample_gaussian(self.make_rng("dropout"), means, deviations)
            weights = mask / mask.sum()
        samples = pool(Tokens(jnp.stack([means, codes]), weights)).codes[:, 0]
        return Encoding(tokens, Tokens(samples, jnp.full(2, 0.5)))


class DistributionHead(nn.Module):
    """UPRet's mean and deviation of each token: self-attention, then a residual MLP for each."""

    @nn.compact
    def __call__(self, codes: jax.Array, mask: jax.Array) -> tuple[jax.Array, jax.Array]:
        size = codes.shape[-1]

        def residual_mlp(values: jax.Array) -> jax.Array:
            return values + nn.Dense(size)(nn.gelu(nn.Dense(4 * size)(nn.LayerNorm()(values))))

        hidden = nn.LayerNorm()(nn.gelu(nn.Dense(size)(codes)))
        attention = nn.MultiHeadAttention(num_heads=1, out_features=2 * size)
        shift, log_deviations = jnp.split(attention(hidden, mask=mask), 2, axis=-1)
        return residual_mlp(codes + shift), jnp.exp(residual_mlp(log_deviations))


def rms_normalise(hidden: jax.Array) -> jax.Array:
    return hidden * jax.lax.rsqrt(jnp.mean(hidden**2, axis=-1, keepdims=True) + 1e-6)


def _places(mask: jax.Array) -> jax.Array:
    """[tokens, 4]: three cosines of each token's relative position, and the log of the length."""
    length = mask.sum()
    progress = (jnp.arange(len(mask)) + 0.5) / length
    cosines = jnp.cos(jnp.pi * progress[:, None] * jnp.arange(1, 4))
    return jnp.column_stack([cosines, jnp.full(len(mask), 2 * jnp.log(length / 16))])
