"""The two autoencoders that a `Config` describes, as pure functions of their parameters."""

from dataclasses import dataclass
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from usfgw_jax.alignment.config import Config
from usfgw_jax.errors import InputError
from usfgw_jax.models.autoencoders import (
    ActionAutoencoder,
    Codes,
    Decoder,
    Encoder,
    FrameAutoencoder,
)
from usfgw_jax.transport.kernels import cosine_kernel, squared_distances


class _AroundOwnEncoder(FrameAutoencoder):
    """The user's module stands in place of the convolutions or the GRU."""

    own: Any = None

    def setup(self) -> None:
        self.encoder = Encoder(self.hidden_sizes, self.latent_size, self.probabilistic)
        self.decoder = Decoder(self.hidden_sizes, self.channels)

    def encode(self, frames: jax.Array, mask: jax.Array, training: bool = False) -> Codes:
        hidden = self.own(frames, mask, training)
        if jnp.ndim(hidden) != 2 or len(hidden) != len(frames):
            raise InputError(f"`encoder` must return [steps, width], not {jnp.shape(hidden)}")
        return self.encoder(hidden)


@dataclass(frozen=True)
class Network:
    frames: FrameAutoencoder
    actions: ActionAutoencoder

    @classmethod
    def create(
        cls, config: Config, channels: int, vocabulary_size: int, encoder: nn.Module | None = None
    ) -> "Network":
        latent, sizes, gaussian = config.latent_size, config.hidden_sizes, config.probabilistic
        shared = channels, latent, sizes, gaussian
        return cls(
            FrameAutoencoder(*shared, config.context, dropout=config.dropout)
            if encoder is None
            else _AroundOwnEncoder(*shared, own=encoder),
            ActionAutoencoder(vocabulary_size, latent, config.action_sizes or sizes, gaussian),
        )

    def init(self, seed: Any) -> dict[str, Any]:
        # This generator compiles several times faster than the default one.
        frame_key, action_key = jax.random.split(jax.random.key(seed, impl="rbg"))
        frames = self.frames.init(frame_key, jnp.zeros((64, self.frames.channels)))
        if others := sorted(frames.keys() - {"params"}):
            raise InputError(f"`encoder` may keep parameters only, but it keeps {others[0]}")
        actions = self.actions.init(action_key, jnp.zeros(1, int))
        return {"frames": frames["params"], "actions": actions["params"]}

    def encode_frames(
        self, params: Any, steps: jax.Array, mask: jax.Array, key: jax.Array | None = None
    ) -> Any:
        """With a key, as in training."""
        training, variables = key is not None, {"params": params["frames"]}
        return self.frames.apply(variables, steps, mask, training, method="encode", rngs=key)

    def encode_vocabulary(self, params: Any) -> Any:
        vocabulary = jnp.arange(self.actions.vocabulary_size)
        return self.actions.apply({"params": params["actions"]}, vocabulary, method="encode")

    def decode_frames(self, params: Any, codes: jax.Array) -> Any:
        return self.frames.apply({"params": params["frames"]}, codes, method="decode")

    def decode_actions(self, params: Any, codes: jax.Array) -> Any:
        return self.actions.apply({"params": params["actions"]}, codes, method="decode")


def log_affinities(config: Config, frame_codes: Codes, action_codes: Codes) -> jax.Array:
    """`[steps, actions]`: the log of the kernel between the codes, normalised over the actions."""
    if config.kernel == "cosine":
        return jax.nn.log_softmax(cosine_kernel(frame_codes, action_codes) / config.bandwidth)
    return jax.nn.log_softmax(-squared_distances(frame_codes, action_codes) / config.bandwidth)
