"""A block-sparse linear solver for any GPU and the CPU, for SciPy's sparse matrices.

>>> import numpy, scipy.sparse, krylith
>>> A = scipy.sparse.csr_array([[4.0, -1.0], [-1.0, 4.0]])
>>> x, report = krylith.solve(A, [3.0, 3.0], rtol=1e-10)
>>> x.round(6).tolist(), report.converged
([1.0, 1.0], True)
"""

from ._native import VERSION, DeviceError, devices
from ._operator import preconditioner
from ._options import Options
from ._report import ConvergenceError, Report
from ._solver import Solver, solve
from ._well import Well

__version__ = VERSION
__all__ = [
    "ConvergenceError",
    "DeviceError",
    "Options",
    "Report",
    "Solver",
    "Well",
    "devices",
    "preconditioner",
    "solve",
]
