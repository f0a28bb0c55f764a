"""Solving one system, or one after another."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike

from . import _arrays, _native, _options
from ._arrays import Floats, MatrixLike
from ._options import Options
from ._report import ConvergenceError, Report
from ._well import Well


@dataclass(slots=True)
class Step:
    """The arguments of a solve, converted for the native half."""

    options: dict[str, Any]
    shape: tuple[int, int]
    system: _arrays.System
    x: Floats
    from_guess: bool
    keep_preconditioner: bool
    on_norm: Callable[[float], object] | None
    on_iterate: Callable[[bytearray], object] | None


class Solver:
    """Solves one system after another, and keeps the analysis of the pattern and the GPU between them.

    It notices by itself when the pattern changes. The arguments are those of `krylith.solve`.
    """

    def __init__(
        self,
        *,
        rtol: float = 1e-5,
        atol: float = 0.0,
        maxiter: int | None = None,
        comm: object = None,
        **options: Unpack[Options],
    ) -> None:
        def convert() -> dict[str, Any]:
            self._options = _options.native(options, rtol, atol)
            self._maxiter = maxiter
            self._min_iterations = options.get("min_iterations", 0)
            self._has_ranks = comm is not None
            return {**self._options, "max_iterations": self._limit(maxiter, 0)}

        self._native = _native.Solver(convert, comm)

    @property
    def statistics(self) -> dict[str, Any]:
        """The count, total and range of the iterations and of each phase's time, over all solves."""
        return self._native.statistics()

    def solve(
        self,
        A: MatrixLike,
        b: ArrayLike,
        x0: ArrayLike | None = None,
        *,
        rtol: float | None = None,
        atol: float | None = None,
        maxiter: int | None = None,
        callback: Callable[[Any], object] | None = None,
        callback_type: Literal["x", "pr_norm"] = "x",
        block_size: int | None = None,
        wells: Iterable[Well] = (),
        cpr_weights: ArrayLike | None = None,
        preconditioner_matrix: "MatrixLike | None" = None,
        keep_preconditioner: bool = False,
    ) -> tuple[Floats, Report]:
        """Like `krylith.solve`. `rtol`, `atol` and `maxiter` replace the solver's own for this step.

        `keep_preconditioner` uses the last step's preconditioner again, if the pattern is the same.
        """

        # The native half calls this, and tells all ranks of what it raises.
        def convert() -> Step:
            if callback_type not in ("x", "pr_norm"):
                raise ValueError(f"callback_type is {callback_type!r}; it must be 'x' or 'pr_norm'")
            sparse = _arrays.square(A, "A", self._has_ranks)
            rows, columns = sparse.shape
            system = _arrays.system(sparse, b, block_size, wells, cpr_weights, preconditioner_matrix, self._has_ranks)
            x = np.empty(rows) if x0 is None else _arrays.vector(x0, rows, "x0").flatten()
            options = self._options.copy()
            if rtol is not None:
                options["tolerance"] = rtol
            if atol is not None:
                options["absolute_tolerance"] = atol
            options["max_iterations"] = self._limit(self._maxiter if maxiter is None else maxiter, columns)
            on_norm, on_iterate = callback, None
            if callback is not None and callback_type == "x":
                on_norm, on_iterate = None, lambda iterate: callback(np.frombuffer(iterate))
            return Step(options, sparse.shape, system, x, x0 is not None, keep_preconditioner, on_norm, on_iterate)

        x, fields, history = self._native.solve(convert)
        fields["history"] = history
        report = Report(**fields)
        if not report.converged:
            raise ConvergenceError(x, report)
        return x, report

    def _limit(self, maxiter: int | None, rows: int) -> int:
        return _options.iteration_limit(maxiter, rows, self._min_iterations)


def solve(
    A: MatrixLike,
    b: ArrayLike,
    x0: ArrayLike | None = None,
    *,
    rtol: float = 1e-5,
    atol: float = 0.0,
    maxiter: int | None = None,
    callback: Callable[[Any], object] | None = None,
    callback_type: Literal["x", "pr_norm"] = "x",
    block_size: int | None = None,
    wells: Iterable[Well] = (),
    cpr_weights: ArrayLike | None = None,
    preconditioner_matrix: "MatrixLike | None" = None,
    comm: object = None,
    **options: Unpack[Options],
) -> tuple[Floats, Report]:
    """Solves Ax = b, until ‖b − Ax‖ ≤ max(rtol ‖b‖, atol). For a series of systems, `Solver` is faster.

    Parameters
    ----------
    A
        Any real, square SciPy sparse matrix or array, or a dense one. BSR and CSR of float64 are borrowed.
    b, x0
        The right-hand side and a guess, of the shape (n,) or (n, 1). Neither is changed.
    rtol, atol
        The tolerances, which apply to the true residual.
    maxiter
        The most iterations; 10 n by default.
    callback, callback_type
        Called after each iteration, with the iterate (``"x"``) or with the relative residual
        norm (``"pr_norm"``). The norm is free; for each iterate a GPU must stop and send it.
    block_size
        The unknowns in a cell, from 1 to 6. By default a BSR matrix's own, and otherwise 1.
    wells
        Solves (A − Σ CᵀD⁻¹B) x = b.
    cpr_weights
        CPR's weight for each equation, of the shape (n,) or (cells, block size).
    preconditioner_matrix
        Builds the preconditioner from this matrix.
    comm
        An mpi4py communicator, whose ranks all make this call. Each owns a consecutive range of rows, in the order
        of the ranks. Its `A` has the shape (own rows, all columns), and its vectors have its own rows.
    **options
        See `Options`.

    Returns
    -------
    x, report
        The solution, of the shape (n,), and the account of the solve.

    Raises
    ------
    ConvergenceError
        The tolerance was not met. It carries the best iterate and the report.
    DeviceError
        A GPU that was asked for is missing, or failed.
    """
    options.setdefault("expected_steps", 1)
    return Solver(rtol=rtol, atol=atol, maxiter=maxiter, comm=comm, **options).solve(
        A,
        b,
        x0,
        callback=callback,
        callback_type=callback_type,
        block_size=block_size,
        wells=wells,
        cpr_weights=cpr_weights,
        preconditioner_matrix=preconditioner_matrix,
    )
