"""Every rank runs these in the same order: mpirun -n 3 python -m mpi4py -m pytest -x tests/ranks"""

import signal
import threading
from contextlib import nullcontext

import numpy as np
import pytest
import scipy.sparse as sp
from mpi4py import MPI

import krylith
from krylith import _arrays

WORLD = MPI.COMM_WORLD
LAST = WORLD.size - 1
IS_LAST = WORLD.rank == LAST


class Stop(Exception):
    pass


class NeedsTwo(LookupError):
    def __init__(self, first, second):
        super().__init__(first + second)


class Raising:
    """Raises when it is called, and when it is converted to an array."""

    def __init__(self, error):
        self.error = error

    def __call__(self, *_, **__):
        raise self.error

    __array__ = __call__


def own_rows(A, empty=None):
    """An even share of the cells, but none for the rank `empty` if there are others."""
    shares = [0] + [rank != empty or WORLD.size == 1 for rank in range(WORLD.size)]
    ends = np.cumsum(shares) * (A.shape[0] // A.blocksize[0]) // sum(shares) * A.blocksize[0]
    return slice(*ends[WORLD.rank :][:2])


def part(A, rows):
    return sp.bsr_array(A.tocsr()[rows], blocksize=A.blocksize)


def whole(x):
    return np.concatenate(WORLD.allgather(x))


@pytest.fixture
def ready(system, reduction):
    """A solver and this rank's system, which must still be solved once the test is over."""
    solver, (A, b) = krylith.Solver(comm=WORLD, rtol=1e-8), system()
    own = part(A, own_rows(A)), b[own_rows(A)]
    yield solver, *own
    assert reduction(A, b, whole(solver.solve(*own)[0])) <= 1e-8


@pytest.mark.parametrize("empty", [None, 0, LAST])
@pytest.mark.parametrize("form", ["bsr", "csr"])
def test_own_rows_with_wide_columns_are_borrowed_and_solved(system, reduction, form, empty):
    A, b = system()
    rows = own_rows(A, empty)
    own = part(A, rows).asformat(form)
    own.indptr, own.indices = own.indptr.astype(np.int64), own.indices.astype(np.int64)
    _, _, (offsets, columns), values = _arrays.matrix(own, 3, "A")
    assert offsets is own.indptr
    assert np.shares_memory(columns, own.indices) == np.shares_memory(values, own.data) == (own.nnz > 0)
    x, report = krylith.solve(own, b[rows], comm=WORLD, rtol=1e-9, block_size=3)
    assert report.reduction == pytest.approx(reduction(A, b, whole(x)), rel=1e-2)
    assert report.reduction <= 1e-9
    assert len(set(WORLD.allgather((report.iterations, report.reduction, report.preconditioner)))) == 1


def test_a_guess_weights_and_a_second_matrix_have_own_rows(ready):
    solver, A, b = ready
    iterates = []
    x, _ = solver.solve(A, b, cpr_weights=np.ones_like(b), preconditioner_matrix=1.1 * A, callback=iterates.append)
    assert np.array_equal(iterates[-1], x)
    assert solver.solve(A, b, x0=x, rtol=1e-6)[1].iterations == 0


@pytest.mark.parametrize("callback_type", ["x", "pr_norm"])
@pytest.mark.parametrize("backend", ["cpu", "gpu"])
def test_the_callbacks_may_wait_for_each_other(ready, backend, callback_type):
    _, A, b = ready
    counts = []
    options = {"comm": WORLD, "backend": backend, "callback_type": callback_type}
    _, report = krylith.solve(A, b, callback=lambda _: counts.append(WORLD.allreduce(1)), **options)
    assert counts == [WORLD.size] * int(report.iterations)
    assert report.backend == backend


def test_the_parts_of_a_well_are_one_well(system, reduction):
    A, b = system()
    rows, cells = own_rows(A), np.array([0, 7, 143])
    B, C = np.random.default_rng(2).random((2, 3, 1, 3))
    is_own = (rows.start <= 3 * cells) & (3 * cells < rows.stop)
    well = krylith.Well(cells[is_own], B[is_own], C[is_own], [[-2.0]], part_of=2**40)
    x, _ = krylith.solve(part(A, rows), b[rows], wells=[well], comm=WORLD, rtol=1e-9)
    wide = np.zeros((2, 144, 3))
    wide[:, cells] = B[:, 0], C[:, 0]
    assert reduction(A + np.outer(wide[1], wide[0]) / 2, b, whole(x)) <= 1e-9


def test_a_subset_of_the_ranks_solves_on_its_own(reduction):
    comm = WORLD.Split(WORLD.rank % 2)
    solver = krylith.Solver(comm=comm, rtol=1e-10)
    own, A = comm.rank, np.eye(comm.size) * 3 + 1
    comm.Free()
    assert solver.solve(A[own : own + 1], [len(A) + 3])[0] == pytest.approx([1])


def test_not_converging_is_the_same_everywhere(ready):
    solver, A, b = ready
    with pytest.raises(krylith.ConvergenceError, match="iteration-limit after 1 ") as raised:
        solver.solve(A, b, maxiter=1)
    assert raised.value.x.shape == b.shape


@pytest.mark.parametrize(
    ("change", "kind", "text"),
    [
        (lambda A, b: {"b": b * 1j}, TypeError, "b holds complex128"),
        (lambda A, b: {"b": b[1:]}, ValueError, "b has the shape"),
        (lambda A, b: {"b": np.broadcast_to(1.0, 2**50)}, MemoryError, "Unable to allocate"),
        (lambda A, b: {"b": Raising(KeyboardInterrupt())}, KeyboardInterrupt, "KeyboardInterrupt"),
        (lambda A, b: {"A": sp.hstack([A, A]), "block_size": 3}, ValueError, "864 columns, but the ranks have 432"),
        (lambda A, b: {"block_size": 7}, ValueError, "block size"),
        (lambda A, b: {"rtol": "small"}, ValueError, "option tolerance"),
        (lambda A, b: {"keep_preconditioner": "yes"}, TypeError, "keep_preconditioner"),
        (lambda A, b: {"wells": [None]}, AttributeError, "NoneType"),
        (lambda A, b: {"callback": Raising(ValueError("enough"))}, ValueError, "enough"),
    ],
)
def test_an_exception_on_one_rank_is_raised_on_all(ready, change, kind, text):
    solver, A, b = ready
    with pytest.raises(kind, match=f"^rank {LAST}: .*{text}"):
        solver.solve(**{"A": A, "b": b} | (change(A, b) if IS_LAST else {}))


def test_what_the_solver_refuses_is_refused_on_all(ready):
    solver, A, b = ready
    with pytest.raises(ValueError, match=f"^rank {LAST}: .*NaN" if LAST else "NaN"):
        solver.solve(A, b * np.nan if IS_LAST else b)


@pytest.mark.parametrize(("error", "elsewhere"), [(Stop("ab"), Stop), (NeedsTwo("a", "b"), LookupError)])
def test_a_programs_own_exception_reaches_its_rank_as_it_is(ready, error, elsewhere):
    solver, A, b = ready
    with pytest.raises(elsewhere, match=f"rank {LAST}") as raised:
        solver.solve(A, b, callback=Raising(error) if IS_LAST else None, callback_type="pr_norm")
    assert raised.value is error if IS_LAST else type(raised.value) is elsewhere
    assert str(raised.value).endswith("ab")


def test_a_callback_that_raises_at_the_very_end_is_heard(ready):
    solver, A, b = ready
    result, _ = krylith.Solver(comm=WORLD, rtol=1e-8).solve(A, b)

    def callback(x):
        if IS_LAST and np.array_equal(x, result):
            raise Stop

    with pytest.raises(Stop):
        solver.solve(A, b, callback=callback)


def test_ctrl_c_on_one_rank_stops_all():
    rows = 60_000
    A = sp.diags_array([-1.0, 2, -1], offsets=[-1, 0, 1], shape=(rows, rows), format="csr").tobsr((1, 1))
    own = part(A, own_rows(A))
    solver = krylith.Solver(comm=WORLD, method="bicgstab", preconditioner="none", precision="double")
    timer = threading.Timer(0.05, signal.raise_signal if IS_LAST else int, [signal.SIGINT])

    def wells():
        # The arguments are being converted, so the call has begun.
        timer.start()
        yield from ()

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt, match=f"^rank {LAST}: "):
        solver.solve(own, np.ones(own.shape[0]), wells=wells())
    timer.join()
    signal.signal(signal.SIGINT, previous)
    assert solver.statistics["iterations"]["total"] < rows / 4


