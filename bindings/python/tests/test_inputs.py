"""What is taken, what is borrowed and what is refused."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse.linalg import aslinearoperator

import krylith


@pytest.mark.parametrize("family", ["array", "matrix"])
@pytest.mark.parametrize("layout", ["bsr", "coo", "csc", "csr", "dia", "dok", "lil"])
def test_every_sparse_format(system, reduction, layout, family):
    A, b = system(5)
    x, report = krylith.solve(getattr(sp, f"{layout}_{family}")(A), b, rtol=1e-10)
    assert reduction(A, b, x) <= 1e-10
    assert report.reduction == pytest.approx(reduction(A, b, x), abs=1e-14)


@pytest.mark.parametrize("blocksize", [(1, 1), (2, 2), (6, 6), (12, 12), (2, 3)])
@pytest.mark.parametrize("block_size", [None, 3])
def test_any_blocks(system, reduction, blocksize, block_size):
    A, b = system(4)
    x, _ = krylith.solve(A.tocsr().tobsr(blocksize), b, block_size=block_size)
    assert reduction(A, b, x) <= 1e-5


def test_block_size_groups_the_unknowns():
    A = sp.block_diag([sp.coo_array([[1.0, 2.0], [3.0, k]]) for k in range(7, 17)], format="csr")
    options = {"preconditioner": "jacobi", "precision": "double"}
    assert krylith.solve(A, np.ones(20), block_size=2, **options)[1].iterations == 0.5
    assert krylith.solve(A.tobsr((2, 2)), np.ones(20), **options)[1].iterations == 0.5
    assert krylith.solve(A, np.ones(20), **options)[1].iterations > 1


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int64, np.float32, bool])
def test_other_real_types(dtype):
    A = np.array([[1, 1], [0, 1]], dtype)
    for given in A, sp.csr_array(A):
        x, _ = krylith.solve(given, np.array([0, 1], dtype), rtol=1e-12)
        assert x.dtype == np.float64
        np.testing.assert_allclose(x, [-1, 1])


def strided(array):
    return np.repeat(array, 2, axis=-1)[..., ::2]


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


def swapped(array):
    return array.astype(array.dtype.newbyteorder())


def spelt_out(array):
    return array.view(array.dtype.newbyteorder().newbyteorder())


def wide(array):
    return array.astype(np.int64) if array.dtype.kind == "i" else array


@pytest.mark.parametrize("change", [strided, read_only, unaligned, swapped, spelt_out, wide, np.asfortranarray])
def test_memory_layout_changes_nothing(system, change):
    A, b = system()
    expected, _ = krylith.solve(A, b, b)
    A.data, A.indices, A.indptr = change(A.data), change(A.indices), change(A.indptr)
    np.testing.assert_array_equal(krylith.solve(A, change(b), change(b))[0], expected)


def test_unsorted_repeated_and_spare_entries():
    A = sp.csr_array(([1.0, 1.0, 3.0, 2.0], [1, 0, 0, 1], [0, 3, 4]), shape=(2, 2))
    A.data, A.indices = np.append(A.data, np.nan), np.append(A.indices, 7)
    np.testing.assert_allclose(krylith.solve(A, [5, 2], rtol=1e-12)[0], [1, 1])
    assert A.indices.tolist() == [1, 0, 0, 1, 7]


@pytest.mark.parametrize(
    ("layout", "index", "is_copied"),
    [("bsr", np.int32, False), ("csr", np.int32, False), ("csr", np.int64, False), ("csc", np.int32, True)],
)
def test_bsr_and_csr_are_borrowed(system, layout, index, is_copied):
    A, b = system(40)
    A = A.asformat(layout)
    A.indices, A.indptr = A.indices.astype(index), A.indptr.astype(index)
    tracemalloc.start()
    krylith.solve(A, b, block_size=3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (peak - b.nbytes > 0.5 * A.indices.nbytes) == is_copied


def test_an_empty_system():
    assert krylith.solve(sp.csr_array((0, 0)), [])[0].shape == (0,)


EYE, ONES = sp.eye_array(4, format="csr"), np.ones(4)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"A": EYE * 1j}, TypeError, "A holds complex128"),
        ({"b": ONES * 1j}, TypeError, "b holds complex128"),
        ({"x0": ONES * 1j}, TypeError, "x0 holds complex128"),
        ({"b": list("1234")}, TypeError, "b holds"),
        ({"A": None}, TypeError, "A holds object"),
        ({"A": aslinearoperator(EYE)}, TypeError, "LinearOperator"),
        ({"A": EYE[:, :3]}, ValueError, "square"),
        ({"A": sp.coo_array(ONES)}, ValueError, "square"),
        ({"b": np.ones(3)}, ValueError, "b has the shape"),
        ({"b": np.ones((2, 2))}, ValueError, "b has the shape"),
        ({"x0": np.ones(5)}, ValueError, "x0 has the shape"),
        ({"A": EYE * np.nan}, ValueError, "the matrix at row 0, column 0"),
        ({"b": [1, 1, np.inf, 1]}, ValueError, "right-hand side at row 2"),
        ({"A": sp.csr_array((ONES, [0, 1, 2, 9], range(5)), shape=(4, 4))}, ValueError, "column index 9"),
        ({"block_size": 3}, ValueError, "do not divide"),
        ({"block_size": 0}, ValueError, "block size"),
        ({"block_size": 7}, ValueError, "block size"),
        ({"block_size": 2.0}, TypeError, "integer"),
        ({"cpr_weights": np.ones(3)}, ValueError, "cpr_weights"),
        ({"rtol": -1}, ValueError, "tolerance"),
        ({"maxiter": -1}, ValueError, "iterations"),
        ({"tolerance": 1e-9}, ValueError, "rtol"),
        ({"colour": 1}, ValueError, "unknown field `colour`"),
        ({"method": "qmr"}, ValueError, "method.*bicgstab"),
        ({"callback_type": "legacy"}, ValueError, "callback_type"),
        ({"device": "no such card"}, krylith.DeviceError, "no such card"),
    ],
)
def test_bad_input_is_refused(arguments, error, message):
    with pytest.raises(error, match=message):
        krylith.solve(**{"A": EYE, "b": ONES, **arguments})
