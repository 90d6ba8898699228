"""Labelled stretches of a video."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Segment:
    action: str
    start_frame: int
    end_frame: int  # exclusive
    confidence: float | None = None


def find_runs(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The starts and exclusive ends of the runs of equal labels."""
    changes = np.flatnonzero(labels[1:] != labels[:-1]) + 1
    edges = np.concatenate([[0], changes, [len(labels)]]) if len(labels) else changes
    return edges[:-1], edges[1:]
