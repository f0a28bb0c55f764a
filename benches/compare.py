#!/usr/bin/env python3
"""Time krylith beside a peer: compare.py KRYLITH cusparse|dune MATRIX... [-- KRYLITH-OPTIONS]

A MATRIX is a file, whose right-hand side lies beside it as NAME-rhs.*, or NXxNYxNZxPHASESxSEED for a
synthetic system. SciPy checks each solution. Prints one JSON line for each system and tolerance.
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from systems import read_matrix, read_vector, true_reduction

HERE = Path(__file__).parent
BACKEND = {"cusparse": "gpu", "dune": "cpu"}
TOLERANCES = ("1e-2", "1e-6")


def output(*command: object) -> list[dict]:
    text = subprocess.run([str(word) for word in command], check=False, stdout=subprocess.PIPE, text=True).stdout
    return [json.loads(line) for line in text.splitlines()]


def files(name: str, scratch: Path) -> tuple[Path, Path]:
    matrix = Path(name)
    if re.fullmatch(r"\d+(x\d+){4}", name):
        output(sys.executable, HERE / "make_system.py", *name.split("x"), scratch / name)
        matrix = scratch / f"{name}.npz"
    return matrix, next(matrix.parent.glob(matrix.name.split(".")[0] + "-rhs.*"))


def compare(krylith: str, peer: str, name: str, options: list[str], scratch: Path) -> None:
    matrix, rhs = files(name, scratch)
    a, b, x = read_matrix(matrix), read_vector(rhs), scratch / "x.npy"
    for theirs in output(sys.executable, HERE / f"{peer}_peer.py", matrix, rhs, *TOLERANCES):
        x.unlink(missing_ok=True)
        [ours] = output(
            krylith,
            "solve",
            matrix,
            rhs,
            "-o",
            x,
            "--backend",
            BACKEND[peer],
            "--json",
            "--tolerance",
            theirs["tol"],
            "--max-iterations",
            2000,
            "--repeat",
            5,
            *options,
        )
        print(
            json.dumps(
                {
                    "system": Path(name).name,
                    "tol": theirs["tol"],
                    "ratio": round(theirs["step_ms"] / ours["ms"]["step"], 2),
                    "right": true_reduction(a, b, read_vector(x)) <= theirs["tol"] * 1.001,
                    "ms": ours["ms"]["step"],
                    "iterations": ours["iterations"],
                    "peer_ms": theirs["step_ms"],
                    "peer_iterations": theirs["iterations"],
                    "peer_converged": bool(theirs["converged"]),
                }
            ),
            flush=True,
        )


if __name__ == "__main__":
    words = [*sys.argv[1:], "--"]
    (krylith, peer, *names), options = words[: words.index("--")], words[words.index("--") + 1 : -1]
    with tempfile.TemporaryDirectory() as scratch:
        for name in names:
            compare(krylith, peer, name, options, Path(scratch))
