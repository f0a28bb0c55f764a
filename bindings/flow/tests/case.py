# SPDX-License-Identifier: GPL-3.0-or-later
"""What the tests on generated decks share. `krylith-flow` and `krylith` must be on PATH."""

import json
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

from simulation import ILU0, Run, flow_version, krylith, on_ranks, simulate

import generate

TIGHT = "--linear-solver-reduction=1e-9"
TIMED_OUT = 124


class GeneratedCase(unittest.TestCase):
    """One well has segments, and two share their cells."""

    ranks = 1

    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(suffix=" it's $here")))
        self.deck = self.folder / "CASE.DATA"
        self.deck.write_text(generate.deck(7, 7, 3, steps=2, segments=True))

    def launch(self, command: tuple[str, ...]) -> list[str]:
        """Ranks that wait for each other must not hang the tests."""
        return ["timeout", "120", *on_ranks(self.ranks, command)]

    def simulate(self, *command: str) -> Run:
        return simulate(self.launch(command), self.deck)

    def refusal(self, *command: str) -> str:
        """The output of a run that ends before its first time step is done."""
        arguments = [*self.launch(command), str(self.deck), f"--output-dir={self.folder}", "--threads-per-process=1"]
        done = subprocess.run(arguments, capture_output=True, text=True, check=False)
        self.assertNotIn(done.returncode, (0, TIMED_OUT))
        self.assertNotIn("Starting time step 1,", done.stdout)
        return done.stdout + done.stderr

    def retracing_run(self, *options: str) -> Run:
        """With exact solves, Newton's path differs from stock Flow's only if the system or its solution is wrong."""
        stock, ours = (self.simulate(*flow, TIGHT, *options) for flow in (ILU0, krylith()))
        self.assertEqual(ours.newton, stock.newton)
        self.assertLess(ours.oil_rate_gap(stock), 1e-6)
        self.assertEqual(ours.log.count("Krylith: solving on CPU"), 1)
        self.assertRegex(ours.log, rf"Overall Linear Iterations[\s\S]*\n{ours.newton} solves, 0 not converged")
        return ours

    def failed_solve(self, command: str) -> float:
        """The reduction at which a shell command's solve gives up."""
        done = subprocess.run(["sh", "-c", f"{command} --json"], stdout=subprocess.PIPE, check=False)
        self.assertEqual(done.returncode, 1)
        return float(json.loads(done.stdout)["reduction"])

    def first_failure(self, *command: str) -> tuple[float, str]:
        """The reduction that the log gives for the first failed solve, and the command that it offers."""
        hopeless = [TIGHT, "--linear-solver-max-iter=2", "--solver-max-restarts=1"]
        if flow_version() >= "flow 2024.10":
            hopeless.append("--relaxed-linear-solver-reduction=1e-9")
        log = self.refusal(*command, *hopeless, f"--krylith-save-failed={self.folder}")
        self.assertRegex(log, r"Krylith: not converged: iteration-limit[\s\S]*Timestep chopped")
        return float(re.findall(r"at a reduction of (\S+)", log)[0]), re.findall(r"To solve it: (.*)", log)[0]
