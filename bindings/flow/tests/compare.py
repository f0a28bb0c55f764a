#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-3.0-or-later
"""Runs a deck with Flow's own solvers and with Krylith at the same time, one thread each, and prints a table."""

import argparse
import re
import subprocess
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

STOCK = {name: ["flow", f"--linear-solver={name}"] for name in ("ilu0", "cpr", "cprw")}
KRYLITH_CPU = ["krylith-flow", '--krylith-options={"backend": "cpu"}']


@dataclass
class Run:
    """One finished simulation."""

    log: str
    wall_seconds: float
    oil_rates: list[float]

    def total(self, name: str) -> float:
        """A figure from the summary that ends Flow's log."""
        return float(re.findall(rf"{re.escape(name)}: +([\d.]+)", self.log)[-1])

    @property
    def newton(self) -> int:
        return int(self.total("Overall Newton Iterations"))

    @property
    def linear_seconds(self) -> float:
        """Flow counts the setup inside this figure."""
        return self.total("Linear solve time (seconds)")

    def oil_rate_gap(self, reference: "Run") -> float:
        """The worst relative difference in the field's oil rate over the report steps."""
        pairs = zip(self.oil_rates, reference.oil_rates, strict=True)
        return max(abs(a - b) / max(abs(a), abs(b)) if a != b else 0.0 for a, b in pairs)


def simulate(command: Sequence[str], deck: Path) -> Run:
    """Runs `deck` to its end, or raises with the end of the output."""
    with tempfile.TemporaryDirectory() as folder:
        start = time.monotonic()
        arguments = [*command, str(deck), f"--output-dir={folder}", "--threads-per-process=1"]
        done = subprocess.run(arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
        wall_seconds = time.monotonic() - start
        if done.returncode != 0:
            raise RuntimeError(f"{arguments} ended with status {done.returncode}:\n{done.stdout[-2000:]}")
        (log,) = Path(folder).glob("*.PRT")
        table = subprocess.check_output(["summary", "-r", log.with_suffix(".SMSPEC"), "FOPR"], text=True)
        return Run(log.read_text(), wall_seconds, [float(rate) for rate in table.split()[1:]])


def side_by_side(deck: Path) -> dict[str, Run]:
    """All solvers start together, so that they meet the same load."""
    commands = {**STOCK, "krylith": KRYLITH_CPU}
    with ThreadPoolExecutor(len(commands)) as pool:
        return dict(zip(commands, pool.map(lambda command: simulate(command, deck), commands.values()), strict=True))


def time_ratio(runs: dict[str, Run]) -> float:
    """Krylith's linear time over that of the best stock solver."""
    return runs["krylith"].linear_seconds / min(runs[name].linear_seconds for name in STOCK)


def table(runs: dict[str, Run]) -> str:
    lines = ["| solver | Newton | linear | setup and solve (s) | whole run (s) | oil rate gap |", "|---" * 6 + "|"]
    lines += [
        f"| {name} | {run.newton} | {run.total('Overall Linear Iterations'):.0f} | {run.linear_seconds:.2f} "
        f"| {run.wall_seconds:.1f} | {run.oil_rate_gap(runs['ilu0']):.2%} |"
        for name, run in runs.items()
    ]
    return "\n".join([*lines, "", f"Krylith takes {time_ratio(runs):.2f} of the best stock solver's linear time."])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("deck", type=Path, help="a deck whose SUMMARY section asks for FOPR")
    try:
        print(table(side_by_side(parser.parse_args().deck)))
    except (OSError, RuntimeError, subprocess.CalledProcessError) as error:
        parser.exit(1, f"error: {error}\n")
