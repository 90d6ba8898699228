"""Retrieval as a task for the shared training loop."""

import math
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
import optax

from usfgw_jax.retrieval.augmentation import augment
from usfgw_jax.retrieval.captions import CaptionedVideo
from usfgw_jax.retrieval.config import RetrievalConfig
from usfgw_jax.retrieval.embedder import Embedder, build_encoders
from usfgw_jax.retrieval.inputs import Masked, VideoInput, learn_text_input, masked
from usfgw_jax.retrieval.losses import contrastive_loss
from usfgw_jax.retrieval.parts import number_sentences
from usfgw_jax.retrieval.retriever import Retriever
from usfgw_jax.runtime.devices import jit_on_host
from usfgw_jax.training.batches import Share
from usfgw_jax.training.model import Arrays
from usfgw_jax.training.task import Batch, Outcome, Task, Variables

_FEWEST_STEPS = 1000
_CHECKS = (0.25, 0.5, 0.75, 0.9, 1.0)  # the shares of training after which it is validated
_UNCUT_SHARE = 0.97  # of the training captions; padding all to the longest would waste time
_RESIDENT_VALUES = 2**27
_SOURCE_ROOM = 1.5  # long videos keep this many times the encoder's frames, to be resampled from


class RetrievalTask(Task):
    def __init__(
        self,
        training: Sequence[CaptionedVideo],
        validation: Sequence[CaptionedVideo],
        config: RetrievalConfig,
    ) -> None:
        self.examples, self.batch_size, self.seed = len(training), config.batch_size, config.seed
        steps_per_epoch = math.ceil(self.examples / self.batch_size)
        self.steps = config.steps or max(config.epochs * steps_per_epoch, _FEWEST_STEPS)
        self.optimizer = _optimizer(config, self.steps)
        self.refresh_steps = {math.ceil(share * self.steps) for share in _CHECKS}

        self._config, self._training, self._validation = config, training, validation
        self._sentences = number_sentences(training)
        self.video_input = VideoInput.learn(training, config)
        self.text_input = learn_text_input(training, config)
        self._texts = [self.text_input.of(video) for video in training]
        lengths = [len(self.text_input(text)) for text in self._texts]
        self._text_length = math.ceil(np.quantile(lengths, _UNCUT_SHARE))
        self._encoders = build_encoders(config, self.text_input)
        longest = max(video.features.shape[0] for video in training)
        self._video_length = min(longest, round(_SOURCE_ROOM * self.video_input.frames))
        values = sum(leaf.size for leaf in jax.tree.leaves(self._pair(0)))
        self._is_resident = self.examples * values <= _RESIDENT_VALUES

    def start(self, prepared: Arrays | None = None) -> Variables:
        def first_params(seed: jax.Array, video: Masked, text: Masked) -> Any:
            key = jax.random.key(seed)
            video = augment(key, video, self.video_input.frames)
            return self._encoders.init(key, video, text)["params"]

        params = jit_on_host(first_params)(self.seed, *self._pair(0)[:2])
        return Variables(params, {"chosen": params, "best_recall": np.float32(0)}, {})

    def resident(self, state: Arrays) -> Any:
        return self._pairs(range(self.examples)) if self._is_resident else None

    def load(self, share: Share, state: Arrays) -> Any:
        return None if self._is_resident else self._pairs(share.indices.tolist())

    def loss(self, params: Arrays, state: Arrays, batch: Batch) -> Outcome:
        def encode(video: Masked, text: Masked, key: jax.Array) -> Any:
            video_key, dropout_key = jax.random.split(key)
            video = augment(video_key, video, self.video_input.frames)
            rngs = {"dropout": dropout_key}
            return self._encoders.apply({"params": params}, video, text, rngs=rngs)

        pairs = batch.data or jax.tree.map(lambda rows: rows[batch.indices], batch.resident)
        videos, texts, sentences = pairs
        videos, texts = jax.vmap(encode)(videos, texts, batch.keys)
        return contrastive_loss(self._config, videos, texts, sentences, batch.real)

    def refresh(self, step: int, variables: Variables) -> tuple[Arrays, dict[str, float]]:
        """Choose the latest model, unless an earlier one validated better by more than chance."""
        params, state, _ = variables
        if not self._validation:
            return state | {"chosen": params}, {}
        metrics = self._retriever(params).metrics(self._validation)
        recall = np.mean([value for name, value in metrics.items() if "r@" in name])
        best = max(recall, state["best_recall"])
        standard_error = math.sqrt(best * (1 - best) / metrics["sentences"])
        is_chosen = recall >= best - standard_error
        chosen = params if is_chosen else state["chosen"]
        log = {f"validation_{name}": value for name, value in metrics.items()}
        return {"chosen": chosen, "best_recall": np.float32(best)}, log | {
            "chosen": bool(is_chosen)
        }

    def finish(self, variables: Variables) -> Arrays:
        return self._retriever(variables.state["chosen"]).to_arrays()

    def _pair(self, index: int) -> tuple[Masked, Masked, np.ndarray]:
        """A video, its sentence, and that sentence's number."""
        frames = self.video_input(self._training[index].features, self._video_length)
        text = masked(self.text_input(self._texts[index]), self._text_length)
        return masked(frames, self._video_length), text, self._sentences[index]

    def _pairs(self, indices: Sequence[int]) -> Any:
        return jax.tree.map(lambda *rows: np.stack(rows), *map(self._pair, indices))

    def _retriever(self, params: Arrays) -> Retriever:
        embedder = Embedder(self._config, self.video_input, self.text_input, params)
        return Retriever.with_bank(embedder, self._training)


def _optimizer(config: RetrievalConfig, steps: int) -> optax.GradientTransformation:
    """Muon for the layers' matrices; AdamW for embeddings, biases and thin matrices."""

    def dimensions(path: Any, array: jax.Array) -> Any:
        is_matrix = path[-1].key == "kernel" and min(array.shape) > 8
        return optax.contrib.MuonDimensionNumbers() if is_matrix else None

    def learning_rate(step: Any) -> Any:
        warm_up = optax.linear_schedule(0, 1, 30)(step + 1)
        return config.learning_rate * warm_up * (1 - step / steps)

    return optax.contrib.muon(
        learning_rate,
        ns_steps=4,
        beta=0.9,
        weight_decay=config.weight_decay,
        adam_b2=0.99,
        adam_weight_decay=config.weight_decay,
        muon_weight_dimension_numbers=lambda params: jax.tree.map_with_path(dimensions, params),
    )
