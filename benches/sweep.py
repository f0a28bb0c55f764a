#!/usr/bin/env python3
"""Times each feature in turn, through the command, C and Python. It needs the Python package installed."""

import argparse
import ctypes
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from interfaces import System, Well, through_c, through_command, through_python

CHOICES: list[dict[str, Any]] = [
    {},
    {"method": "gmres"},
    *({"precision": name} for name in ("double", "single")),
    *({"preconditioner": name} for name in ("dilu", "ilu0", "chow-patel", "jacobi")),
    *({"preconditioner": "ilu0", "ordering": name} for name in ("colors", "levels", "none")),
]


def generated(command: str, folder: Path, cells: str, block_size: int) -> System:
    arguments = ["generate", str(folder), f"--cells={cells}", f"--block-size={block_size}"]
    subprocess.run([command, *arguments], check=True, capture_output=True)
    return System(sp.load_npz(folder / "0000.npz"), np.load(folder / "0000-rhs.npy"))


def renumbered(system: System) -> System:
    a, cells = system.a, len(system.a.indptr) - 1
    order = np.random.default_rng(1).permutation(cells)
    entries = sp.csr_matrix((np.arange(len(a.indices)), a.indices, a.indptr))[order][:, order].sorted_indices()
    shuffled = sp.bsr_matrix((a.data[entries.data], entries.indices, entries.indptr))
    return System(shuffled, system.b.reshape(cells, -1)[order].ravel())


def with_wells(system: System, segments: int) -> System:
    """Twenty wells of 25 perforations, too weak to change the iterations."""
    random, cells = np.random.default_rng(1), len(system.a.indptr) - 1
    chain = sp.diags([-1.0, 3.0, -1.0], [-1, 0, 1], shape=(segments, segments)) if segments > 1 else sp.eye(1)
    d, places = sp.kron(chain, np.eye(4)).tobsr((4, 4)), np.arange(25) * segments // 25
    blocks = 1e-9 * random.random((25, 4, system.a.blocksize[0]))
    firsts = random.integers(cells - 25, size=20)
    wells = [Well(first + np.arange(25), blocks, d, places if segments > 1 else None) for first in firsts]
    return System(system.a, system.b, wells)


def cases(command: str, folder: Path, cells: str) -> Iterator[tuple[str, System, list[dict[str, Any]]]]:
    plain = generated(command, folder, cells, 3)
    yield "", plain, CHOICES
    yield "renumbered", renumbered(plain), [{}, {"preconditioner": "dilu"}]
    yield "standard wells", with_wells(plain, 1), [{}]
    yield "wells of 50 segments", with_wells(plain, 50), [{}]
    for size in (1, 2, 4, 5, 6):
        yield f"blocks of {size}", generated(command, folder, cells, size), [{}]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", help="the krylith program")
    parser.add_argument("library", type=ctypes.CDLL, help="the shared C library")
    parser.add_argument("cells", nargs="+", help="such as 10x10x3")
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--tolerance", type=float, default=1e-2)
    given = parser.parse_args()
    print("| cells | case | iterations | analysis | Rust | C | Python |\n" + "|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        for cells in given.cells:
            for name, system, choices in cases(given.command, Path(scratch), cells):
                files = system.save(Path(scratch))
                for choice in choices:
                    options = {"backend": given.backend, "tolerance": given.tolerance, "max_iterations": 5000, **choice}
                    report = through_command(given.command, files, options)
                    times = [report["ms"]["analyse"], report["ms"]["step"]]
                    times += through_c(given.library, system, options), through_python(system, options)
                    case = " ".join([name, *choice.values()]).strip() or "default"
                    figures = " | ".join(f"{ms:.4g}" for ms in times)
                    print(f"| {cells} | {case} | {report['iterations']} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
