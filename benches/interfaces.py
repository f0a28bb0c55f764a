"""A repeated step through each of Krylith's interfaces, in milliseconds."""

import ctypes as c
import json
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

import krylith
import numpy as np
import scipy.sparse as sp

REPEATS = 5


@dataclass
class Well:
    cells: np.ndarray
    blocks: np.ndarray
    d: sp.bsr_matrix
    segments: np.ndarray | None = None


@dataclass
class System:
    a: sp.bsr_matrix
    b: np.ndarray
    wells: list[Well] = field(default_factory=list)

    def save(self, folder: Path) -> list[Any]:
        """Returns the command's arguments for it."""
        sp.save_npz(folder / "a.npz", self.a, compressed=False)
        np.save(folder / "b.npy", self.b)
        wells = [
            {"cells": well.cells.tolist(), "b": well.blocks.tolist(), "c": well.blocks.tolist()}
            | {"d": well.d.toarray().tolist()}
            | ({} if well.segments is None else {"segments": well.segments.tolist()})
            for well in self.wells
        ]
        (folder / "wells.json").write_text(json.dumps({"wells": wells}))
        return [folder / "a.npz", folder / "b.npy", "--wells", folder / "wells.json"]


def timed(step: Callable[[], object]) -> float:
    times = []
    for _ in range(1 + REPEATS):
        start = time.perf_counter()
        step()
        times.append((time.perf_counter() - start) * 1e3)
    return median(times[1:])


def through_command(command: str, files: list[Any], options: dict[str, Any]) -> dict[str, Any]:
    """The report. Its times are those of the Rust call."""
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    return json.loads(subprocess.check_output([command, "solve", *files, "--json", f"--repeat={REPEATS}", *flags]))


def through_python(system: System, options: dict[str, Any]) -> float:
    others = {name: value for name, value in options.items() if name not in ("tolerance", "max_iterations")}
    solver = krylith.Solver(rtol=options["tolerance"], maxiter=options["max_iterations"], **others)
    wells = [krylith.Well(w.cells, w.blocks, w.blocks, w.d, segments=w.segments) for w in system.wells]
    return timed(lambda: solver.solve(system.a, system.b, wells=wells))


def struct(*types: Any) -> Any:
    """A struct of `krylith.h`, whose fields are set by position."""
    return type("Struct", (c.Structure,), {"_fields_": [(f"field{at}", kind) for at, kind in enumerate(types)]})


CMatrix = struct(*[c.c_size_t] * 3, c.c_uint32, *[c.c_void_p] * 3, c.c_bool)
CWell = struct(*[c.c_size_t] * 2, c.c_uint32, *[c.c_void_p] * 5, c.POINTER(CMatrix), c.c_void_p)
CSystem = struct(CMatrix, c.c_void_p, c.POINTER(CWell), c.c_size_t, *[c.c_void_p] * 2, *[c.c_bool] * 2)


def c_matrix(a: sp.bsr_matrix) -> Any:
    arrays = (array.ctypes.data for array in (a.indptr, a.indices, a.data))
    return CMatrix(a.blocksize[0], len(a.indptr) - 1, len(a.indices), 8 * a.indices.itemsize, *arrays)


def c_well(well: Well) -> Any:
    blocks = well.blocks.ctypes.data
    start = (*well.blocks.shape[:2], 8 * well.cells.itemsize, well.cells.ctypes.data, blocks, blocks)
    if well.segments is None:
        return CWell(*start, well.d.data.ctypes.data)
    return CWell(*start, None, None, c.pointer(c_matrix(well.d)), well.segments.ctypes.data)


def through_c(library: c.CDLL, system: System, options: dict[str, Any]) -> float:
    def check(status: int) -> None:
        if status:
            library.krylith_last_error.restype = c.c_char_p
            raise RuntimeError(library.krylith_last_error().decode())

    solver, x = c.c_void_p(), np.empty_like(system.b)
    wells = (CWell * len(system.wells))(*map(c_well, system.wells))
    arguments = c.byref(CSystem(c_matrix(system.a), system.b.ctypes.data, wells, len(wells))), x.ctypes, None
    check(library.krylith_solver_create(json.dumps(options).encode(), c.byref(solver)))
    milliseconds = timed(lambda: check(library.krylith_solver_solve(solver, *arguments)))
    library.krylith_solver_destroy(solver)
    return milliseconds
