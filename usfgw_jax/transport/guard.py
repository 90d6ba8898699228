"""Make the derivatives that a solution does not have loud, but only where they are used.

A `custom_jvp` rule cannot tell which of its tangents will be used. The transpose of a primitive
can, as it is given symbolic zeros for the others.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from usfgw_jax.errors import InputError

_guard = Primitive("usfgw_guard")
_guard.multiple_results = True


def guard(tangent: Array, value: Array) -> tuple[Array, Array]:
    """The tangent without a second derivative, and an undefined one of the same shape.

    An undefined derivative is an error in reverse mode, and NaN in forward mode. `value` is any
    number that depends on the inputs: it shows when they are differentiated a second time.
    """
    first_order, undefined = _guard.bind(tangent, value)
    return first_order, undefined


def _forward(tangent: Array, value: Array) -> list[Array]:
    return [tangent, tangent * jnp.nan]


def _transpose(cotangents: list[Any], _: Any, value: Array) -> list[Any]:
    cotangent, undefined = cotangents
    if not isinstance(undefined, ad.Zero):
        raise InputError(
            'grad="envelope" differentiates the value only, but the gradient reached the plan. '
            'Pass grad="implicit" (with epsilon > 0) or grad="unroll", or hold the plan fixed '
            "with jax.lax.stop_gradient."
        )
    return [None if isinstance(cotangent, ad.Zero) else _first_order(cotangent, value), None]


@jax.custom_jvp
def _first_order(cotangent: Array, value: Array) -> Array:
    return cotangent


@_first_order.defjvp
def _refuse(*_: Any) -> Any:
    raise InputError('Second derivatives of solve need grad="unroll".')


def _second_order(primals: tuple, tangents: tuple) -> tuple[list[Array], list[Array]]:
    results = _guard.bind(*primals)
    if isinstance(tangents[1], ad.Zero):  # the point stays, and the map is linear
        return results, _guard.bind(ad.instantiate_zeros(tangents[0]), primals[1])
    return results, [result * (jnp.nan * tangents[1].sum()) for result in results]


_guard.def_impl(_forward)
_guard.def_abstract_eval(lambda tangent, _: [tangent] * 2)
mlir.register_lowering(_guard, mlir.lower_fun(_forward, multiple_results=True))
ad.primitive_transposes[_guard] = _transpose
ad.primitive_jvps[_guard] = _second_order
batching.primitive_batchers[_guard] = lambda operands, axes: (_guard.bind(*operands), [axes[0]] * 2)
