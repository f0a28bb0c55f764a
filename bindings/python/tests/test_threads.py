"""The GIL, Ctrl-C, raising callbacks and forks."""

import multiprocessing
import signal
import threading
import time

import numpy as np
import pytest
import scipy.sparse as sp

import krylith

# A small system runs on the caller's thread, and a large one also on the shared threads or on its own.
everywhere = pytest.mark.parametrize(("rows", "threads"), [(39_000, None), (60_000, None), (60_000, 1), (60_000, 2)])


def long_solve(rows, threads):
    """News of the ends travels one cell with each product, so this takes at least rows / 4 iterations."""
    solver = krylith.Solver(method="bicgstab", preconditioner="none", precision="double", threads=threads)
    return solver, sp.diags_array([-1.0, 2, -1], offsets=[-1, 0, 1], shape=(rows, rows), format="csr"), np.ones(rows)


@everywhere
def test_another_thread_runs_and_its_ctrl_c_stops_the_solve(rows, threads):
    solver, A, b = long_solve(rows, threads)

    def interrupt():
        # This thread can find the solver busy only if the solve has released the GIL.
        deadline = time.monotonic() + 20
        while time.monotonic() < deadline:
            time.sleep(0.02)
            try:
                _ = solver.statistics
            except RuntimeError:
                signal.raise_signal(signal.SIGINT)
                return

    thread = threading.Thread(target=interrupt)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    thread.start()
    with pytest.raises(KeyboardInterrupt):
        solver.solve(A, b)
    thread.join()
    signal.signal(signal.SIGINT, previous)
    stopped_after = solver.statistics["iterations"]["total"]
    assert stopped_after < rows / 4
    # The solver is still usable, and would have gone on.
    with pytest.raises(krylith.ConvergenceError, match="iteration-limit"):
        solver.solve(A, b, maxiter=int(stopped_after) + 30)


@everywhere
def test_a_raising_callback_stops_the_solve(rows, threads):
    solver, A, b = long_solve(rows, threads)
    callers = []

    def callback(_):
        callers.append(threading.current_thread())
        raise LookupError

    with pytest.raises(LookupError):
        solver.solve(A, b, callback=callback, callback_type="pr_norm")
    assert callers == [threading.current_thread()]
    assert solver.statistics["iterations"]["total"] < rows / 4


def test_a_callback_may_solve_but_not_with_its_own_solver(system):
    solver, (A, b) = krylith.Solver(), system(60)
    solver.solve(A, b, callback=lambda _: krylith.solve(A, b, rtol=0.1), callback_type="pr_norm")
    with pytest.raises(RuntimeError, match="middle of a solve"):
        solver.solve(A, b, callback=lambda _: solver.solve(A, b), callback_type="pr_norm")


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_solves(system):
    solver, (A, b) = krylith.Solver(), system(60)
    solver.solve(A, b)
    on_gpu = [krylith.Solver(backend="gpu", preconditioner="jacobi")]
    on_gpu[0].solve(np.eye(2), np.ones(2))

    def work():
        on_gpu.clear()
        krylith.solve(A, b)
        krylith.solve(A, b, threads=2)
        with pytest.raises(ValueError, match="fork"):
            solver.solve(A, b)

    child = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0
