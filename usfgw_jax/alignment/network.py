"""The two autoencoders that a `Config` describes, as pure functions of their parameters."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp

from usfgw_jax.alignment.config import Config
from usfgw_jax.models.autoencoders import ActionAutoencoder, Codes, FrameAutoencoder
from usfgw_jax.training.model import Arrays
from usfgw_jax.transport.kernels import cosine_kernel, squared_distances


@dataclass(frozen=True)
class Network:
    frames: FrameAutoencoder
    actions: ActionAutoencoder

    @classmethod
    def create(cls, config: Config, channels: int, vocabulary_size: int) -> "Network":
        latent, sizes, gaussian = config.latent_size, config.hidden_sizes, config.probabilistic
        return cls(
            FrameAutoencoder(
                channels, latent, sizes, gaussian, config.context, dropout=config.dropout
            ),
            ActionAutoencoder(vocabulary_size, latent, config.action_sizes or sizes, gaussian),
        )

    @jax.jit(static_argnums=0)
    def init(self, seed: int) -> Arrays:
        # This generator compiles several times faster than the default one.
        frame_key, action_key = jax.random.split(jax.random.key(seed, impl="rbg"))
        return {
            "frames": self.frames.init(frame_key, jnp.zeros((1, self.frames.channels)))["params"],
            "actions": self.actions.init(action_key, jnp.zeros(1, int))["params"],
        }

    def encode_frames(
        self, params: Arrays, steps: jax.Array, mask: jax.Array, key: jax.Array | None = None
    ) -> Any:
        """With a key, as in training."""
        training, variables = key is not None, {"params": params["frames"]}
        return self.frames.apply(variables, steps, mask, training, method="encode", rngs=key)

    def encode_vocabulary(self, params: Arrays) -> Any:
        vocabulary = jnp.arange(self.actions.vocabulary_size)
        return self.actions.apply({"params": params["actions"]}, vocabulary, method="encode")

    def decode_frames(self, params: Arrays, codes: jax.Array) -> Any:
        return self.frames.apply({"params": params["frames"]}, codes, method="decode")

    def decode_actions(self, params: Arrays, codes: jax.Array) -> Any:
        return self.actions.apply({"params": params["actions"]}, codes, method="decode")


def log_affinities(config: Config, frame_codes: Codes, action_codes: Codes) -> jax.Array:
    """`[steps, actions]`: the log of the kernel between the codes, normalised over the actions."""
    if config.kernel == "cosine":
        return jax.nn.log_softmax(cosine_kernel(frame_codes, action_codes) / config.bandwidth)
    return jax.nn.log_softmax(-squared_distances(frame_codes, action_codes) / config.bandwidth)
