"""Flags that several commands share. Their names are keywords of the functions that they feed."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from tyro.conf import OmitArgPrefixes, arg

from usfgw_jax.runtime.cluster import Cluster


def unset(
    metavar: str | None = None, *, name: str | None = None, help: str | None = None
) -> object:
    """For a flag that may be left out: its help says what happens then, not "default: None"."""
    return arg(name=name, metavar=metavar, help=help, help_behavior_hint="")


Part = Literal["test", "train", "all"]
Orientation = Annotated[
    Literal["frames-first", "channels-first"] | None,
    unset(help="How the feature files are stored, where their shapes leave it open."),
]


@dataclass(frozen=True)
class DatasetOptions:
    """How to read the dataset."""

    split: int = 1
    """Which of the dataset's train/test splits to use."""
    fps: Annotated[float | None, unset()] = None
    """Feature frames a second, in place of the rate in dataset.toml."""
    background: Annotated[str | None, unset("NAME")] = None
    """The label of frames with no action, if it is not SIL or background.
    `--background background` counts SIL as an action, as MS-TCN's Edit and F1 do."""
    orientation: Orientation = None


@dataclass(frozen=True)
class TruthOptions:
    """Where the true labels are."""

    source: Annotated[Path | None, unset(name="truth")] = None
    """Frame labels, a segment table, ELAN or BORIS files, if not those in the dataset."""
    tier: Annotated[str | None, unset("NAME")] = None
    """The ELAN tier or BORIS category that holds the actions."""
    subject: Annotated[str | None, unset("NAME")] = None
    """The BORIS subject whose behaviour counts."""


# As a command's parameter types, these give `--split` and not `--options.split`.
DatasetFlags = Annotated[DatasetOptions, OmitArgPrefixes, arg(name="dataset")]
TruthFlags = Annotated[TruthOptions, OmitArgPrefixes]
ClusterFlags = Annotated[Cluster, OmitArgPrefixes]
