from itertools import permutations

import numpy as np
import pytest

from usfgw_jax.retrieval.metrics import retrieval_metrics


def test_a_sentence_ranks_as_its_best_video():
    scores = np.array([[0.1, 0.8], [0.9, 0.2], [0.5, 0.3]])
    metrics = retrieval_metrics(scores, np.array([0, 0, 1]))
    assert (metrics["t2v_r@1"], metrics["t2v_mean_rank"]) == (0.5, 1.5)
    assert metrics["v2t_r@1"] == pytest.approx(1 / 3)
    assert (metrics["v2t_r@5"], metrics["v2t_median_rank"]) == (1, 2)


def test_equal_scores_give_chance():
    metrics = retrieval_metrics(np.zeros((20, 20)), np.arange(20))
    for direction in "t2v", "v2t":
        assert [metrics[f"{direction}_r@{k}"] for k in (1, 5, 10)] == pytest.approx(
            [0.05, 0.25, 0.5]
        )
        assert metrics[f"{direction}_mean_rank"] == 10.5


@pytest.mark.parametrize("seed", range(4))
def test_ties_average_over_every_order_of_the_videos(seed):
    scores = np.random.default_rng(seed).integers(2, size=(7, 4)).astype(float)
    owners = np.array([0, 0, 0, 1, 1, 2, 3])
    ranks = np.array(
        [
            [owners[video] for video in sorted(order, key=lambda v: -scores[v, text])].index(text)
            + 1
            for order in permutations(range(7))
            for text in range(4)
        ]
    )
    metrics = retrieval_metrics(scores, owners)
    assert metrics["t2v_r@1"] == pytest.approx(np.mean(ranks <= 1))
    assert metrics["t2v_r@5"] == pytest.approx(np.mean(ranks <= 5))
    assert metrics["t2v_mean_rank"] == pytest.approx(ranks.mean())


def test_nan_is_not_a_perfect_score():
    with pytest.raises(ValueError, match="NaN"):
        retrieval_metrics(np.full((2, 2), np.nan), np.arange(2))