@pytest.mark.parametrize("options", [{"tolerance": 1}, {"method": "guess"}, {"maxiter": "few"}])
def test_a_bad_option_on_one_rank_makes_no_solver_on_any(options):
    with pytest.raises((TypeError, ValueError), match=f"^rank {LAST}: "):
        krylith.Solver(comm=WORLD, **(options if IS_LAST else {}))


def test_what_is_no_communicator_is_refused():
    for comm in ("world", MPI.COMM_NULL):
        with pytest.raises(TypeError, match="intracommunicator"):
            krylith.Solver(comm=comm)
    with pytest.raises(TypeError, match="takes no comm"):
        krylith.preconditioner(np.eye(2), comm=WORLD)


def test_a_solvers_duplicate_is_freed_by_the_next_and_never_by_the_garbage_collector():
    comm, freed = WORLD.Dup(), []
    key = MPI.Comm.Create_keyval(copy_fn=True, delete_fn=lambda *_: freed.append(True))
    comm.Set_attr(key, "copied to each duplicate")
    krylith.Solver(comm=comm)
    assert freed == []
    krylith.Solver(comm=WORLD)
    assert freed == [True]
    comm.Free()


@pytest.mark.parametrize("method", ["Isend", "Iprobe"])
def test_a_message_that_finds_no_memory_is_a_memory_error_on_all(ready, method):
    _, A, b = ready
    errors, once = [], iter([MemoryError()] if IS_LAST else [])

    class Short(MPI.Intracomm):
        def Dup(self):
            return Short(super().Dup())

        def __getattribute__(self, name):
            if name == method and errors:
                raise errors.pop()
            return super().__getattribute__(name)

    solver = krylith.Solver(comm=Short(WORLD))
    # One rank sends no messages, and so has none that could fail.
    with pytest.raises(MemoryError, match=f"^rank {LAST}: ") if LAST else nullcontext():
        solver.solve(A, b, callback=lambda _: errors.extend(once))
    assert solver.solve(A, b)[1].converged


def test_mpi_is_called_from_this_thread_alone(system, reduction):
    callers = set()

    class Watched(MPI.Intracomm):
        def Dup(self):
            return Watched(super().Dup())

        def __getattribute__(self, name):
            callers.add((threading.get_ident(), name))
            return super().__getattribute__(name)

    A, b = system(120)
    rows = own_rows(A)
    x, _ = krylith.solve(part(A, rows), b[rows], comm=Watched(WORLD), threads=2, backend="cpu")
    assert reduction(A, b, whole(x)) <= 1e-5
    assert {thread for thread, _ in callers} == {threading.get_ident()}
    assert {name for _, name in callers} >= ({"Allreduce", "Isend", "Iprobe"} if LAST else {"Allreduce"})
