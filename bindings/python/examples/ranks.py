"""Solves a chain of cells, of which each MPI rank owns a stretch. The solution is 0, 1, 2, ...

mpirun -n 3 python ranks.py
"""

import numpy as np
import scipy.sparse
from mpi4py import MPI

import krylith

comm, own = MPI.COMM_WORLD, 100
first, cells = comm.rank * own, comm.size * own

# This rank's rows, with the columns of the whole matrix.
offsets = [first - 1, first, first + 1]
A = scipy.sparse.diags_array([-1.0, 2.01, -1.0], offsets=offsets, shape=(own, cells), format="csr")
b = np.asarray(A @ np.arange(cells))

# Every rank makes these calls, and gets the same report or the same exception.
solver = krylith.Solver(comm=comm, rtol=1e-12)
x, report = solver.solve(A, b)
print(f"rank {comm.rank}: {report.iterations:g} iterations, and x ends with {x[-1]:.3f}\n", end="")
