"""Train, align and score, once for each combination of data and settings.

Runs and scores are kept under a digest of all that went into them. So experiments share identical
runs, and one that was stopped picks up at its last checkpoint. The digest does not cover the
library's code: after changing that, delete the store.
"""

import csv
import hashlib
import io
import json
import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from usfgw_jax.alignment.config import Config, Given
from usfgw_jax.alignment.pipeline.aligner import Aligner
from usfgw_jax.alignment.pipeline.sources import open_for_training
from usfgw_jax.alignment.pipeline.train import train
from usfgw_jax.data.dataset import Dataset
from usfgw_jax.data.folder.open import open_dataset
from usfgw_jax.data.folder.splits import Part
from usfgw_jax.data.lengths import common_length
from usfgw_jax.data.truth import read_truth
from usfgw_jax.errors import InputError
from usfgw_jax.evaluation.metrics import score
from usfgw_jax.files import write_text
from usfgw_jax.training.run.fingerprint import Example, fingerprint

logger = logging.getLogger(__name__)

METRICS = "mof", "mof_bg", "iou", "iod", "edit", "f1_50"

Row = dict[str, Any]


@dataclass(frozen=True)
class Trial:
    """How to train, and then how to align."""

    config: Config
    given: Given = "set"
    aligning: Mapping[str, Any] = field(default_factory=dict)
    """Settings that change after training. Trials that differ only here share their run."""


@dataclass(frozen=True)
class Benchmark:
    """Videos to train on, videos to score, and the truth of the latter, which only scores."""

    folder: Path
    training: Dataset
    scored: Dataset
    truth: Mapping[str, np.ndarray]
    store: Path

    @classmethod
    def open(
        cls, folder: Path, store: Path = Path("results/trials"), part: Part = "test", **options: Any
    ) -> Self:
        """`part` is the one to score. `options` are those of `open_dataset`."""
        training = open_for_training(folder, **options)
        width = training.videos[0].features.shape[1]
        scored = open_dataset(folder, part=part, width=width, **options)
        lengths = {video.name: video.features.shape[0] for video in scored.videos}
        truth = read_truth(folder, part=part, lengths=lengths, **options)
        videos = tuple(video for video in scored.videos if video.name in truth)
        if not videos:
            raise InputError(f"{folder}: no video of the {part} part has frame labels to score by")
        kept = {video.name: truth[video.name] for video in videos}
        return cls(folder, training, replace(scored, videos=videos), kept, store)

    @property
    def name(self) -> str:
        return self.folder.resolve().name

    def run(self, trial: Trial) -> Row:
        """The trial's scores in percent, and how many of its solves and steps went wrong."""

        def measure() -> Row:
            aligner = self.train(trial.config).with_settings(**trial.aligning)
            alignments = aligner.align_videos(self.scored.videos, trial.given)
            return {
                **self.score({video: each.labels for video, each in alignments.items()}),
                "unconverged_plans": sum(not each.converged for each in alignments.values()),
                "unconverged_in_training": aligner.run.unconverged_solves,
                "skipped_steps": aligner.run.skipped_steps,
            }

        settings = asdict(trial.config), asdict(replace(trial.config, **trial.aligning))
        return self.remember([settings, trial.given], measure)

    def train(self, config: Config) -> Aligner:
        folder = self.store / "runs" / _digest([self._training_digest, asdict(config)])
        return train(self.training, config, out=folder, resume=folder.exists())

    def score(self, labels: Mapping[str, np.ndarray]) -> Row:
        predictions, truth = {}, {}
        for video, true in self.truth.items():
            end = common_length(video, prediction=len(labels[video]), truth=len(true))
            predictions[video], truth[video] = labels[video][:end], true[:end]
        scores = score(predictions, truth, self.scored.background)
        return {metric: 100 * getattr(scores, metric) for metric in METRICS}

    def remember(self, settings: Any, measure: Callable[[], Row]) -> Row:
        """`measure()`, unless this data has a result under these `settings`, which are JSON."""
        key = _digest([self._training_digest, self._scored_digest, settings])
        path = self.store / "scores" / f"{key}.json"
        if not path.exists():
            write_text(path, json.dumps(measure()))
        return json.loads(path.read_bytes())

    @cached_property
    def _training_digest(self) -> str:
        return _dataset_digest(self.training)

    @cached_property
    def _scored_digest(self) -> str:
        truth = {video: _digest(list(labels)) for video, labels in self.truth.items()}
        return _digest([_dataset_digest(self.scored), truth])


def run_grid(benchmark: Benchmark, grid: Mapping[str, Trial], seeds: int) -> list[Row]:
    """A row for each named trial and seed."""
    if seeds < 1:
        raise InputError(f"seeds must be at least 1, not {seeds}")
    rows = []
    for variant, trial in grid.items():
        for seed in range(seeds):
            result = benchmark.run(replace(trial, config=replace(trial.config, seed=seed)))
            rows.append({"dataset": benchmark.name, "variant": variant, "seed": seed, **result})
            logger.info("%(dataset)s, %(variant)s, seed %(seed)d: IoU %(iou).1f", rows[-1])
    return rows


def summarise(rows: Iterable[Row]) -> list[Row]:
    """Each variant's mean over its seeds, and the sample deviation where there are several."""
    groups: dict[tuple[str, str], list[Row]] = {}
    for row in rows:
        groups.setdefault((row["dataset"], row["variant"]), []).append(row)
    summary = []
    for (dataset, variant), group in groups.items():
        line: Row = {"dataset": dataset, "variant": variant, "seeds": len(group)}
        for metric in METRICS:
            values = [row[metric] for row in group]
            line[metric] = float(np.mean(values))
            line[f"{metric}_deviation"] = float(np.std(values, ddof=1)) if len(values) > 1 else None
        summary.append(line)
    return summary


def write_csv(path: Path, rows: Sequence[Row]) -> None:
    text = io.StringIO()
    columns = list(dict.fromkeys(column for row in rows for column in row))
    writer = csv.DictWriter(text, columns, lineterminator="\n")
    writer.writeheader()
    for row in rows:
        writer.writerow({k: round(v, 2) if isinstance(v, float) else v for k, v in row.items()})
    write_text(path, text.getvalue())


def _dataset_digest(dataset: Dataset) -> str:
    examples = [
        Example(video.name, video.features, [video.actions, video.transcript])
        for video in dataset.videos
    ]
    facts = dataset.vocabulary, dataset.background, dataset.fps, dataset.extractor
    return _digest([fingerprint(examples), facts])


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:20]
