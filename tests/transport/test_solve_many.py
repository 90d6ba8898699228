import itertools

import jax
import numpy as np
import pytest

import usfgw_jax as uf
from experiments.solver.reference import Objective
from tests.transport.cases import asymmetric_kernels, kernels, l1, padded, priors
from usfgw_jax.runtime.buckets import bucket_sizes

SHAPES = [(24, 5), (17, 2), (13, 8), (20, 5), (16, 5)] * 9


def test_each_solution_comes_back_unpadded_and_in_order():
    objectives = [
        Objective(asymmetric_kernels(seed, *shape), 0.3, **priors(seed, *shape))
        for seed, shape in enumerate(SHAPES)
    ]
    solutions = uf.solve_many(
        [objective.kernels for objective in objectives],
        beta=0.3,
        tau=np.inf,
        frame_prior=[objective.frame_prior for objective in objectives],
        action_prior=[objective.action_prior for objective in objectives],
    )
    for objective, solution in zip(objectives, solutions, strict=True):
        assert solution.converged
        assert solution.log_plan.shape == objective.kernels[0].shape
        assert solution.value == pytest.approx(objective.value(solution.plan), abs=1e-5)
        assert objective.gap(solution.plan, solution.action_potential) < 1e-4


def test_it_equals_solve_for_matrices_and_temporal_kernels_and_warm_starts():
    k_vw, _, k_w = kernels(1, frames=19)
    problems = [kernels(), (k_vw, uf.TemporalKernel(2.0), k_w), kernels(2)]
    earlier = uf.solve(*problems[2], beta=0.7, **priors())
    solutions = uf.solve_many(problems, beta=0.7, init=[None, None, earlier])
    for problem, init, solution in zip(problems, [None, None, earlier], solutions, strict=True):
        assert l1(solution.plan, uf.solve(*problem, beta=0.7, init=init).plan) < 1e-3


def test_a_nan_fails_its_own_problem_unless_it_is_padding(caplog):
    arrays, masks = padded(kernels(frames=20), fill=np.nan)
    solutions = uf.solve_many(
        [arrays, arrays, kernels()], frame_prior=[masks["frame_prior"], None, None]
    )
    assert [solution.status for solution in solutions] == [0, uf.Status.FAILED, 0]
    assert "[1]" in caplog.text


def test_its_threads_keep_the_callers_precision(float64):
    assert uf.solve_many([kernels(dtype=float)])[0].plan.dtype == np.float64


def test_no_problems():
    assert uf.solve_many([]) == []


def test_mistakes_are_named():
    k_vw, k_v, k_w = kernels()
    with pytest.raises(uf.InputError, match="Problem 1: k_v must have shape"):
        uf.solve_many([kernels(), (k_vw, k_w, k_v)])
    with pytest.raises(uf.InputError, match="frame_prior needs 1 entries"):
        uf.solve_many([kernels()], frame_prior=np.ones(24))
    with pytest.raises(TypeError, match="betta"):
        uf.solve_many([kernels()], betta=0.1)
    with pytest.raises(uf.InputError, match="vmap"):
        jax.jit(uf.solve_many)([kernels()])


@pytest.mark.parametrize("seed", range(5))
def test_buckets_do_the_least_work(seed):
    lengths = np.random.default_rng(seed).integers(1, 100, 25)

    def work(sizes):
        return sum(min(size for size in sizes if size >= length) ** 2 for length in lengths)

    padded_sizes = bucket_sizes(lengths, count=3, power=2)
    choices = [
        sizes for sizes in itertools.combinations(range(8, 105, 8), 3) if sizes[-1] >= max(lengths)
    ]
    assert len(set(padded_sizes)) <= 3 and (padded_sizes >= lengths).all()
    assert np.square(padded_sizes).sum() == min(map(work, choices))
