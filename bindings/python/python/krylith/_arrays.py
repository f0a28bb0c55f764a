"""Whatever the caller passes, as arrays that the solver can borrow. Those that already are, stay."""

import operator
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike, NDArray
from scipy.sparse.linalg import LinearOperator

from . import _native

if TYPE_CHECKING:
    from ._well import Well

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.integer[Any]]
MatrixLike: TypeAlias = "scipy.sparse.sparray[Any, Any] | scipy.sparse.spmatrix[Any] | ArrayLike"
# The block size, whether the arrays are BSR rather than CSR, the offsets with the columns, and the values.
Matrix: TypeAlias = tuple[int, bool, tuple[Integers, Integers], Floats]
# The matrix, its wells, CPR's weights, the preconditioner's matrix and the right-hand side.
System: TypeAlias = tuple[Matrix, list[_native.Well], Floats | None, Matrix | None, Floats]

_FLOAT, _NARROW, _WIDE = np.dtype(np.float64), np.dtype(np.int32), np.dtype(np.int64)


def _borrowable(array: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    flags = array.flags
    if array.dtype is dtype and flags.c_contiguous and flags.aligned:
        return array
    # The view drops a spelt-out native byte order, which the buffer protocol would pass on.
    return np.require(array, dtype, ["C", "A"]).view(dtype)


def floats(values: ArrayLike, name: str) -> Floats:
    array = np.asarray(values)
    if array.dtype is not _FLOAT and not np.can_cast(array.dtype, _FLOAT):
        raise TypeError(f"{name} holds {array.dtype}; Krylith takes real numbers that fit float64")
    return _borrowable(array, _FLOAT)


def integers(values: ArrayLike, name: str, dtype: np.dtype[Any] = _WIDE) -> Integers:
    array = np.asarray(values)
    if array.dtype.kind not in "iu" and array.size:
        raise TypeError(f"{name} holds {array.dtype}; it must hold integers")
    return _borrowable(array, dtype)


def vector(values: ArrayLike, rows: int, name: str) -> Floats:
    array = floats(values, name)
    if array.shape not in ((rows,), (rows, 1)):
        raise ValueError(f"{name} has the shape {array.shape}, but the matrix has {rows} rows")
    return array


def square(given: MatrixLike, name: str, is_part: bool = False) -> Any:
    """A sparse matrix in any format. A part is one rank's rows, and so has any shape."""
    if isinstance(given, LinearOperator):
        raise TypeError(f"{name} is a LinearOperator; Krylith needs the entries of a matrix")
    array: Any = given if scipy.sparse.issparse(given) else floats(given, name)  # type: ignore[arg-type]
    if len(array.shape) != 2 or not (is_part or array.shape[0] == array.shape[1]):
        wanted = "(own rows, all columns)" if is_part else "square"
        raise ValueError(f"{name} has the shape {array.shape}; it must be {wanted}")
    return scipy.sparse.csr_array(array) if isinstance(array, np.ndarray) else array


def matrix(sparse: Any, block_size: int | None, name: str) -> Matrix:
    is_bsr = False
    if sparse.format == "bsr":
        height, width = sparse.blocksize
        is_bsr = height == width <= _native.MAX_BLOCK_SIZE and block_size in (None, height)
        block_size = height if is_bsr else block_size
    if block_size is None:
        block_size = 1
    elif operator.index(block_size) < 1:
        raise ValueError(f"the block size is {block_size}; it must be positive")
    if not is_bsr:
        sparse = sparse.tocsr()
    offsets, columns = sparse.indptr, sparse.indices
    dtype = _NARROW if offsets.dtype == columns.dtype == _NARROW else _WIDE
    # SciPy allows spare room after the last entry.
    entries = offsets[-1]
    pattern = integers(offsets, "indptr", dtype), integers(columns[:entries], "indices", dtype)
    return block_size, is_bsr, pattern, floats(sparse.data[:entries], name)


def system(
    sparse: Any,
    b: ArrayLike,
    block_size: int | None,
    wells: Iterable["Well"],
    cpr_weights: ArrayLike | None,
    preconditioner_matrix: "MatrixLike | None",
    is_part: bool,
) -> System:
    rows, own = sparse.shape[0], matrix(sparse, block_size, "A")
    weights = other = None
    if cpr_weights is not None:
        weights = floats(cpr_weights, "cpr_weights")
        if weights.shape != (rows // own[0], own[0]):
            weights = vector(weights, rows, "cpr_weights")
    if preconditioner_matrix is not None:
        given = square(preconditioner_matrix, "preconditioner_matrix", is_part)
        if is_part and given.shape != sparse.shape:
            raise ValueError(f"preconditioner_matrix has the shape {given.shape}, but A has {sparse.shape}")
        other = matrix(given, own[0], "preconditioner_matrix")
    return own, [well._native for well in wells], weights, other, vector(b, rows, "b")
