"""Flags that several commands share. Their names are keywords of the functions that they feed."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import tyro


@dataclass(frozen=True)
class DatasetOptions:
    """How to read the dataset."""

    split: int = 1
    """Which of the dataset's train/test splits to use."""
    fps: float | None = None
    """Feature frames a second, if dataset.toml does not say."""
    background: str | None = None
    """The label of frames with no action, if it is not SIL or background."""
    orientation: Literal["frames-first", "channels-first"] | None = None
    """How the feature files are stored, where their shapes leave it open."""


@dataclass(frozen=True)
class TruthOptions:
    """Where the true labels are."""

    source: Annotated[Path | None, tyro.conf.arg(name="truth")] = None
    """Frame labels, a segment table, ELAN or BORIS files, if not those in the dataset."""
    tier: str | None = None
    """The ELAN tier that holds the actions."""
    subject: str | None = None
    """The BORIS subject whose behaviour counts."""


# As a command's parameter types, these give `--split` and not `--options.split`.
DatasetFlags = Annotated[DatasetOptions, tyro.conf.OmitArgPrefixes]
TruthFlags = Annotated[TruthOptions, tyro.conf.OmitArgPrefixes]
