import numpy as np
import pytest
import scipy.sparse as sp


@pytest.fixture
def system():
    """Makes a nonsymmetric block system on a square grid, whose first unknown diffuses like a pressure."""

    def make(side=12, block=3):
        line = sp.diags_array([-1.2, 2.0, -0.8], offsets=[-1, 0, 1], shape=(side, side))
        rng = np.random.default_rng(1)
        flow = np.diag([1.0] + [0.1] * (block - 1)) + 0.01 * rng.random((block, block))
        storage = np.diag([1e-3] + [1.0] * (block - 1))
        A = sp.kron(sp.kronsum(line, line), flow) + sp.kron(sp.eye_array(side * side), storage)
        A = sp.bsr_array(sp.csr_array(A), blocksize=(block, block))
        A.sort_indices()
        return A, rng.standard_normal(A.shape[0])

    return make


@pytest.fixture
def reduction():
    return lambda A, b, x: np.linalg.norm(b - A @ x) / np.linalg.norm(b)
