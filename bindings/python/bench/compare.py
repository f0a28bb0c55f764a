"""Times a step from Python beside the same step from Rust, SciPy and PyAMG, on one thread.

OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 python bench/compare.py path/to/krylith [overhead] [rivals]
"""

import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pyamg
import scipy.sparse
from scipy.sparse.linalg import LinearOperator, bicgstab, spilu

import krylith

RTOL = 1e-6
MOST_ITERATIONS = 300


class Case:
    """A generated reservoir system, in files for the command and in memory for Python."""

    def __init__(self, command: str, folder: str, cells: str, block_size: int) -> None:
        generate = [command, "generate", folder, "--cells", cells, "--block-size", str(block_size)]
        subprocess.run(generate, check=True, capture_output=True)
        files = [str(Path(folder, name)) for name in ("0000.npz", "0000-rhs.npy")]
        self.name = f"{cells}, {block_size}"
        self.command = [command, "solve", *files, "--backend=cpu", "--threads=1", f"--tolerance={RTOL}"]
        self.A: Any = scipy.sparse.load_npz(files[0])
        self.b = np.load(files[1])


def solver() -> krylith.Solver:
    return krylith.Solver(rtol=RTOL, backend="cpu", threads=1)


def overhead(case: Case) -> None:
    """Processor time for a step on each side, and the wall time that Python adds around the solver's own."""
    own, repeat = solver(), max(5, 300_000 // len(case.b))
    own.solve(case.A, case.b)

    def command_seconds(steps: int) -> float:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run([*case.command, f"--repeat={steps}"], check=True, capture_output=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    rust, python, added = [], [], []
    for _ in range(7):
        # The difference leaves out reading the files and the analysis.
        rust.append((command_seconds(1 + repeat) - command_seconds(1)) / repeat * 1e3)
        before = time.process_time()
        for _ in range(repeat):
            start = time.perf_counter()
            _, report = own.solve(case.A, case.b)
            added.append((time.perf_counter() - start) * 1e6 - report.ms["step"] * 1e3)
        python.append((time.process_time() - before) / repeat * 1e3)
    print(f"| {case.name} | {median(rust):.3f} ms | {median(python):.3f} ms | {median(added):.0f} µs |", flush=True)


def rivals(case: Case) -> None:
    """Processor time, which leaves out the waits of a shared machine, for set-up and solve together."""
    A, b, csr, csc = case.A, case.b, case.A.tocsr(), case.A.tocsc()
    size = A.blocksize[0]
    warm = solver()
    warm.solve(A, b)

    def scipy_with(M: Any) -> Any:
        # SciPy's breakdown tests are absolute, and a reservoir's residuals in SI units are tiny.
        scale = np.linalg.norm(b)
        return scale * bicgstab(csr, b / scale, rtol=RTOL, maxiter=MOST_ITERATIONS, M=M)[0]

    def ilu(**settings: Any) -> Any:
        return scipy_with(LinearOperator(shape=A.shape, matvec=spilu(csc, **settings).solve, dtype=np.float64))

    def multigrid(build: Callable[..., Any], matrix: Any, **settings: Any) -> Any:
        return scipy_with(build(matrix, **settings).aspreconditioner())

    contenders: dict[str, Callable[[], Any]] = {
        "Solver.solve": lambda: warm.solve(A, b)[0],
        "krylith.solve": lambda: krylith.solve(A, b, rtol=RTOL, backend="cpu", threads=1)[0],
        "bicgstab, krylith.preconditioner": lambda: scipy_with(krylith.preconditioner(A, backend="cpu", threads=1)),
        "bicgstab, spilu": ilu,
        "bicgstab, spilu, symmetric ordering": partial(ilu, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0.0),
        "bicgstab, PyAMG Ruge-Stuben": partial(multigrid, pyamg.ruge_stuben_solver, csr),
        "bicgstab, PyAMG aggregation": partial(
            multigrid, pyamg.smoothed_aggregation_solver, A if size > 1 else csr, symmetry="nonsymmetric"
        ),
    }
    times: dict[str, list[float]] = {name: [] for name in contenders}
    failures = {}
    for _ in range(3):
        for name, run in contenders.items():
            if name in failures:
                continue
            start = time.process_time()
            try:
                x = run()
            except (RuntimeError, ValueError) as cause:
                failures[name] = str(cause)
                continue
            times[name].append((time.process_time() - start) * 1e3)
            reduction = np.linalg.norm(b - A @ x) / np.linalg.norm(b)
            if not reduction <= 1.01 * RTOL:
                failures[name] = f"reduction {reduction:.0e} after {times[name][-1]:.0f} ms"
    for name in contenders:
        print(f"| {case.name} | {name} | {failures.get(name) or f'{median(times[name]):.1f} ms'} |", flush=True)


TABLES = {
    "overhead": (overhead, [("3x3x3", 3), ("10x10x3", 3), ("24x25x15", 3), ("60x110x20", 3)]),
    "rivals": (rivals, [("24x25x15", 1), ("24x25x15", 3), ("40x50x20", 1)]),
}

if __name__ == "__main__":
    for table in sys.argv[2:] or TABLES:
        measure, cases = TABLES[table]
        for cells, block_size in cases:
            with tempfile.TemporaryDirectory() as folder:
                measure(Case(sys.argv[1], folder, cells, block_size))
