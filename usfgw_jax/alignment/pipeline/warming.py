"""Drive the warm start: its rounds, and the trials that choose the stride and the background."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import jax
import numpy as np
import scipy.linalg  # noqa: F401 - JAX would load its BLAS only after training has limited the threads
from tqdm import tqdm

from usfgw_jax.alignment.config import Config, without_schedule
from usfgw_jax.alignment.objective import Targets
from usfgw_jax.alignment.pipeline.batches import Batches
from usfgw_jax.alignment.pipeline.labels import Labels
from usfgw_jax.alignment.pipeline.steps import Steps
from usfgw_jax.alignment.pipeline.time_scale import TimeScale
from usfgw_jax.alignment.warm_start import rounds
from usfgw_jax.alignment.warm_start.bouts import Bouts
from usfgw_jax.alignment.warm_start.descriptors import Describer, statistics_size
from usfgw_jax.alignment.warm_start.state import State, Video
from usfgw_jax.errors import InputError
from usfgw_jax.runtime.batching import pad
from usfgw_jax.runtime.devices import compiler_options
from usfgw_jax.runtime.hosts import gather_hosts, is_first_host
from usfgw_jax.training.model import Arrays

logger = logging.getLogger(__name__)

_SAMPLED_WINDOWS = 1024
_KEPT_ACTIONS = 3
_TELLING_VIDEOS = 3  # so many that are timed throughout, with no pause, show that there is none


@dataclass
class WarmStart:
    """A trial is one run of all the rounds, at one stride, with or without a background."""

    config: Config
    labels: Labels
    steps_at: Callable[[int], Steps]

    def run(self, stride: int, saved: Arrays | None) -> Iterator[Arrays]:
        """Yield all that a later call needs to carry on. The last state has the targets."""
        config, labels = self.config, self.labels
        settled = config.has_background is not None or labels.name_background
        settled |= bool(labels.presence[:, labels.background].any())
        offered = config.has_background is not False and not labels.name_background
        if not settled and sum(label.wholly_timed for label in labels.videos) >= _TELLING_VIDEOS:
            settled, offered = True, False
        first = TimeScale(stride)._asdict() | {"offered": offered, "settled": settled, "starts": 0}
        progress = saved or jax.tree.map(np.asarray, first)
        while progress["starts"] < config.warm_starts:
            for progress in self._trial(progress):  # noqa: B020
                yield progress

    def _trial(self, progress: Arrays) -> Iterator[Arrays]:
        config, steps = without_schedule(self.config), self.steps_at(int(progress["stride"]))
        labels = self.labels.with_background() if progress["offered"] else self.labels
        batches = Batches(steps, labels, int(progress["upsampling"]))
        state = self._first_state(config, batches, progress)
        if "state" in progress:
            leaves = [progress["state"][str(n)] for n in range(len(progress["state"]))]
            state = jax.tree.unflatten(jax.tree.structure(state), leaves)
        hidden = not is_first_host() or None
        remaining = range(int(state.round), config.warm_start_rounds)
        for number in tqdm(remaining, "warm start", leave=False, disable=hidden):
            statistics, plans = batches.total(_expect, (config, state))
            if statistics.failures:
                raise InputError("the warm start's plans are not finite under these settings")
            state = _jit(rounds.update)(config, state, statistics)
            if number + 1 < config.warm_start_rounds:
                leaves = jax.device_get(jax.tree.leaves(state))
                yield progress | {"state": {str(n): leaf for n, leaf in enumerate(leaves)}}
        progress = {name: value for name, value in progress.items() if name != "state"}
        changes = {} if progress["starts"] else self._revise(progress, statistics.bouts)
        yield progress | (changes or self._accept(progress, batches, plans))

    def _first_state(self, config: Config, batches: Batches, progress: Arrays) -> State:
        steps, labels = batches.steps, batches.labels
        rng = np.random.default_rng([self.config.seed, int(progress["starts"])])
        windows = batches.windows(_SAMPLED_WINDOWS, rng)
        size = statistics_size(steps.scaler.channels), self.config.fourier_features
        draws = rng.standard_normal(size, np.float32), rng.random(size[1], np.float32)
        describer = _jit(Describer.fit)(windows, *draws)
        survey, _ = batches.total(_survey(labels.vocabulary_size), describer)
        background = np.int32(labels.background), ~progress["settled"]
        return _jit(rounds.init)(config, describer, survey, *background)

    def _revise(self, progress: Arrays, bouts: Bouts) -> Arrays:
        """What to change for another trial, if this one was not the last that is needed."""
        config, scale = self.config, _scale(progress)
        logger.debug("%s: %.1f steps to a bout", scale, bouts.action_steps)
        if config.stride is None and config.rate is None and config.window:
            listed = np.delete(self.labels.presence.sum(0), self.labels.background).sum()
            if (revised := scale.revise(bouts, listed, self.labels.are_guided)) != scale:
                return jax.tree.map(np.asarray, revised._asdict())
        if not progress["settled"]:
            return {"offered": np.asarray(bouts.show_idling), "settled": np.asarray(True)}
        return {}

    def _accept(self, progress: Arrays, batches: Batches, plans: list[rounds.Plans]) -> Arrays:
        """The running mean of the starts' plans, with only each step's likeliest actions."""
        steps, done, mine = batches.steps, int(progress["starts"]), {}
        for index, (shares, own_scores) in batches.by_video(plans):
            actions = batches.labels.videos[index].actions
            if done:
                rows = slice(*steps.offsets[index : index + 2])
                before = Targets(*(progress["targets"][name][rows] for name in Targets._fields))
                matches = before.actions[..., None] == actions
                shares = shares + done * (matches * before.weights[..., None]).sum(1)
            mine[index] = _likeliest(np.asarray(shares), actions), own_scores
        everyone = {index: own for host in gather_hosts(mine) for index, own in host.items()}
        targets, set_scores = zip(*map(everyone.get, range(len(everyone))), strict=True)
        return {
            "starts": np.asarray(done + 1),
            "targets": Targets(*map(np.concatenate, zip(*targets, strict=True)))._asdict(),
            "set_scores": np.stack(set_scores) + progress.get("set_scores", 0),
        }


def stand_in(labels: Labels, steps: Steps) -> Arrays:
    """Shaped like the last state of a warm start that keeps this stride."""
    idle = _likeliest(np.ones((len(steps.values), 1)), np.array([labels.background]))
    return {
        "stride": steps.stride,
        "offered": True,
        "targets": idle._asdict(),
        "set_scores": np.zeros((len(labels.videos), labels.vocabulary_size), np.float32),
    }


def _scale(progress: Arrays) -> TimeScale:
    return TimeScale._make(int(progress[name]) for name in TimeScale._fields)


def _likeliest(shares: np.ndarray, actions: np.ndarray) -> Targets:
    best = np.argsort(-shares, axis=1)[:, :_KEPT_ACTIONS]
    weights = np.take_along_axis(shares, best, axis=1)
    weights = (weights / weights.sum(1, keepdims=True)).astype(np.float32)
    size = len(shares), _KEPT_ACTIONS
    return Targets(pad(actions[best].astype(np.int32), *size), pad(weights, *size))


def _expect(shared: tuple[Config, State], batch: Video) -> Any:
    return rounds.expect(*shared, batch)


@cache
def _survey(vocabulary_size: int) -> Any:
    return lambda describer, batch: (rounds.survey(describer, batch, vocabulary_size), None)


@cache
def _jit(function: Callable[..., Any]) -> Any:
    precise = jax.default_matmul_precision("highest")(partial(function))
    return jax.jit(precise, compiler_options=compiler_options())
