"""Alignment as a task for the training loop."""

import math
from functools import partial

import jax
import numpy as np
import optax

from usfgw_jax.alignment.cache import DiskCache
from usfgw_jax.alignment.calibration import choose_reach, fit_scaler
from usfgw_jax.alignment.config import Config
from usfgw_jax.alignment.examples import Example, Examples
from usfgw_jax.alignment.inputs import Sampling, read_steps
from usfgw_jax.alignment.losses import Loss
from usfgw_jax.alignment.network import Network
from usfgw_jax.alignment.objective import Objective
from usfgw_jax.alignment.padding import pad
from usfgw_jax.alignment.priors import Priors
from usfgw_jax.alignment.recordings import Recordings
from usfgw_jax.alignment.targets import Targets
from usfgw_jax.alignment.warm_start import Start, warm_start
from usfgw_jax.alignment.weak_labels import Labels
from usfgw_jax.data.dataset import Dataset
from usfgw_jax.data.scaler import Scaler
from usfgw_jax.training.batches import Share
from usfgw_jax.training.model import Arrays
from usfgw_jax.training.task import Batch, Outcome, Task, Variables


class AlignmentTask(Task):
    """Its state is the scaler and, after a warm start, the priors and targets.

    Without a warm start, each video has a row of the length model instead.
    """

    def __init__(
        self, dataset: Dataset, labels: Labels, config: Config, stride: int, loss: Loss
    ) -> None:
        self.dataset, self.config, self.stride, self.alignment_loss = dataset, config, stride, loss
        self.labels = labels
        self.samplings = [
            Sampling.create(video.features.shape[0], stride, label.min_steps)
            for video, label in zip(dataset.videos, labels.videos, strict=True)
        ]
        self.lengths = [sampling.steps for sampling in self.samplings]
        self.source = Examples(config, self.lengths, labels.videos)
        self._steps: DiskCache | None = None

        self.examples, self.batch_size, self.seed = len(self.source), config.batch_size, config.seed
        per_epoch = math.ceil(self.examples / self.batch_size)
        self.steps = max(config.min_steps, config.epochs * per_epoch)
        self.optimizer = _optimizer(config, self.steps)

    def start(self, prepared: Arrays | None = None) -> Variables:
        scaler = fit_scaler(self.dataset, self.stride, self.config)
        params = self._network(scaler).init(self.seed)
        state: Arrays = {"scaler": scaler.to_arrays(), "numbers": self.config.numbers}
        if not self.config.warm_start_rounds:
            equal = [
                pad(np.full(len(actions), length / len(actions), np.float32), self.source.set_size)
                for (actions, _), length in zip(self.labels.videos, self.lengths, strict=True)
            ]
            return Variables(params, state, {"lengths": np.stack(equal)})
        start = self.warm_start(self._cached_steps(scaler))
        targets = Targets(*map(np.concatenate, zip(*start.targets, strict=True)))
        state |= {"priors": start.priors._asdict(), "targets": targets._asdict()}
        return Variables(params, state, {})

    def warm_start(self, steps: DiskCache) -> Start:
        recordings = Recordings(steps, self.lengths, choose_reach(self.dataset, self.stride))
        return warm_start(self.config, recordings, self.labels)

    def load(self, share: Share, state: Arrays) -> Example:
        targets = Targets(**state["targets"]) if "targets" in state else None
        return self.source.load(share, self._cached_steps(Scaler(**state["scaler"])), targets)

    def shape(self, whole: np.ndarray) -> int:
        return self.source.padded_length(whole)

    def loss(self, params: Arrays, state: Arrays, batch: Batch) -> Outcome:
        network = self._network(Scaler(**state["scaler"]))
        config = self.config.traced(state["numbers"])
        objective = Objective(config, network, self.alignment_loss, self.labels.background)
        return jax.vmap(partial(objective, params))(batch.data, batch.rows, batch.keys)

    def finish(self, variables: Variables) -> Arrays:
        params, state, rows = variables
        priors = state.get("priors") or self._length_model(rows["lengths"])._asdict()
        return {"params": params, "scaler": state["scaler"], "priors": priors}

    def _length_model(self, lengths: np.ndarray) -> Priors:
        steps = np.zeros(len(self.dataset.vocabulary))
        for (actions, _), row in zip(self.labels.videos, np.asarray(lengths), strict=True):
            steps[actions] += row[: len(actions)]
        return Priors.from_steps(self.labels, steps)

    def _network(self, scaler: Scaler) -> Network:
        return Network.create(self.config, scaler.channels, len(self.dataset.vocabulary))

    def _cached_steps(self, scaler: Scaler) -> DiskCache:
        videos, samplings, pooling = self.dataset.videos, self.samplings, self.config.pooling
        if self._steps is None:
            self._steps = DiskCache(
                lambda i: read_steps(videos[i].features, samplings[i], scaler, pooling)
            )
        return self._steps


def _optimizer(config: Config, steps: int) -> optax.GradientTransformation:
    rate: optax.ScalarOrSchedule = config.learning_rate
    if config.annealed:
        rate = optax.warmup_cosine_decay_schedule(0, config.learning_rate, steps // 25, steps + 1)
    # On one flat vector the update is a few operations, not a few for each layer.
    return optax.flatten(optax.adamw(rate, config.momentum, weight_decay=config.weight_decay))
