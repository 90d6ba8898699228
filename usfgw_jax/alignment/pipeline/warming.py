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
from usfgw_jax.alignment.pipeline.times import step_weights
from usfgw_jax.alignment.warm_start import rounds
from usfgw_jax.alignment.warm_start.bouts import Bouts
from usfgw_jax.alignment.warm_start.descriptors import WINDOW, Describer, statistics_size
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
_CHEAP_STEPS = 30_000  # of more, a trial on mere suspicion would be most of the training time
_REPEATED = 1.5  # bouts to a listed action
# Steps to a bout that are too few, and that are enough. Where actions repeat, steps that are too
# long also merge bouts, which then seem longer than they are.
_BOUT_STEPS = {False: (7, 12), True: (12, 22)}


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
        first = {"stride": stride, "offered": offered, "settled": settled, "starts": 0}
        progress = saved or jax.tree.map(np.asarray, first | {"blurred_stride": 0})
        while progress["starts"] < config.warm_starts:
            for progress in self._trial(progress):  # noqa: B020
                yield progress

    def _trial(self, progress: Arrays) -> Iterator[Arrays]:
        config, steps = without_schedule(self.config), self.steps_at(int(progress["stride"]))
        labels = self.labels.with_background() if progress["offered"] else self.labels
        batches = Batches(steps, labels, step_weights(labels, steps))
        state = self._first_state(batches, progress)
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
        yield progress | (changes or self._accept(progress, batches, batches.by_video(plans)))

    def _first_state(self, batches: Batches, progress: Arrays) -> State:
        steps, labels = batches.steps, batches.labels
        rng = np.random.default_rng([self.config.seed, int(progress["starts"])])
        times = rng.integers(len(steps.values), size=(_SAMPLED_WINDOWS, 1)) + np.arange(WINDOW)
        size = statistics_size(steps.scaler.channels), self.config.fourier_features
        draws = rng.standard_normal(size, np.float32), rng.random(size[1], np.float32)
        describer = _jit(Describer.fit)(steps.values[times % len(steps.values)], *draws)
        survey, _ = batches.total(_survey(labels.vocabulary_size), describer)
        return rounds.init(
            self.config, describer, survey, np.int32(labels.background), ~progress["settled"]
        )

    def _revise(self, progress: Arrays, bouts: Bouts) -> Arrays:
        """What to change for another trial, if this one was not the last that is needed."""
        config, stride = self.config, int(progress["stride"])
        logger.debug("stride %d: %.1f steps to a bout", stride, bouts.action_steps)
        # A set does not tell one long action from many short repeats, but the plans do.
        returned = progress["blurred_stride"] == stride
        free = config.stride is None and config.rate is None and config.window and not returned
        listed = np.delete(self.labels.presence.sum(0), self.labels.background).sum()
        few, enough = _BOUT_STEPS[bool(bouts.count[1] > _REPEATED * listed)]
        # Weak features are blurred at any stride, so a shorter one is tried only once.
        if bouts.are_blurred and progress["blurred_stride"] > stride:
            return {"stride": progress["blurred_stride"]}
        untried = not progress["blurred_stride"] and bouts.steps.sum() < _CHEAP_STEPS
        if free and stride > 1 and bouts.are_blurred and untried:
            return {"stride": np.asarray(max(1, stride // 3)), "blurred_stride": progress["stride"]}
        if free and stride > 1 and bouts.action_steps < few:
            return {"stride": np.asarray(max(1, round(stride * bouts.action_steps / enough)))}
        if not progress["settled"]:
            return {"offered": np.asarray(bouts.show_idling), "settled": np.asarray(True)}
        return {}

    def _accept(self, progress: Arrays, batches: Batches, plans: dict[int, rounds.Plans]) -> Arrays:
        """The running mean of the starts' plans, with only each step's likeliest actions."""
        steps, done, mine = batches.steps, int(progress["starts"]), {}
        for index, plan in plans.items():
            actions = batches.labels.videos[index].actions
            shares = np.asarray(plan.shares)[: steps.lengths[index], : len(actions)]
            if done:
                rows = slice(*steps.offsets[index : index + 2])
                before = Targets(*(progress["targets"][name][rows] for name in Targets._fields))
                matches = before.actions[..., None] == actions
                shares = shares + done * (matches * before.weights[..., None]).sum(1)
            mine[index] = _likeliest(shares, actions), plan.set_scores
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
