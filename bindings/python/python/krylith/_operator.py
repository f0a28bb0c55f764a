"""A preconditioner on its own, for SciPy's methods."""

from collections.abc import Iterable
from contextlib import suppress
from threading import Lock
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse.linalg import LinearOperator

from . import _arrays
from ._arrays import Floats, MatrixLike
from ._options import BuildOptions, Preconditioner
from ._report import ConvergenceError
from ._solver import Solver
from ._well import Well


def preconditioner(
    A: MatrixLike,
    kind: Preconditioner = "auto",
    *,
    block_size: int | None = None,
    wells: Iterable[Well] = (),
    cpr_weights: ArrayLike | None = None,
    **options: Unpack[BuildOptions],
) -> "LinearOperator[np.float64]":
    """An approximate inverse of A, for the `M` of SciPy's `bicgstab`, `gmres` and the like.

    It is built once, and later changes to A do not reach it. It has no transpose. The arguments are
    those of `krylith.solve`.
    """
    if "comm" in options:
        raise TypeError("a preconditioner takes no comm, since SciPy's methods run on one process")
    options.setdefault("expected_steps", 1)
    # SciPy's methods take M to be linear to the last digit.
    options.setdefault("precision", "double")
    sparse = _arrays.square(A, "A")
    rows = sparse.shape[0]
    solver, turn = Solver(maxiter=0, preconditioner=kind, **options), Lock()
    with suppress(ConvergenceError):
        solver.solve(sparse, np.ones(rows), block_size=block_size, wells=wells, cpr_weights=cpr_weights)

    def apply(r: ArrayLike) -> Floats:
        z = np.empty(rows)
        with turn:
            solver._native.precondition(_arrays.vector(r, rows, "the vector"), z)
        return z

    return LinearOperator(shape=(rows, rows), matvec=apply, dtype=np.float64)
