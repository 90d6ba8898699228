"""The chain against a list of all its paths."""

from itertools import groupby, product

import numpy as np
import pytest

from tests.alignment.cases import jit
from usfgw_jax.alignment.chain import best_columns, posteriors
from usfgw_jax.alignment.pipeline.labels import Label

STEPS, SLOTS, COLUMNS = 8, 8, 4  # every case is padded to these, with values that must not count
ORDERS = [(1, [0]), (2, [1, 0, 1]), (3, [2, 0, 1]), (3, [2, 1]), (2, [1])]


def chain_of(columns, order):
    return Label(np.arange(columns), order and np.array(order)).chain(SLOTS)


def best(log_plan, order):
    steps, columns = log_plan.shape
    padded = np.float32(np.random.default_rng(1).normal(size=(STEPS, COLUMNS)))
    padded[:steps, :columns] = log_plan
    return jit(best_columns)(padded, np.arange(STEPS) < steps, chain_of(columns, order))[:steps]


def summed(scores, chain, leaving, shortcuts):
    """From the `[steps, slots, phases]` scores of the real steps and slots."""
    steps, slots, phases = scores.shape
    padded = np.float32(np.random.default_rng(1).normal(size=(STEPS, SLOTS, phases)))
    padded[:steps, :slots] = scores
    found = np.array(
        jit(posteriors)(padded, np.arange(STEPS) < steps, chain, leaving, np.float32(shortcuts))
    )
    assert not found[steps:].any() and not found[:, slots:].any()
    return found[:steps, :slots]


def labellings(steps, columns, order):
    """Columns outside the order may come between its entries."""
    for labels in product(range(columns), repeat=steps):
        if [column for column, _ in groupby(labels) if column in order] == order:
            yield np.array(labels)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("columns", "order"), ORDERS)
def test_sum_and_maximum_match_brute_force(columns, order, seed):
    log_plan = 2 * np.random.default_rng(seed).normal(size=(5, columns))
    paths = np.array(list(labellings(5, columns, order)))
    weights = np.exp(log_plan[np.arange(5), paths].sum(1))
    expected = np.tensordot(weights / weights.sum(), np.eye(columns)[paths], 1)

    chain = chain_of(columns, order)
    slots = chain.columns[: chain.length]
    by_slot = summed(log_plan[:, slots, None], chain, 0.5, np.ones(SLOTS))[..., 0]
    assert np.allclose(by_slot @ np.eye(columns)[slots], expected, atol=1e-6)
    assert best(log_plan, order).tolist() == paths[weights.argmax()].tolist()


@pytest.mark.parametrize(("columns", "order"), [(1, None), (3, None), (2, [1, 0, 1]), (2, [1])])
def test_phases_and_shortcuts_match_brute_force(columns, order):
    rng, chain, leaving, phases = np.random.default_rng(0), chain_of(columns, order), 0.3, 3
    scores, shortcuts = rng.normal(size=(4, chain.length, phases)), rng.random(SLOTS)
    states = list(product(range(chain.length), range(phases)))

    def skippable(start, end):
        return order is None or chain.optional[start:end].all()

    def move(old, new):
        (slot, phase), (next_slot, next_phase) = old, new
        within = {old: 1 - leaving, (slot, phase + 1): leaving}.get(new, 0)
        if order is None:
            follows = 1 / chain.length
        else:
            follows = next_slot > slot and skippable(slot + 1, next_slot)
        early = shortcuts[slot] if phase < phases - 1 else 1
        late = shortcuts[next_slot] if next_phase else 1
        return within + leaving * early * follows * late

    moves = np.array([[move(old, new) for new in states] for old in states])
    ends = np.array([(skippable(0, s), skippable(s + 1, chain.length)) for s, _ in states])
    paths = np.array(list(product(range(len(states)), repeat=4)))
    weights = np.exp(scores.reshape(4, -1)[np.arange(4), paths].sum(1))
    weights *= moves[paths[:, :-1], paths[:, 1:]].prod(1)
    weights *= ends[paths[:, 0], 0] & ends[paths[:, -1], 1]
    expected = np.tensordot(weights / weights.sum(), np.eye(len(states))[paths], 1)

    found = summed(scores, chain, leaving, shortcuts)
    np.testing.assert_allclose(found.reshape(4, -1), expected, atol=1e-6)


@pytest.mark.parametrize(("columns", "order"), ORDERS)
def test_among_tied_paths_one_is_taken_whole(columns, order):
    paths = np.array(list(labellings(6, columns, order)))
    for log_plan in (
        np.zeros((6, columns)),
        *np.random.default_rng(0).integers(2, size=(9, 6, columns)),
    ):
        totals = log_plan[np.arange(6), paths].sum(1)
        assert best(log_plan, order).tolist() in paths[totals == totals.max()].tolist()


def test_the_order_wins_over_a_plan_that_forbids_it():
    log_plan = np.array([[0, -np.inf]] * 3 + [[-np.inf, 0]] * 3)
    assert [k for k, _ in groupby(best(log_plan, [1, 0, 1]).tolist())] == [1, 0, 1]


def test_phases_give_each_action_several_steps_unless_it_has_a_shortcut():
    scores = np.tile([[0.0], [-20], [-20]], (STEPS, 1, 3))
    shortcuts = np.where(np.arange(SLOTS) == 2, 1, 1e-30)
    shares = summed(scores, chain_of(3, [0, 1, 2]), 0.5, shortcuts)
    assert np.allclose(shares.sum((0, 2)), [4, 3, 1], atol=1e-3)
