"""Recall and rank in both directions, right under shared sentences and ties."""

from collections.abc import Mapping

import numpy as np

CUTOFFS = (1, 5, 10)


def retrieval_metrics(scores: np.ndarray, sentence_of_video: np.ndarray) -> dict[str, float]:
    """Recalls (in fractions of 1) and ranks, from `scores[video, sentence]`.

    Each distinct sentence is one query, ranked by the best of its videos. Candidates with equal
    scores count as standing in a random order, and each figure is the expectation over it: a model
    that scores everything alike gets exactly chance.
    """
    if not np.isfinite(scores).all():
        raise ValueError("the scores hold NaN or infinity, so they have no order")
    relevant = sentence_of_video[:, None] == np.arange(scores.shape[1])
    return _one_direction("t2v", scores.T, relevant.T) | _one_direction("v2t", scores, relevant)


def format_metrics(metrics: Mapping[str, float]) -> str:
    """A table with recalls in percent."""
    headings = [*(f"R@{cutoff}" for cutoff in CUTOFFS), "median rank", "mean rank"]
    lines = [" " * 13 + "".join(f"{heading:>13}" for heading in headings)]
    for name, title in {"t2v": "text to video", "v2t": "video to text"}.items():
        recalls = [100 * metrics[f"{name}_r@{cutoff}"] for cutoff in CUTOFFS]
        ranks = [metrics[f"{name}_median_rank"], metrics[f"{name}_mean_rank"]]
        lines.append(title + "".join(f"{value:13.1f}" for value in recalls + ranks))
    lines.append(f"{metrics['videos']:.0f} videos, {metrics['sentences']:.0f} distinct sentences")
    return "\n".join(lines)


def _one_direction(name: str, scores: np.ndarray, relevant: np.ndarray) -> dict[str, float]:
    """Rows are queries and columns are candidates."""
    best = np.where(relevant, scores, -np.inf).max(axis=1, keepdims=True)
    ahead = (scores > best).sum(axis=1)
    tied_right = ((scores == best) & relevant).sum(axis=1)
    tied_wrong = ((scores == best) & ~relevant).sum(axis=1)

    metrics = {}
    for cutoff in CUTOFFS:
        # A query misses when every place left within the cutoff goes to a tied wrong candidate.
        miss = np.ones(len(scores))
        for place in range(cutoff):
            wrong_left = np.maximum(tied_wrong - place, 0)
            miss *= np.where(ahead + place < cutoff, wrong_left / (wrong_left + tied_right), 1)
        metrics[f"{name}_r@{cutoff}"] = float(1 - miss.mean())
    ranks = ahead + 1 + tied_wrong / (tied_right + 1)
    metrics[f"{name}_median_rank"] = float(np.median(ranks))
    metrics[f"{name}_mean_rank"] = float(ranks.mean())
    return metrics
