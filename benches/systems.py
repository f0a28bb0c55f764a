"""Read a block system from Matrix Market or .npz/.npy files, with SciPy alone."""

import gzip
import io
import re
from pathlib import Path

import numpy as np
import scipy.io
import scipy.sparse as sp


def _bytes(path: Path) -> bytes:
    data = path.read_bytes()
    return gzip.decompress(data) if path.suffix == ".gz" else data


def read_matrix(path: Path) -> sp.bsr_matrix:
    if path.suffix == ".npz":
        return sp.bsr_matrix(sp.load_npz(path))
    text = _bytes(path)
    blocked = re.search(rb"ISTL_STRUCT blocked (\d+)", text[:400])
    size = int(blocked[1]) if blocked else 1
    matrix = scipy.io.mmread(io.BytesIO(text)).tocsr().tobsr((size, size))
    matrix.sort_indices()
    return matrix


def read_vector(path: Path) -> np.ndarray:
    if path.suffix == ".npy":
        return np.load(path)
    return np.ascontiguousarray(scipy.io.mmread(io.BytesIO(_bytes(path))), dtype=float).ravel()


def true_reduction(matrix: sp.bsr_matrix, rhs: np.ndarray, x: np.ndarray) -> float:
    return float(np.linalg.norm(rhs - matrix @ x) / np.linalg.norm(rhs))
