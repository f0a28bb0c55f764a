#!/usr/bin/env python3
"""Check krylith's answers with SciPy: check_answers.py KRYLITH FOLDER [KRYLITH-OPTIONS]

Solves every system that FOLDER's reference.json lists to 1e-2, 1e-6 and 1e-10, prints the iterations
beside Dune's, and fails if any residual is above its tolerance.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from systems import read_matrix, read_vector, true_reduction


def check(krylith: str, matrix: Path, rhs: Path, options: list[str], x: Path) -> tuple[list[float], bool]:
    a, b = read_matrix(matrix), read_vector(rhs)
    iterations, right = [], True
    for tolerance in (1e-2, 1e-6, 1e-10):
        x.unlink(missing_ok=True)
        command = [krylith, "solve", str(matrix), str(rhs), "-o", str(x), "--json", "--tolerance", str(tolerance)]
        report = json.loads(subprocess.run([*command, *options], check=False, stdout=subprocess.PIPE).stdout)
        iterations.append(report["iterations"])
        right &= report["converged"] and true_reduction(a, b, read_vector(x)) <= tolerance * 1.001
    return iterations, right


if __name__ == "__main__":
    folder, failures = Path(sys.argv[2]), 0
    systems = json.loads((folder / "reference.json").read_text())["systems"]
    with tempfile.TemporaryDirectory() as scratch:
        for name, system in systems.items():
            files = folder / system["matrix"], folder / system["rhs"]
            iterations, right = check(sys.argv[1], *files, sys.argv[3:], Path(scratch) / "x.npy")
            dune = [run["iterations"] for run in system["dune"]]
            print(f"{name}: {'right' if right else 'WRONG'} in {iterations}; Dune {dune}", flush=True)
            failures += not right
    sys.exit(failures > 0)
