"""Alignment as a task for the training loop."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import flax.linen as nn
import jax
import numpy as np
import optax

from usfgw_jax.alignment.config import Config
from usfgw_jax.alignment.losses import Loss
from usfgw_jax.alignment.network import Network
from usfgw_jax.alignment.objective import Example, Objective, Targets
from usfgw_jax.alignment.pipeline.calibration import fit_scaler
from usfgw_jax.alignment.pipeline.examples import Choice, Examples, count_examples, padded_lengths
from usfgw_jax.alignment.pipeline.labels import Labels
from usfgw_jax.alignment.pipeline.priors import priors_of_lengths, priors_of_targets
from usfgw_jax.alignment.pipeline.steps import Steps, samplings_of
from usfgw_jax.alignment.pipeline.times import step_weights
from usfgw_jax.alignment.pipeline.validation import validate
from usfgw_jax.alignment.pipeline.warming import WarmStart, stand_in
from usfgw_jax.alignment.pooling import pooling_at
from usfgw_jax.data.dataset import Dataset
from usfgw_jax.models.scaler import Scaler
from usfgw_jax.runtime.batching import pad
from usfgw_jax.runtime.devices import jit_on_host
from usfgw_jax.training.batches import Share
from usfgw_jax.training.model import Arrays
from usfgw_jax.training.task import Batch, Outcome, Task, Variables


class AlignmentTask(Task):
    """Its state is the stride, the scaler and, after a warm start, the priors and targets.

    Without a warm start, each video has a row of the length model instead.
    """

    def __init__(
        self,
        dataset: Dataset,
        labels: Labels,
        config: Config,
        stride: int,
        loss: Loss,
        encoder: nn.Module | None = None,
        optimizer: optax.GradientTransformation | None = None,
    ) -> None:
        self.dataset, self.labels, self.config = dataset, labels, config
        self.first_stride, self.alignment_loss, self.encoder = stride, loss, encoder
        self._network = network = partial(
            Network.create, config, vocabulary_size=len(dataset.vocabulary), encoder=encoder
        )
        self._init = jit_on_host(
            lambda channels, seed: network(channels).init(seed), static_argnums=0
        )
        self.set_size = -(-(max(len(label.actions) for label in labels.videos) + 1) // 4) * 4
        self._read: Steps | None = None

        # The warm start may shorten the stride, but only where actions repeat and add little.
        lengths = self._lengths(stride)
        self.examples, self.batch_size = count_examples(config, lengths), config.batch_size
        self.steps = max(
            config.min_steps, config.epochs * math.ceil(self.examples / self.batch_size)
        )
        self.seed, self.optimizer = config.seed, optimizer or _optimizer(config, self.steps)
        self._padded_lengths = padded_lengths(lengths)

    def prepare(self, saved: Arrays | None) -> Iterator[Arrays]:
        if self.encoder is not None:  # fail now, and not after the warm start
            self._init(self._steps_at(self.first_stride).values.shape[1], self.seed)
        if self.config.warm_start_rounds:
            yield from WarmStart(self.config, self.labels, self._steps_at).run(
                self.first_stride, saved
            )

    def foresee(self, saved: Arrays | None) -> Arrays | None:
        if not self.config.warm_start_rounds:
            return None
        steps = self._steps_at(int(saved["stride"]) if saved else self.first_stride)
        return stand_in(self.labels, steps)

    def start(self, prepared: Arrays | None = None) -> Variables:
        steps = self._steps_at(int(prepared["stride"]) if prepared else self.first_stride)
        params = self._init(steps.values.shape[1], self.seed)
        state = {"stride": np.asarray(steps.stride), "scaler": steps.scaler.to_arrays()}
        if prepared is None:
            sets = [len(label.actions) for label in self.labels.videos]
            equal = (np.arange(self.set_size) < np.c_[sets]) * np.c_[steps.lengths / sets]
            return Variables(params, state, {"lengths": equal.astype(np.float32)})
        labels = self.labels.with_background() if prepared["offered"] else self.labels
        priors = priors_of_targets(labels, Targets(**prepared["targets"]), steps.offsets)
        state |= {name: prepared[name] for name in ("targets", "set_scores")}
        return Variables(params, state | {"priors": priors._asdict()}, {})

    def resident(self, state: Arrays) -> Any:
        steps = self._steps_at(int(state["stride"]), Scaler(**state["scaler"]))
        self._examples = Examples(
            self.config, steps, step_weights(self.labels, steps), self.examples
        )
        idles = "priors" in state and state["priors"]["steps"][self.labels.background] > 0
        labels = self.labels.with_background() if idles else self.labels
        sets = [label.actions.astype(np.int32) for label in labels.videos]
        return {
            "config": self.config,  # as an argument, so that a sweep of its numbers compiles once
            "steps": steps.values if steps.resident else None,
            "actions": np.stack([pad(actions, self.set_size) for actions in sets]),
            "listed": np.arange(self.set_size) < np.c_[list(map(len, sets))],
        }

    def shape(self, whole: np.ndarray) -> int:
        return self.config.window or int(self._padded_lengths[whole].max())

    def load(self, share: Share, state: Arrays) -> Choice:
        return self._examples.choose(share, self.shape(share.whole))

    def loss(self, params: Arrays, state: Arrays, batch: Batch) -> Outcome:
        (rows, videos, steps), resident = batch.data, batch.resident
        steps = resident["steps"][rows] if steps is None else steps
        targets = Targets(**state["targets"]) if "targets" in state else None
        examples = Example(
            steps=steps * (rows >= 0)[..., None],
            mask=rows >= 0,
            actions=resident["actions"][videos],
            listed=resident["listed"][videos],
            targets=jax.tree.map(lambda part: part[rows], targets),
        )
        network, background = self._network(steps.shape[-1]), self.labels.background
        objective = Objective(resident["config"], network, self.alignment_loss, background)
        return Outcome(*objective.each(params, examples, batch.rows, batch.keys))

    def finish(self, variables: Variables) -> Arrays:
        params, state, rows = variables
        priors = state.get("priors") or priors_of_lengths(self.labels, rows["lengths"])._asdict()
        return {"params": params, "scaler": state["scaler"], "priors": priors}

    def facts(self, variables: Variables) -> dict[str, Any]:
        facts: dict[str, Any] = {"stride": int(variables.state["stride"])}
        if "set_scores" in variables.state:
            found = validate(self.labels, variables.state["set_scores"], self.dataset.vocabulary)
            facts["validation"] = found and found._asdict()
        return facts

    def _lengths(self, stride: int) -> list[int]:
        return [sampling.steps for sampling in samplings_of(self.dataset, self.labels, stride)]

    def _steps_at(self, stride: int, scaler: Scaler | None = None) -> Steps:
        if self._read is None or self._read.stride != stride:
            self._read = None  # free the old ones first
            scaler = scaler or fit_scaler(self.dataset, self.labels, stride, self.config)
            pooling = pooling_at(stride, self.config.pooling)
            self._read = Steps(self.dataset, self.labels, stride, scaler, pooling)
        return self._read


def _optimizer(config: Config, steps: int) -> optax.GradientTransformation:
    rate: optax.ScalarOrSchedule = config.learning_rate
    if config.annealed:
        rate = optax.warmup_cosine_decay_schedule(0, config.learning_rate, steps // 25, steps + 1)
    # On one flat vector the update is a few operations, not a few for each layer.
    return optax.flatten(optax.adamw(rate, config.momentum, weight_decay=config.weight_decay))
