"""The two encoders. Each takes one padded sequence and gives a code and a weight for each token."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from usfgw_jax.models.layers import TemporalConvolutions
from usfgw_jax.retrieval.config import RetrievalConfig
from usfgw_jax.retrieval.heads import Encoding, TokenHead, rms_normalise
from usfgw_jax.retrieval.inputs import Masked
from usfgw_jax.retrieval.tokenizer import NOTHING

_CLIP_DROPOUT, _LAYER_DROPOUT = 0.15, 0.2
_FRAGMENT_DROPOUT, _TEXT_DROPOUT = 0.45, 0.3
_MEAN_OF_RELU = 0.4  # of a standard normal value


class FrameConvolution(nn.Module):
    """A convolution at the frames' own rate, averaged over each clip.

    A linear map of a clip's frames would have to learn a pattern anew at each offset in the clip.
    """

    width: int
    window: int

    @nn.compact
    def __call__(self, clips: jax.Array) -> jax.Array:
        """From [clips, frames of a clip, channels] to [clips, width]."""
        frames = clips.reshape(-1, clips.shape[-1])
        bottleneck = (self.width + 1) // 2
        if frames.shape[1] > bottleneck:  # wide features would cost their width at every tap
            frames = nn.Dense(bottleneck, use_bias=False, name="projection")(frames)
        padded = jnp.pad(frames, [(self.window // 2, self.window // 2), (0, 0)])
        taps = jnp.concatenate([padded[at : at + len(frames)] for at in range(self.window)], axis=1)
        hidden = nn.relu(nn.Dense(self.width, name="taps")(taps))
        return 2 * (hidden.reshape(*clips.shape[:2], -1).mean(axis=1) - _MEAN_OF_RELU)


class VideoEncoder(nn.Module):
    config: RetrievalConfig

    @nn.compact
    def __call__(self, video: Masked, training: bool = False) -> Encoding:
        config = self.config
        mask = video.mask[:: config.frames_per_clip]
        clips = (video.values * video.mask[:, None]).reshape(len(mask), config.frames_per_clip, -1)
        clips = nn.Dropout(_CLIP_DROPOUT, broadcast_dims=(1, 2), deterministic=not training)(clips)
        if config.frame_window:
            clips = FrameConvolution(config.width, config.frame_window, name="frames")(clips)
        hidden = TemporalConvolutions(
            config.width,
            dilations=(1,) * config.layers,
            dropout=_LAYER_DROPOUT,
            dropout_axes=(0,),
            activation=lambda hidden: nn.relu(rms_normalise(hidden)),
            name="convolutions",
        )(clips.reshape(len(mask), -1), mask, training)
        return TokenHead(config, name="head")(hidden, mask, training)


class TextEncoder(nn.Module):
    """Reads each token on its own: as a sum of fragments, or as a pretrained model's features."""

    config: RetrievalConfig
    fragments: int | None  # how many there are; None for pretrained features

    @nn.compact
    def __call__(
        self, text: Masked, training: bool = False, counts: jax.Array | None = None
    ) -> Encoding:
        """`counts` says in how many training sentences each piece of the vocabulary occurs."""
        size = self.config.code_size
        if self.fragments is None:
            hidden = nn.Dense(size, name="projection")(text.values)
        else:
            embed = nn.Embed(self.fragments, size, embedding_init=nn.initializers.normal(0.1))
            present = (text.values != NOTHING).astype(jnp.float32)
            present = nn.Dropout(_FRAGMENT_DROPOUT, deterministic=not training)(present)
            hidden = jnp.einsum("pf,pfc->pc", present, embed(text.values))
        hidden = nn.Dropout(_TEXT_DROPOUT, deterministic=not training)(hidden)
        head = TokenHead(self.config, name="head")
        if counts is None:
            return head(hidden, text.mask, training)
        # Training gives rare pieces the highest weights, since they fit their few videos best.
        # On new videos they are the least reliable, so ranking shrinks their weights.
        seen = counts[text.values[:, 0]] + 1
        return head(hidden, text.mask, training, seen / (seen + self.config.rare_word_count))


class Encoders(nn.Module):
    """Both sides, under one set of parameters."""

    config: RetrievalConfig
    fragments: int | None

    def setup(self) -> None:
        self.video = VideoEncoder(self.config)
        self.text = TextEncoder(self.config, self.fragments)

    def __call__(self, video: Masked, text: Masked) -> tuple[Encoding, Encoding]:
        """A training pair, with dropout."""
        return self.video(video, training=True), self.text(text, training=True)
