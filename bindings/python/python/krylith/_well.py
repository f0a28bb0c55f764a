"""Wells, which stay out of the matrix."""

import scipy.sparse
from numpy.typing import ArrayLike

from . import _native
from ._arrays import MatrixLike, floats, integers, square


class Well:
    """Adds −CᵀD⁻¹B to the operator. The arrays are copied.

    Parameters
    ----------
    cells
        The block row of each perforation.
    B, C
        A block for each perforation: (perforations, well equations, block size). C is not transposed.
    D
        Square, dense or sparse: a row for each well equation, of each segment if there are segments.
    segments
        The segment of each perforation, for a multisegment well.
    inverted
        Whether `D` holds D⁻¹. Not for multisegment wells.
    part_of
        For a well that is split between MPI ranks, a number that its parts share. Each has the
        perforations in its rank's own cells, if any, and all of D.
    """

    def __init__(
        self,
        cells: ArrayLike,
        B: ArrayLike,
        C: ArrayLike,
        D: MatrixLike,
        *,
        segments: ArrayLike | None = None,
        inverted: bool = False,
        part_of: int | None = None,
    ) -> None:
        cells, b, c, d = integers(cells, "cells"), floats(B, "B"), floats(C, "C"), square(D, "D")
        if b.ndim != 3 or b.shape != c.shape or cells.shape != b.shape[:1] or b.shape[1] == 0:
            raise ValueError(
                f"cells, B and C have the shapes {cells.shape}, {b.shape} and {c.shape}; "
                "B and C must be (perforations, well equations, block size)"
            )
        if part_of is not None and not 0 <= part_of < 2**64:
            raise ValueError(f"part_of is {part_of}; it must be from 0 to 2**64 - 1")
        equations = b.shape[1]
        if (d.shape[0] != equations) if segments is None else (d.shape[0] % equations):
            raise ValueError(f"D has the shape {d.shape}, but B has {equations} well equations")
        if segments is None:
            values, segmented = d.toarray(), None
        elif inverted:
            raise ValueError("the D of a multisegment well cannot be given inverted")
        else:
            d = scipy.sparse.bsr_array(d.tocsr(), blocksize=(equations, equations))
            indices = integers(segments, "segments"), integers(d.indptr, "indptr"), integers(d.indices, "indices")
            values, segmented = d.data, (equations, indices)
        self._native = _native.Well(cells, b, c, floats(values, "D"), inverted, segmented, part_of)
