import subprocess
import sys

import numpy as np
import pytest

import usfgw_jax as uf
from tests.transport.cases import codes, kernels, priors
from usfgw_jax.transport.entropic import entropic_transport

K_VW, K_V, K_W = kernels()
FRAME_CODES, ACTION_CODES = codes()


class NoPytree:
    apply = apply_transposed = staticmethod(lambda x: x)


def with_nan(array):
    array = array.copy()
    array[2, 1] = np.nan
    return array


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"k_vw": K_VW[0]}, "k_vw must be a non-empty matrix"),
        ({"k_vw": K_VW[:0]}, "k_vw must be a non-empty matrix"),
        ({"k_vw": K_VW.T}, r"k_v must have shape \(5, 5\)"),
        ({"k_vw": [[1], [1, 2]]}, "k_vw is not an array"),
        ({"k_vw": K_VW * 1j}, "k_vw must hold real numbers"),
        ({"k_vw": with_nan(K_VW)}, r"k_vw must be finite, but is nan at \[2, 1\]"),
        ({"k_v": with_nan(K_V)}, "k_v must be finite"),
        ({"k_v": None}, "k_v must hold real numbers"),
        ({"k_v": NoPytree()}, "must be a pytree"),
        ({"k_v": uf.TemporalKernel(-1.0)}, "matrix-free k_v"),
        ({"k_w": K_V}, "k_w must have shape"),
        ({"beta": 1.5}, "beta must be between 0 and 1, but is 1.5"),
        ({"beta": np.nan}, "beta must be between"),
        ({"beta": None}, "beta must be one number, but is None"),
        ({"beta": [0.1, 0.2]}, "beta must be one number"),
        ({"tau": (1, -1)}, "tau must be at least 0"),
        ({"tau": (1, 1, 1)}, "tau must be one number or"),
        ({"epsilon": -1}, "epsilon must be finite and at least 0"),
        ({"tol": -1}, "tol must be"),
        ({"max_iterations": 0}, "max_iterations must be a whole number"),
        ({"frame_prior": np.ones(3)}, "frame_prior must have shape"),
        ({"action_prior": [1, 1, -1, 1, 1]}, r"action_prior must be .* -1 at \[2\]"),
        ({"action_prior": np.zeros(5)}, "action_prior needs a positive entry"),
        ({"init": K_V}, "init must have shape"),
        ({"init": -K_VW}, "init must be finite and at least 0"),
        ({"method": "admm"}, "method must be one of 'badmm', 'appendix'"),
        ({"grad": "exact"}, "grad must be one of"),
        ({"grad": "implicit"}, 'epsilon must be positive.*grad="unroll"'),
        ({"method": "appendix", "epsilon": 0.1}, 'epsilon must be 0 for method="appendix"'),
        ({"method": "appendix", "grad": "implicit"}, 'use grad="unroll"'),
    ],
)
def test_solve_names_the_mistake(changes, message):
    with pytest.raises(uf.InputError, match=message):
        uf.solve(**{"k_vw": K_VW, "k_v": K_V, "k_w": K_W} | priors() | changes)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"frame_codes": FRAME_CODES[:, :3]}, "equally wide, not 3 and 8"),
        ({"frame_codes": (FRAME_CODES, FRAME_CODES)}, "or both a tuple"),
        ({"frame_codes": (FRAME_CODES,), "action_codes": (ACTION_CODES,)}, "mean, deviation"),
        ({"action_codes": with_nan(ACTION_CODES)}, "action_codes must be finite"),
        ({"bandwidth": 0}, "bandwidth must be positive"),
        ({"order_weight": -1}, "order_weight must be"),
        ({"kernel": "linear"}, "kernel must be one of"),
    ],
)
def test_distance_names_the_mistake(changes, message):
    with pytest.raises(uf.InputError, match=message):
        uf.distance(**{"frame_codes": FRAME_CODES, "action_codes": ACTION_CODES} | changes)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"cost": K_VW[0]}, "non-empty matrices"),
        ({"row_weights": np.ones(5)}, "row_weights must broadcast"),
        ({"column_weights": np.zeros(5)}, "column_weights needs a positive entry"),
        ({"epsilon": 0}, "epsilon must be positive"),
    ],
)
def test_entropic_transport_names_the_mistake(changes, message):
    with pytest.raises(uf.InputError, match=message):
        entropic_transport(**{"cost": K_VW} | changes)


def test_the_settings_can_be_checked_without_jax():
    script = """
import sys
from usfgw_jax.transport.checks import check_settings
check_settings(0.5, (float("inf"), 1), 0, None, 9, "badmm", "unroll")
assert "jax" not in sys.modules and "numpy" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
