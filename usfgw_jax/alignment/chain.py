"""Labellings as paths through a Markov chain, summed or maximised by one `lax.scan`.

The chain has a slot for each action of a set, which may follow one another in any order, or for
each entry of a transcript. A slot's phases come in order. The derivative of the paths' total by a
state's score is that state's posterior, so `jax.grad` is the backward pass.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

WORST = -30.0
"""The least score of a state against the best. No single step may veto an order."""

_NEVER = -1e30


class Chain(NamedTuple):
    columns: Any  # [slots] the column of the plan that each slot stands for
    length: Any  # how many slots are real
    ordered: Any  # whether they come in this order, each once
    # [slots] those that an order may skip: pauses between its actions. None tells `posteriors`,
    # before it is compiled, that there is no order.
    optional: Any


def posteriors(scores: Array, mask: Array, chain: Chain, leaving: float, shortcuts: Array) -> Array:
    """The probability of each state, from its `[steps, slots, phases]` log likelihoods.

    Args:
        leaving: The probability that a phase ends at any one step.
        shortcuts: `[slots]` odds that a slot starts after its first phase, or ends before its last.
    """
    if chain.optional is None:
        return _unordered_posteriors(jnp.exp(_floored(scores)), mask, chain, leaving, shortcuts)
    moves = jnp.log1p(-leaving), jnp.log(leaving), jnp.log(shortcuts)
    return jax.grad(_total)(_floored(scores), mask, chain, moves, True)


def best_columns(scores: Array, mask: Array, chain: Chain) -> Array:
    """The column of each step on the best path, from `[steps, columns]` scores."""
    scores = _floored(scores[:, chain.columns, None])
    path = jax.grad(_total)(scores, mask, chain, (0, 0, jnp.zeros(len(chain.columns))), False)
    return chain.columns[path[..., 0].argmax(1)]


def _floored(scores: Array) -> Array:
    scores = jnp.maximum(scores, _NEVER)
    return jnp.maximum(scores - scores.max((1, 2), keepdims=True), WORST)


def _unordered_posteriors(
    likelihoods: Array, mask: Array, chain: Chain, leaving: float, shortcuts: Array
) -> Array:
    """Any state may follow any other, so none underflows, and the slow logarithms can go."""
    slots, phases = map(jnp.arange, likelihoods.shape[1:])
    real = jnp.broadcast_to((slots < chain.length)[:, None], likelihoods.shape[1:])
    entry = real * jnp.where(phases == 0, 1, shortcuts[:, None])

    def step(arriving: Array, inputs: tuple[Array, Array]) -> tuple[Array, Array]:
        paths, is_real = arriving * inputs[0], inputs[1]
        entering = leaving * (paths * entry[:, ::-1]).sum() / chain.length
        within = (1 - leaving) * paths + leaving * _shift(paths, 0)
        return jnp.where(is_real, within / entering + entry, arriving), arriving

    def arrivals(likelihoods: Array, reverse: bool) -> Array:
        return jax.lax.scan(step, real.astype(entry.dtype), (likelihoods, mask), reverse=reverse)[1]

    # Backwards in time it is the same chain, with its phases in reverse.
    backward = arrivals(likelihoods[..., ::-1], True)[..., ::-1]
    paths = arrivals(likelihoods, False) * likelihoods * backward
    return paths / paths.sum((1, 2), keepdims=True) * mask[:, None, None]


def _total(scores: Array, mask: Array, chain: Chain, moves: tuple, summed: bool) -> Array:
    """The log of the sum over all paths, or the best path's score, up to a constant."""
    stay, leave, shortcuts = moves
    slots, phases = map(jnp.arange, scores.shape[1:])
    real = slots < chain.length
    entry = jnp.where(real[:, None], jnp.where(phases == 0, 0, shortcuts[:, None]), _NEVER)
    exit_ = leave + jnp.where(phases == len(phases) - 1, 0, shortcuts[:, None])

    def either(first: Array, second: Array) -> Array:
        # Unlike `maximum`, `where` gives a tie to one side, and so the best path is one path.
        high, low = (
            jnp.where(first >= second, *pair) for pair in [(first, second), (second, first)]
        )
        return high + jnp.log1p(jnp.exp(low - high)) if summed else high

    def any_of(values: Array) -> Array:
        if summed:
            return jax.nn.logsumexp(values, -1)
        return jnp.take_along_axis(values, values.argmax(-1, keepdims=True), -1)[..., 0]

    def step(state: tuple[Array, Array], inputs: tuple[Array, Array]) -> tuple[Any, None]:
        (arriving, last), (score, is_real) = state, inputs
        paths = arriving + score
        paths -= jax.lax.stop_gradient(paths.max())
        exits = any_of(paths + exit_)
        in_order = _shift(either(exits, jnp.where(chain.optional, _shift(exits), _NEVER)))
        entering = jnp.where(chain.ordered, in_order, any_of(exits) - jnp.log(chain.length))
        arriving = either(either(paths + stay, _shift(paths) + leave), entering[:, None] + entry)
        return (arriving, jnp.where(is_real, paths, last)), None

    # A recording may be cut in any phase.
    first = real & (~chain.ordered | (slots <= chain.optional[0]))
    final = real & (~chain.ordered | (slots >= chain.length - 1 - chain.optional[chain.length - 1]))
    start = jnp.where(first[:, None], jnp.zeros_like(scores[0]), _NEVER)
    (_, last), _ = jax.lax.scan(step, (start, start), (scores, mask))
    return any_of(jnp.where(final[:, None], last, _NEVER).ravel())


def _shift(values: Array, first: float = _NEVER) -> Array:
    """Each value of the last axis moved to the next place."""
    return jnp.concatenate([jnp.full_like(values[..., :1], first), values[..., :-1]], -1)
