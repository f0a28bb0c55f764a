# SPDX-License-Identifier: GPL-3.0-or-later
"""Runs Flow, and reads its results."""

import functools
import json
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

CPRW = ["flow", "--linear-solver=cprw"]
ILU0 = ["flow", "--linear-solver=ilu0"]


@functools.cache
def flow_version() -> str:
    return subprocess.check_output(["flow", "--version"], text=True).strip()


def krylith(**options: object) -> list[str]:
    return ["krylith-flow", f"--krylith-options={json.dumps(options)}"]


def on_ranks(ranks: int, command: Sequence[str]) -> list[str]:
    """With Open MPI, even on fewer cores than ranks."""
    as_root = ["--allow-run-as-root"] if os.geteuid() == 0 else []
    sharing_cores = ["--oversubscribe", "--bind-to", "none", "--mca", "mpi_yield_when_idle", "1"]
    mpirun = ["mpirun", *as_root, *sharing_cores, "-np", str(ranks)]
    return [*(mpirun if ranks > 1 else []), *command]


@dataclass
class Run:
    """One finished simulation."""

    log: str
    standard_error: str
    wall_seconds: float
    oil_rates: list[float]

    def total(self, name: str) -> float:
        """A figure from the summary that ends Flow's log."""
        return float(re.findall(rf"{name}(?: \(seconds\))?: +([\d.]+)", self.log)[-1])

    @property
    def newton(self) -> int:
        return int(self.total("Overall Newton Iterations"))

    @property
    def chopped_steps(self) -> int:
        return self.log.count("Timestep chopped")

    @property
    def linear_seconds(self) -> float:
        """Flow counts the setup inside this figure."""
        return self.total("Linear solve time")

    def oil_rate_gap(self, reference: "Run") -> float:
        """The worst relative difference in the field's oil rate over the report steps."""
        pairs = zip(self.oil_rates, reference.oil_rates, strict=True)
        return max(abs(a - b) / max(abs(a), abs(b)) if a != b else 0.0 for a, b in pairs)


def oil_rates(summary: Path) -> list[float]:
    """Empty if the deck does not ask for them."""
    if b"FOPR" not in summary.read_bytes():
        return []
    return [float(rate) for rate in subprocess.check_output(["summary", "-r", summary, "FOPR"], text=True).split()[1:]]


def simulate(command: Sequence[str], deck: Path) -> Run:
    """Runs `deck` to its end with one thread on each rank, or raises with the end of the output."""
    with tempfile.TemporaryDirectory() as folder:
        start = time.monotonic()
        arguments = [*command, str(deck), f"--output-dir={folder}", "--threads-per-process=1"]
        done = subprocess.run(arguments, capture_output=True, text=True, check=False)
        wall_seconds = time.monotonic() - start
        if done.returncode != 0:
            output = done.stdout[-2000:] + done.stderr[-2000:]
            raise RuntimeError(f"{arguments} ended with status {done.returncode}:\n{output}")
        (summary,) = Path(folder).glob("*.SMSPEC")
        return Run(summary.with_suffix(".PRT").read_text(), done.stderr, wall_seconds, oil_rates(summary))
