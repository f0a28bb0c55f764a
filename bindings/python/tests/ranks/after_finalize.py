"""A solver that outlives MPI. This ends MPI, and so is a program of its own."""

import numpy as np
import pytest
from mpi4py import MPI

import krylith

solver, kept_to_the_end = krylith.Solver(comm=MPI.COMM_WORLD), krylith.Solver(comm=MPI.COMM_WORLD)
MPI.Finalize()
with pytest.raises(RuntimeError, match="MPI is not running"):
    solver.solve(np.eye(1), [1.0])
del solver
