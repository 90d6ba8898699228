"""The flags that every experiment takes, and running its variants on each dataset."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import tyro
from matplotlib.figure import Figure

from experiments.paper.published import SETTINGS, PaperDataset, published_scores
from experiments.trials import Benchmark, Row, Trial, run_grid, summarise, write_csv
from usfgw_jax.alignment.config import Config
from usfgw_jax.cli.options import DatasetFlags, DatasetOptions
from usfgw_jax.errors import InputError
from usfgw_jax.files import atomic_path

Changes = Mapping[str, Any]


@dataclass(frozen=True)
class Variant:
    """Changes to the paper preset: for the whole trial, and for its alignment alone."""

    training: Changes = field(default_factory=dict)
    aligning: Changes = field(default_factory=dict)


class Subject(NamedTuple):
    """A dataset, and the paper preset as set up for it."""

    benchmark: Benchmark
    config: Config
    paper_dataset: PaperDataset | None

    def trial(self, variant: Variant) -> Trial:
        return Trial(replace(self.config, **variant.training), aligning=variant.aligning)


@dataclass(frozen=True)
class Study:
    datasets: tyro.conf.Positional[tuple[Path, ...]]
    """Dataset folders with frame labels for their test videos."""
    settings: tuple[PaperDataset, ...] = ()
    """For each dataset, which of the paper's it is. This sets it up as the authors did."""
    strides: tuple[int, ...] = ()
    """For each dataset, the frames to a step. By default they follow from the data."""
    steps: int | None = None
    """Optimiser steps, if not the preset's."""
    out: Path = Path("results/paper")
    """Where the results go, and the runs that the experiments share."""
    options: DatasetFlags = field(default_factory=DatasetOptions)

    @cached_property
    def subjects(self) -> list[Subject]:
        for flag, values in {"--settings": self.settings, "--strides": self.strides}.items():
            if values and len(values) != len(self.datasets):
                raise InputError(f"{flag} needs a value for each of {len(self.datasets)} datasets")
        subjects = [self._subject(index) for index in range(len(self.datasets))]
        if not subjects or len({each.benchmark.name for each in subjects}) < len(subjects):
            raise InputError("give one or more dataset folders, each with a name of its own")
        return subjects

    def measure(self, name: str, variants: Mapping[str, Variant], seeds: int) -> list[Row]:
        """Write every trial to NAME_trials.csv. Write the means to NAME.csv, and return them."""
        # A bad value should stop the experiment before any training does.
        grids = [{k: each.trial(v) for k, v in variants.items()} for each in self.subjects]
        trials, means = [], []
        for subject, grid in zip(self.subjects, grids, strict=True):
            rows = run_grid(subject.benchmark, grid, seeds)
            trials += rows
            for mean in summarise(rows):
                means.append(mean | published_scores(subject.paper_dataset, mean["variant"]))
        self.save_rows(f"{name}_trials", trials)
        self.save_rows(name, means)
        return means

    def save_rows(self, name: str, rows: list[Row]) -> None:
        path = self.out / f"{name}.csv"
        write_csv(path, rows)
        print(f"Wrote {path}")

    def save_figure(self, name: str, figure: Figure) -> None:
        path = self.out / f"{name}.png"
        with atomic_path(path) as scratch:
            figure.savefig(scratch, dpi=90)
        print(f"Wrote {path}")

    def _subject(self, index: int) -> Subject:
        paper_dataset = self.settings[index] if self.settings else None
        changes = dict(SETTINGS[paper_dataset]) if paper_dataset else {}
        if self.strides:
            changes["stride"] = self.strides[index]
        if self.steps is not None:
            changes |= {"min_steps": self.steps, "epochs": 0}
        store = self.out / "trials"
        benchmark = Benchmark.open(self.datasets[index], store, **asdict(self.options))
        return Subject(benchmark, Config.paper(**changes), paper_dataset)


StudyFlags = Annotated[Study, tyro.conf.OmitArgPrefixes]
