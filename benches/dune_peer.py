#!/usr/bin/env python3
"""Time the Dune ISTL peer on one system: dune_peer.py MATRIX RHS [TOLERANCE...]

Prints one JSON line a tolerance. `step_ms` is a whole Newton-step solve (factor, iterate) on one
CPU thread: the median of three. Needs g++ and libdune-istl-dev.
"""

import ctypes
import json
import sys
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from peer_library import load
from systems import read_matrix, read_vector, true_reduction

FIELDS = ("factor_ms", "iterate_ms", "iterations", "converged")
REPEATS, MAX_ITERATIONS = 3, 2000
FLAGS = ["-std=c++17", "-O3", "-march=native", "-DNDEBUG", "-fPIC", "-ldunecommon"]


def measure(peer: ctypes.CDLL, a: sp.bsr_matrix, b: np.ndarray, tol: float) -> dict:
    x, runs = np.empty_like(b), np.zeros((REPEATS, len(FIELDS)))
    size = a.blocksize[0]
    arrays = [a.indptr.astype(np.int32), a.indices.astype(np.int32), np.ascontiguousarray(a.data), b, x]
    status = peer.solve(
        len(b) // size, size, *(v.ctypes for v in arrays), ctypes.c_double(tol), MAX_ITERATIONS, len(runs), runs.ctypes
    )
    if status:
        sys.exit("block size must be 1 to 6" if status == 1 else "Dune gave up on this system")
    figures = dict(zip(FIELDS, np.median(runs, axis=0).round(3).tolist()))
    step_ms = round(float(np.median(runs[:, :2].sum(axis=1))), 3)
    return {"tol": tol, "step_ms": step_ms, **figures, "true_reduction": true_reduction(a, b, x)}


if __name__ == "__main__":
    matrix, rhs = Path(sys.argv[1]), Path(sys.argv[2])
    a, b, peer = read_matrix(matrix), read_vector(rhs), load("g++", "dune_bicgstab.cpp", FLAGS)
    for tol in map(float, sys.argv[3:] or ["1e-2", "1e-6"]):
        print(json.dumps({"system": matrix.name, **measure(peer, a, b, tol)}), flush=True)
