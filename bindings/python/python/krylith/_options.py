"""The solver's options, under their Python names."""

from collections.abc import Mapping
from typing import Any, Literal, TypeAlias, TypedDict

Preconditioner: TypeAlias = Literal["auto", "none", "jacobi", "ilu0", "dilu", "chow-patel", "cpr"]


class BuildOptions(TypedDict, total=False):
    """The options that shape a preconditioner."""

    backend: Literal["auto", "cpu", "gpu", "fpga"]
    device: str | int | None
    ordering: Literal["auto", "none", "levels", "colors", "tiles"]
    precision: Literal["auto", "double", "mixed", "single"]
    sweeps: int
    pressure_index: int | None
    threads: int | None
    expected_steps: int


class Options(BuildOptions, total=False):
    """The keywords that `solve` and `Solver` pass on to the solver. Whatever is left out is chosen for speed."""

    method: Literal["auto", "bicgstab", "gmres", "cg"]
    preconditioner: Preconditioner
    min_iterations: int
    bitstream: str | None
    banks: Literal["ddr", "hbm"]
    abort_cycles: int


_RENAMED = {"tolerance": "rtol", "absolute_tolerance": "atol", "max_iterations": "maxiter"}
_MOST_ITERATIONS = 2**31 - 1


def native(options: Mapping[str, Any], rtol: float, atol: float) -> dict[str, Any]:
    for name in options.keys() & _RENAMED:
        raise ValueError(f"the option {name} is called {_RENAMED[name]} in Python")
    chosen = {**options, "tolerance": rtol, "absolute_tolerance": atol}
    if chosen.get("device") is not None:
        chosen["device"] = str(chosen["device"])
    return chosen


def iteration_limit(maxiter: int | None, rows: int, min_iterations: int) -> int:
    return min(max(10 * rows, min_iterations) if maxiter is None else maxiter, _MOST_ITERATIONS)
