"""The commands that users run, once on the default device and once on the CPU."""

import json
import signal
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from experiments.commands import USFGW, Commands
from usfgw_jax.evaluation.predictions.read import read_predictions

_NAME_THE_DEVICE = """
import jax
print(f"{jax.device_count()} x {jax.devices()[0].device_kind}, JAX {jax.__version__}")
if jax.default_backend() == "cpu":
    print("No accelerator found: both columns are the CPU.")
"""
_STOPPED_HALFWAY = f"""
from usfgw_jax.cli.cache import keep_compiled_programs
keep_compiled_programs()
import signal
from usfgw_jax.training.trainer import Trainer
def advance(trainer, advance=Trainer.advance):
    for step in advance(trainer):
        if 2 * step >= trainer._task.steps:
            signal.raise_signal(signal.SIGTERM)
        yield step
Trainer.advance = advance
{USFGW}
"""
_FIRST_STEPS = 10  # later, rounding has had time to send two runs different ways
_LOSS_TOLERANCE = 0.02
_LEAST_AGREEMENT = 0.995
_MOST_LOST = 0.05  # of IoU or recall, by training on the device


class Verdict(NamedTuple):
    passed: bool
    finding: str


class Bench:
    def __init__(self, scratch: Path, steps: int | None) -> None:
        self._device = Commands(scratch / "device")
        self._cpu = Commands(scratch / "cpu", variables={"JAX_PLATFORMS": "cpu"})
        self._length = () if steps is None else ("--steps", steps)

    def describe(self) -> str:
        heading = f"{'seconds, with a cold cache':48}{'device':>8}{'CPU':>8}"
        return f"{self._device.measure(program=_NAME_THE_DEVICE).printed}\n{heading}"

    def alignment(self, dataset: Path, preset: str) -> Iterator[Verdict]:
        self._race(f"{preset}: train", *self._training(dataset, preset, preset), cache=preset)
        yield self.same_first_losses(preset)

        model, out = self._cpu.scratch / preset, f"{preset}-labels"
        self._race(f"{preset}: align the test part", "align", model, dataset, "--out", out)
        found, expected = (read_predictions(each.scratch / out).labels for each in self._both)
        same = np.concatenate([found[video] == expected[video] for video in expected]).mean()
        yield Verdict(same >= _LEAST_AGREEMENT, f"{preset}: {same:.2%} of the labels are the CPU's")

        own = self._device.scratch / f"{preset}-own-labels"
        self._device.measure("align", preset, dataset, "--out", own)
        device, cpu = (
            json.loads(self._cpu.measure("evaluate", labels, dataset, "--json").printed)["iou"]
            for labels in (own, out)
        )
        finding = f"{preset}: IoU {device:.1%} if trained on the device, {cpu:.1%} on the CPU"
        yield Verdict(device >= cpu - _MOST_LOST, finding)

    def resume(self, dataset: Path, preset: str) -> Verdict:
        """Against the run of `alignment`, so this also shows that a seed gives one result."""
        training = self._training(dataset, preset, f"{preset}-resumed")
        stopped = 128 + signal.SIGTERM
        self._device.measure(*training, cache=preset, program=_STOPPED_HALFWAY, status=stopped)
        self._device.measure(*training, "--resume", cache=preset)
        unbroken, resumed = (
            (self._device.scratch / run / "model.safetensors").read_bytes()
            for run in (preset, f"{preset}-resumed")
        )
        same = resumed == unbroken
        return Verdict(same, f"{preset}: a resumed run has {'the same' if same else 'other'} bytes")

    def retrieval(self, dataset: Path) -> Iterator[Verdict]:
        length = self._length or ("--steps", 200)
        self._race("retrieval: train", "retrieval", "train", dataset, "--out", "retrieval", *length)
        yield self.same_first_losses("retrieval")
        scoring = "retrieval", "evaluate", "retrieval", dataset, "--json"
        device, cpu = (
            np.mean([value for name, value in json.loads(printed).items() if "r@" in name])
            for printed in self._race("retrieval: evaluate", *scoring)
        )
        finding = f"retrieval: mean recall {device:.1%} on the device, {cpu:.1%} on the CPU"
        yield Verdict(device >= cpu - _MOST_LOST, finding)

    @property
    def _both(self) -> tuple[Commands, Commands]:
        return self._device, self._cpu

    def _training(self, dataset: Path, preset: str, out: str) -> tuple[object, ...]:
        return "train", dataset, "--out", out, "--preset", preset, *self._length

    def _race(self, title: str, *arguments: object, cache: str | None = None) -> list[str]:
        device, cpu = (each.measure(*arguments, cache=cache) for each in self._both)
        print(f"{title:48}{device.seconds:8.1f}{cpu.seconds:8.1f}", flush=True)
        return [device.printed, cpu.printed]

    def same_first_losses(self, run: str) -> Verdict:
        def losses(usfgw: Commands) -> np.ndarray:
            lines = (usfgw.scratch / run / "metrics.jsonl").read_text().splitlines()
            logged = [line["loss"] for line in map(json.loads, lines) if "loss" in line]
            return np.array([x if isinstance(x, float) else np.nan for x in logged[:_FIRST_STEPS]])

        device, cpu = map(losses, self._both)
        error = np.abs(device - cpu).max() / np.abs(cpu).max()
        finding = f"{run}: the first losses are within {error:.0e} of the CPU's"
        return Verdict(error <= _LOSS_TOLERANCE, finding)
