"""SciPy's conventions, and a series of steps."""

import math
import pickle
import typing

import numpy as np
import pytest
import scipy.sparse as sp

import krylith


def test_tolerances(system, reduction):
    A, b = system(30)
    assert 1e-8 < reduction(A, b, krylith.solve(A, b)[0]) <= 1e-5
    assert reduction(A, b, krylith.solve(A, b, rtol=np.float32(1e-12))[0]) <= 1e-12
    assert 1e-4 < np.linalg.norm(b - A @ krylith.solve(A, b, rtol=0, atol=0.1)[0]) <= 0.1


def test_a_guess_is_used_and_left_alone(system):
    A, b = system()
    x, _ = krylith.solve(A, b[:, None])
    assert x.shape == b.shape
    guess = x.copy()
    assert krylith.solve(A, b, guess[:, None])[1].iterations == 0
    assert krylith.solve(A, b, guess, rtol=1e-10)[1].iterations > 0
    np.testing.assert_array_equal(guess, x)
    assert not krylith.solve(A, 0 * b, guess)[0].any()


def test_not_converging_carries_the_report_and_the_iterate(system, reduction):
    A, b = system()
    with pytest.raises(krylith.ConvergenceError, match="iteration-limit after 2 iterations") as caught:
        krylith.solve(A, b, rtol=1e-14, maxiter=np.int64(2))
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.report.converged, error.report.iterations) == (False, 2)
    assert error.report.reduction == pytest.approx(reduction(A, b, error.x))
    assert [iterations for iterations, _ in error.report.history] == [0, 1, 2]


def test_a_singular_system_raises():
    with pytest.raises(krylith.ConvergenceError):
        krylith.solve(sp.csr_array([[1.0, 1.0], [1.0, 1.0]]), [1, 2])


@pytest.mark.parametrize("method", ["bicgstab", "gmres"])
def test_the_callback_gets_each_iterate(system, reduction, method):
    A, b = system()
    expected, plain = krylith.solve(A, b, rtol=1e-9, method=method, preconditioner="cpr")
    iterates = []
    x, report = krylith.solve(A, b, rtol=1e-9, method=method, preconditioner="cpr", callback=iterates.append)
    assert len(iterates) == math.ceil(plain.iterations) > 2
    assert report.history == plain.history
    np.testing.assert_array_equal([x, iterates[-1]], [expected, expected])
    assert reduction(A, b, iterates[1]) == pytest.approx(dict(plain.history)[2], rel=1e-2)


@pytest.mark.parametrize(("side", "threads"), [(12, None), (60, None), (60, 1), (60, 2)])
def test_the_callback_gets_each_norm(system, side, threads):
    norms = []
    _, report = krylith.solve(*system(side), callback=norms.append, callback_type="pr_norm", threads=threads)
    assert len(norms) == math.ceil(report.iterations)
    assert (norms[0], norms[-1]) == (dict(report.history)[1], report.history[-1][1])


def test_a_solver_analyses_each_pattern_once(system, reduction):
    solver = krylith.Solver(rtol=1e-8, preconditioner="cpr")
    A, b = system()
    for step in range(3):
        A.data *= 1.5
        x, report = solver.solve(A, b)
        assert reduction(A, b, x) <= 1e-8
        assert ("analyse" in report.ms) == (step == 0)
    assert "factorise" not in solver.solve(A, b, keep_preconditioner=True)[1].ms
    A, b = system(7)
    assert 1e-8 < reduction(A, b, solver.solve(A, b, rtol=1e-2)[0]) <= 1e-2
    assert reduction(A, b, solver.solve(A, b)[0]) <= 1e-8
    assert solver.statistics["iterations"]["count"] == 6


def test_weights_and_the_preconditioners_matrix_reach_the_solver(system):
    A, b = system(30)
    solver = krylith.Solver(preconditioner="cpr", pressure_index=0)
    weights = np.tile([1.0, 0.3, 0.3], (900, 1))
    weighted = solver.solve(A, b, cpr_weights=weights)[1]
    assert weighted.history == solver.solve(A, b, cpr_weights=weights.ravel())[1].history
    assert weighted.history != solver.solve(A, b)[1].history
    own = krylith.solve(A, b, preconditioner="ilu0")[1]
    diagonal = krylith.solve(A, b, preconditioner="ilu0", preconditioner_matrix=sp.diags_array(A.diagonal()))[1]
    assert diagonal.iterations > 1.5 * own.iterations


def test_the_shaders(system, reduction):
    A, b = system(6)
    device = krylith.devices()[0]
    x, report = krylith.solve(A, b, device=device["index"], preconditioner="jacobi")
    assert (report.backend, report.device) == ("gpu", device["name"])
    assert reduction(A, b, x) <= 1e-5


def test_the_typed_options_are_the_solvers():
    with pytest.raises(ValueError, match="unknown field") as caught:
        krylith.Solver(unknown=1)
    hints = typing.get_type_hints(krylith.Options)
    assert set(str(caught.value).split("`")[3::2]) == {*hints, "tolerance", "absolute_tolerance", "max_iterations"}
    for name, hint in hints.items():
        if typing.get_origin(hint) is typing.Literal:
            with pytest.raises(ValueError, match="unknown variant") as caught:
                krylith.Solver(**{name: "unknown"})
            assert set(str(caught.value).split("`")[3::2]) == set(typing.get_args(hint))
