#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-3.0-or-later
"""Prints a three-phase black-oil deck: a five-spot water flood of layered, log-normal rock."""

import argparse
import math
import random
from collections.abc import Iterable

FLUIDS = """\
PROPS
DENSITY
 850 1020 0.9 /
PVTW
 250 1.02 4.5e-5 0.4 0 /
ROCK
 250 5e-5 /
PVDG
 20 0.060 0.013
 100 0.0115 0.016
 200 0.0057 0.021
 400 0.0033 0.031 /
PVTO
 10 20 1.06 1.9 /
 55 100 1.17 1.3 /
 110 200 1.31 0.9
     400 1.27 1.1 /
 220 400 1.59 0.5
     600 1.53 0.6 /
/
SWOF
 0.2 0 1 0
 0.35 0.03 0.55 0
 0.5 0.12 0.24 0
 0.65 0.28 0.06 0
 0.8 0.5 0 0
 1 1 0 0 /
SGOF
 0 0 1 0
 0.05 0 0.8 0
 0.25 0.1 0.3 0
 0.45 0.35 0.05 0
 0.6 0.6 0 0
 0.8 0.9 0 0 /
SOLUTION
EQUIL
 2000 250 3000 0 1000 0 1 /
RSVD
 1000 110
 3000 110 /
SUMMARY
FOPR"""


def permeability(nx: int, ny: int, nz: int) -> list[float]:
    """In mD: a level for each layer, smooth waves across it, and noise from cell to cell."""
    rock = random.Random(1)
    values = []
    for _ in range(nz):
        level = rock.gauss(math.log(100), 1)
        waves = [(rock.gauss(0, 0.3), rock.gauss(0, 0.3), rock.uniform(0, math.tau)) for _ in range(8)]
        for j in range(ny):
            for i in range(nx):
                smooth = sum(math.cos(u * i + v * j + phase) for u, v, phase in waves) / 2
                values.append(math.exp(level + smooth + rock.gauss(0, 0.3)))
    return values


def records(keyword: str, lines: Iterable[str]) -> str:
    return "\n".join([keyword, *(f" {line} /" for line in lines), "/"])


def deck(nx: int, ny: int, nz: int, steps: int, segments: bool = False) -> str:
    """With `segments`, the first producer is a multisegment well and shares its cells with another."""
    cells = nx * ny * nz
    producers = {"P1": (1, 1), "P2": (nx, 1), "P3": (1, ny), "P4": (nx, ny)} | ({"P5": (1, 1)} if segments else {})
    places = {"INJ": ((nx + 1) // 2, (ny + 1) // 2), **producers}
    layers = range(1, nz + 1)
    tubing = [f"{k + 1} {k + 1} 1 {k} {2 * k - 1} {1999 + 2 * k} 0.15 1e-5" for k in layers]
    multisegment = [
        records("WELSEGS", ["P1 2000 0 1* ABS HFA", *tubing]),
        records("COMPSEGS", ["P1", *(f"1 1 {k} 1 {2 * k - 2} {2 * k}" for k in layers)]),
    ]
    return "\n".join(
        [
            f"RUNSPEC\nDIMENS\n {nx} {ny} {nz} /\nOIL\nWATER\nGAS\nDISGAS\nMETRIC\nUNIFOUT\nSTART\n 1 JAN 2020 /",
            f"EQLDIMS\n/\nTABDIMS\n/\nWELLDIMS\n 6 {nz} 1 6 /\nWSEGDIMS\n 1 {nz + 1} 1 /",
            f"GRID\nDX\n {cells}*20 /\nDY\n {cells}*20 /\nDZ\n {cells}*2 /\nTOPS\n {nx * ny}*2000 /",
            f"PORO\n {cells}*0.2 /\nPERMX",
            *(f"{value:.4g}" for value in permeability(nx, ny, nz)),
            "/",
            records("COPY", ["PERMX PERMY", "PERMX PERMZ"]),
            records("MULTIPLY", ["PERMZ 0.1"]),
            FLUIDS,
            "SCHEDULE",
            records("WELSPECS", (f"{name} G {i} {j} 2000 OIL" for name, (i, j) in places.items())),
            records("COMPDAT", (f"{name} {i} {j} 1 {nz} OPEN 2* 0.2" for name, (i, j) in places.items())),
            *(multisegment if segments else []),
            records("WCONINJE", [f"INJ WATER OPEN RATE {cells / 25} 1* 400"]),
            records("WCONPROD", (f"{name} OPEN LRAT 3* {cells / 50} 1* 180" for name in producers)),
            f"TSTEP\n {steps}*30 /\nEND",
        ]
    )


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=positive, nargs=3, default=[72, 72, 20], metavar=("NX", "NY", "NZ"))
    parser.add_argument("--steps", type=positive, default=4, help="report steps of 30 days")
    parser.add_argument("--segments", action="store_true", help="add a multisegment well that shares its cells")
    arguments = parser.parse_args()
    nx, ny, nz = arguments.cells
    print(deck(nx, ny, nz, arguments.steps, arguments.segments))
