"""Any Optax optimiser, with its state as named plain arrays that a checkpoint can hold."""

from typing import Any

import jax
import jax.numpy as jnp
import optax

from usfgw_jax.errors import InputError
from usfgw_jax.training.model import Arrays


class StorableOptimizer:
    def __init__(self, optimizer: optax.GradientTransformation, params: Arrays) -> None:
        self._optimizer = optax.with_extra_args_support(optimizer)
        self._template = jax.eval_shape(optimizer.init, params)

    def init(self, params: Arrays) -> Arrays:
        return _to_arrays(self._optimizer.init(params))

    def update(
        self, gradient: Arrays, arrays: Arrays, params: Arrays, loss: jax.Array
    ) -> tuple[Any, Arrays]:
        """Optimisers that watch the loss, such as `reduce_on_plateau`, get it as `value`."""

        def restore(path: Any, template: Any) -> jax.Array:
            array = arrays[_name(path)]
            if _is_key(template):
                return jax.random.wrap_key_data(
                    array, impl=jax.random.key_impl(jnp.zeros_like(template))
                )
            return array

        state = jax.tree.map_with_path(restore, self._template)
        updates, state = self._optimizer.update(gradient, state, params, value=loss)
        return updates, _to_arrays(state)

    def require_own(self, arrays: Arrays) -> None:
        expected = jax.eval_shape(_to_arrays, self._template)
        if jax.tree.map(jnp.shape, arrays) != jax.tree.map(jnp.shape, expected):
            raise InputError("cannot resume: the checkpoint was made with another optimiser")


def _to_arrays(state: Any) -> Arrays:
    return {
        _name(path): jax.random.key_data(leaf) if _is_key(leaf) else leaf
        for path, leaf in jax.tree.leaves_with_path(state)
    }


def _name(path: Any) -> str:
    """Such as "0-mu-bias"."""
    return jax.tree_util.keystr(path, simple=True, separator="-") or "state"


def _is_key(leaf: Any) -> bool:
    return hasattr(leaf, "dtype") and jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key)
