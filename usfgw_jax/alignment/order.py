"""Hold a plan to a transcript: sum or maximise over the labellings that keep its order."""

import numpy as np

_WORST = -30.0  # no single step may veto the order
_SHORTEST = 3  # steps; while learning, an action that could take fewer would shrink to nothing


def order_posterior(log_plan: np.ndarray, order: np.ndarray, idle: np.ndarray) -> np.ndarray:
    """`[steps, actions]` probabilities, given that the actions come in this order.

    `idle` is true for the background's column.
    """
    columns, optional, scores = _chain(log_plan, order)
    if len(log_plan) >= 2 * _SHORTEST * len(order):
        states = np.repeat(np.arange(len(columns)), np.where(idle[columns], 1, _SHORTEST))
        columns, optional, scores = columns[states], optional[states], scores[states]
    forward = _sweep(np.logaddexp, scores, optional)
    backward = _sweep(np.logaddexp, scores[::-1, ::-1], optional[::-1])[::-1, ::-1]
    joint = forward + backward - scores
    odds = np.exp(joint - joint.max(0)).T @ np.eye(log_plan.shape[1])[columns]
    return (odds / odds.sum(1, keepdims=True)).astype(np.float32)


def best_in_order(log_plan: np.ndarray, order: np.ndarray) -> np.ndarray:
    """The column of each step, on the best labelling with this order."""
    columns, optional, scores = _chain(log_plan, order)
    best = _sweep(np.maximum, scores, optional)
    labels = np.empty(len(log_plan), int)
    state, end = len(columns), len(labels)
    while end > 0:
        state -= 1
        if optional[state] and state > 0 and best[state - 1, end - 1] >= best[state, end - 1]:
            continue
        start = int(_entries(np.maximum, best, scores, optional, state)[:end].argmax())
        labels[start:end], end = columns[state], start
    return labels


def _chain(log_plan: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The states' columns, which of them may be skipped, and their `[states, steps]` scores."""
    columns, optional = order, np.zeros(len(order), bool)
    for background in np.setdiff1d(np.arange(log_plan.shape[1]), order):
        columns = np.insert(order, np.arange(len(order) + 1), background)
        optional = columns == background
    scores = np.maximum(log_plan - log_plan.max(1, keepdims=True), _WORST)
    return columns, optional, scores.T[columns].astype(float)


def _sweep(combine: np.ufunc, scores: np.ndarray, optional: np.ndarray) -> np.ndarray:
    """For each state and step, the combined score of the paths that are there then.

    The loop is over the states, which are few: time is a running sum.
    """
    paths = np.empty_like(scores)
    for state, own in enumerate(scores):
        entries = _entries(combine, paths, scores, optional, state)
        paths[state] = np.cumsum(own) + combine.accumulate(entries)
    return paths


def _entries(
    combine: np.ufunc, paths: np.ndarray, scores: np.ndarray, optional: np.ndarray, state: int
) -> np.ndarray:
    """The score of entering `state` at each step, less the state's own score before that step."""
    arriving = np.full(scores.shape[1], -np.inf)
    for previous in range(state - 1, -1, -1):
        arriving[1:] = combine(arriving[1:], paths[previous, :-1])
        if not optional[previous]:
            break
    else:
        arriving[0] = 0
    return arriving - (np.cumsum(scores[state]) - scores[state])
