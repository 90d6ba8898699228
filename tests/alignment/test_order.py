from itertools import groupby, product

import numpy as np
import pytest
from usfgw_jax.alignment.order import best_in_order, order_posterior

from usfgw_jax.alignment.pipeline.alignment import merge_short_segments


def labellings(steps, columns, order):
    """By brute force. Columns outside the order may come between its entries."""
    for labels in product(range(columns), repeat=steps):
        if [column for column, _ in groupby(labels) if column in order] == order:
            yield np.array(labels)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("columns", "order"), [(1, [0]), (2, [1, 0, 1]), (3, [2, 0, 1]), (3, [2, 1]), (2, [1])]
)
def test_sum_and_maximum_match_brute_force(columns, order, seed):
    log_plan = 2 * np.random.default_rng(seed).normal(size=(5, columns))
    paths = np.array(list(labellings(5, columns, order)))
    weights = np.exp(log_plan[np.arange(5), paths].sum(1))
    expected = np.tensordot(weights / weights.sum(), np.eye(columns)[paths], 1)
    idle = ~np.isin(np.arange(columns), order)

    assert np.allclose(order_posterior(log_plan, np.array(order), idle), expected, atol=1e-6)
    assert best_in_order(log_plan, np.array(order)).tolist() == paths[weights.argmax()].tolist()


def test_the_order_wins_over_a_plan_that_forbids_it():
    log_plan = np.array([[0, -np.inf]] * 3 + [[-np.inf, 0]] * 3)
    assert [k for k, _ in groupby(best_in_order(log_plan, np.array([1, 0, 1])))] == [1, 0, 1]


def test_learning_gives_each_action_several_steps_but_not_the_background():
    log_plan = np.tile([0.0, -20, -20], (30, 1))
    shares = order_posterior(log_plan, np.array([0, 1, 2]), np.array([False, False, True]))
    assert np.allclose(shares.sum(0), [26, 3, 1], atol=1e-3)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("0001122222", "0002222222"),
        ("0000012220", "0000002222"),
        ("1000", "0000"),
        ("0001000", "0000000"),
        ("000111", "000111"),
        ("0", "0"),
    ],
)
def test_short_segments_join_their_longer_neighbour(before, after):
    merged = merge_short_segments(np.array(list(map(int, before))), 2)
    assert "".join(map(str, merged)) == after
