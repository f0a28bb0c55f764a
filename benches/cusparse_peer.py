#!/usr/bin/env python3
"""Time the cuSPARSE peer on one system: cusparse_peer.py MATRIX RHS [TOLERANCE...]

Prints one JSON line a tolerance. `step_ms` is a whole Newton-step solve (upload, factor, iterate,
download): the median of three, for the faster of cuSPARSE's two scheduling policies.
"""

import ctypes
import json
import sys
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from peer_library import load
from systems import read_matrix, read_vector, true_reduction

FIELDS = ("analyse_ms", "upload_ms", "factor_ms", "iterate_ms", "iterations", "converged")
REPEATS, MAX_ITERATIONS = 3, 2000
FLAGS = ["-O3", "-arch=native", "-Xcompiler", "-fPIC", "-lcusparse", "-lcublas"]


def without_zero_pivots(a: sp.bsr_matrix) -> np.ndarray:
    """The values, with 1e-15 for zeros on the diagonal as Flow hands them over: cuSPARSE does not pivot."""
    values, k = a.data.copy(), np.arange(a.blocksize[0])
    row = np.repeat(np.arange(len(a.indptr) - 1), np.diff(a.indptr))
    at = np.flatnonzero(row == a.indices)[:, None], k, k
    values[at] = np.where(values[at] == 0, 1e-15, values[at])
    return values


def measure(
    peer: ctypes.CDLL, a: sp.bsr_matrix, b: np.ndarray, tol: float, levels: int, limit: int = MAX_ITERATIONS
) -> dict:
    x, runs = np.empty_like(b), np.zeros((REPEATS + 1, len(FIELDS)))
    size = a.blocksize[0]
    arrays = [a.indptr.astype(np.int32), a.indices.astype(np.int32), without_zero_pivots(a), b, x]
    peer.solve(
        len(b) // size, size, *(v.ctypes for v in arrays), ctypes.c_double(tol), limit, levels, len(runs), runs.ctypes
    )
    figures = dict(zip(FIELDS, np.median(runs[1:], axis=0).round(3).tolist()))
    step_ms = round(float(np.median(runs[1:, 1:4].sum(axis=1))), 3)
    return {"tol": tol, "step_ms": step_ms, **figures, "true_reduction": true_reduction(a, b, x)}


if __name__ == "__main__":
    matrix, rhs = Path(sys.argv[1]), Path(sys.argv[2])
    a, b, peer = read_matrix(matrix), read_vector(rhs), load("nvcc", "cusparse_bicgstab.cu", FLAGS)
    levels = min((0, 1), key=lambda policy: measure(peer, a, b, 0.0, policy, limit=3)["step_ms"])
    for tol in map(float, sys.argv[3:] or ["1e-2", "1e-6"]):
        print(json.dumps({"system": matrix.name, **measure(peer, a, b, tol, levels)}), flush=True)
