"""The whole training objective of one example: reconstruction, and `gamma` times the loss."""

from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from usfgw_jax.alignment.config import Config
from usfgw_jax.alignment.losses import EncodedVideo, Loss
from usfgw_jax.alignment.network import Network
from usfgw_jax.errors import InputError
from usfgw_jax.models.autoencoders import Codes
from usfgw_jax.models.layers import sample_gaussian
from usfgw_jax.transport.solution import Solution


class Targets(NamedTuple):
    """The warm start's plans. Only each step's likeliest actions are kept, to save memory."""

    actions: Any  # [steps, kept] indices into the vocabulary, the likeliest first
    weights: Any  # [steps, kept]; each row sums to 1


class Example(NamedTuple):
    """A padded video, or a window of one."""

    steps: Any  # [length, channels]
    mask: Any  # [length]
    actions: Any  # [set]
    listed: Any  # [set]; false on padding
    targets: Targets | None


class Outcome(NamedTuple):
    loss: jax.Array
    metrics: dict[str, jax.Array]
    rows: dict[str, jax.Array]  # the video's part of the length model


@dataclass(frozen=True)
class Objective:
    config: Config
    network: Network
    loss: Loss
    background: int

    def __call__(self, params: Any, example: Example, rows: Any, key: jax.Array) -> Outcome:
        noise_key, dropout_key, frame_key, action_key = jax.random.split(key, 4)
        steps = self._disturb(jnp.asarray(example.steps), noise_key)
        video = self._encode(params, example._replace(steps=steps), rows, dropout_key)

        frames = self.network.decode_frames(params, _draw(video.frame_codes, frame_key))
        frame_error = jnp.mean((frames - example.steps) ** 2, where=video.mask[:, None])
        logits = self.network.decode_actions(params, _draw(video.action_codes, action_key))
        chosen = jax.nn.one_hot(video.actions, logits.shape[1])
        action_errors = -(chosen * jax.nn.log_softmax(logits)).sum(1)
        action_error = jnp.mean(action_errors, where=example.listed)

        alignment, solutions = _unpack(self.loss(video, self.config), video)
        metrics = {
            "alignment": alignment,
            "frame_reconstruction": frame_error,
            "action_reconstruction": action_error,
            "unconverged": jnp.asarray(sum(~solution.converged for solution in solutions)),
        }
        if solutions and rows:
            rows = {"lengths": _predicted_lengths(solutions[0], example)}
        reconstruction = self.config.reconstruction_weight * (frame_error + action_error)
        return Outcome(reconstruction + self.config.gamma * alignment, metrics, rows)

    def each(self, params: Any, examples: Example, rows: Any, keys: jax.Array) -> Outcome:
        """For a batch. The solver's loops are slow to trace under `vmap`, and one needs none."""
        if len(keys) > 1:
            return jax.vmap(partial(self, params))(examples, rows, keys)
        only = jax.tree.map(itemgetter(0), (examples, rows, keys))
        return jax.tree.map(itemgetter(None), self(params, *only))

    def _disturb(self, steps: jax.Array, key: jax.Array) -> jax.Array:
        """Noise on each step, and one offset for all, as another person or camera would give."""
        if not self.config.jitter:
            return steps
        draws = jax.random.uniform(key, (len(steps) + 1, steps.shape[1]), minval=-1)
        return steps + self.config.jitter * 3**0.5 * (draws[1:] + draws[0])

    def _encode(self, params: Any, example: Example, rows: Any, key: jax.Array) -> EncodedVideo:
        steps, mask, actions, listed = map(jnp.asarray, example[:4])
        vocabulary = jnp.arange(self.network.actions.vocabulary_size)
        if example.targets is None:
            targets, prior = None, rows["lengths"]
        else:
            matches = example.targets.actions[..., None] == vocabulary
            targets = (matches * example.targets.weights[..., None].astype(float)).sum(1)
            targets *= mask[:, None]
            prior = targets.sum(0)[actions] * listed
        in_set = ((actions[:, None] == vocabulary) & listed[:, None]).any(0)
        return EncodedVideo(
            frame_codes=self.network.encode_frames(params, steps, mask, key),
            mask=mask,
            vocabulary_codes=self.network.encode_vocabulary(params),
            actions=actions,
            action_prior=prior,
            negatives=~in_set & (vocabulary != self.background),
            targets=targets,
        )


def _unpack(result: Any, video: EncodedVideo) -> tuple[jax.Array, list[Solution]]:
    """A loss's value and solutions. It may be the user's own, so say what is wrong with it."""
    value, *solutions = result if isinstance(result, tuple) else (result,)
    if value is None or jnp.ndim(value) or not all(isinstance(x, Solution) for x in solutions):
        raise InputError("a loss must return one number, or a tuple of it and Solutions")
    shape = len(video.mask), len(video.actions)
    if solutions and solutions[0].log_plan.shape != shape:
        raise InputError(
            f"a loss's first Solution must be for the video's own set, with a plan of shape "
            f"{shape}, not {solutions[0].log_plan.shape}"
        )
    return value, solutions


def _draw(codes: Codes, key: jax.Array) -> jax.Array:
    return sample_gaussian(key, *codes) if isinstance(codes, tuple) else codes


def _predicted_lengths(solution: Solution, example: Example) -> jax.Array:
    """The next epoch's prior (Appendix B.2). An action keeps a step, or it could never return."""
    chosen = jax.nn.one_hot(jax.lax.stop_gradient(solution.log_plan).argmax(1), len(example.listed))
    return jnp.maximum(chosen.sum(0, where=example.mask[:, None]), 1) * example.listed
