# SPDX-License-Identifier: GPL-3.0-or-later
"""Whole simulations through the installed `krylith-flow`, on generated decks. `krylith` must be on PATH too."""

import json
import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

from compare import KRYLITH_CPU, STOCK, simulate

import generate

TIGHT = "--linear-solver-reduction=1e-9"


class GeneratedDeck(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(suffix=" it's $here")))
        self.deck = self.folder / "CASE.DATA"
        self.deck.write_text(generate.deck(7, 7, 3, steps=2, segments=True))

    def refusal(self, *command: str) -> str:
        arguments = [*command, str(self.deck), f"--output-dir={self.folder}"]
        done = subprocess.run(arguments, capture_output=True, text=True, check=False, timeout=120)
        self.assertNotEqual(done.returncode, 0)
        return done.stdout + done.stderr

    def test_exact_solves_retrace_stock_flow(self) -> None:
        """Newton's path would differ if a well were wrong: one has segments, and two share their cells."""
        for options in ([], ["--cpr-reuse-setup=0"], ["--matrix-add-well-contributions=true"]):
            with self.subTest(options):
                stock, ours = (simulate([*flow, TIGHT, *options], self.deck) for flow in (STOCK["ilu0"], KRYLITH_CPU))
                self.assertEqual(ours.newton, stock.newton)
                self.assertLess(ours.oil_rate_gap(stock), 1e-6)
                self.assertIn("Krylith: solving on CPU, 1 thread", ours.log)
                self.assertRegex(ours.log, rf"Overall Linear Iterations[\s\S]*\n{ours.newton} solves, 0 not converged")

    def test_flows_options_reach_the_solver(self) -> None:
        parameters = self.folder / "parameters.ini"
        parameters.write_text("LinearSolverReduction=1e-7\n")
        options = [f"--parameter-file={parameters}", "--use-gmres=true", "--linear-solver-verbosity=1"]
        run = simulate([*KRYLITH_CPU, *options], self.deck)
        reductions = re.findall(r"Krylith: converged: reduction (\S+) .*\(gmres, ", run.log)
        self.assertEqual(len(reductions), run.newton)
        self.assertLessEqual(max(map(float, reductions)), 1e-7)

    def test_cpr_takes_over_from_a_slow_ilu_unless_the_user_chose(self) -> None:
        self.deck.write_text(generate.deck(14, 14, 5, steps=1))
        for options, last in [({}, "cpr"), ({"preconditioner": "ilu0"}, "ilu0")]:
            command = ["krylith-flow", f"--krylith-options={json.dumps(options)}", TIGHT, "--linear-solver-verbosity=1"]
            used = re.findall(r"Krylith: converged: .*\(\w+, (\w+),", simulate(command, self.deck).log)
            self.assertEqual((used[0], used[-1]), ("ilu0", last))

    def test_a_missing_device_hands_over_to_the_cpu(self) -> None:
        run = simulate(["krylith-flow", '--krylith-options={"backend": "gpu", "device": "absent"}'], self.deck)
        self.assertEqual(len(re.findall(r"Warning: Krylith: no device.*absent.*going on on the CPU", run.log)), 1)
        self.assertIn("Krylith: solving on CPU", run.log)

    def test_a_failed_solve_cuts_the_step_and_is_saved(self) -> None:
        weak = {"backend": "cpu", "preconditioner": "ilu0", "ordering": "none", "precision": "double"}
        options = [f"--krylith-options={json.dumps(weak)}", f"--krylith-save-failed={self.folder}"]
        run = simulate(["krylith-flow", *options, "--linear-solver-max-iter=6"], self.deck)
        self.assertRegex(run.log, r"Krylith: not converged: iteration-limit after 6 iter[\s\S]*Timestep chopped")

        logged = re.findall(r"at a reduction of (\S+)", run.log)[0]
        command = re.findall(r"To solve it: (.*)", run.log)[0]
        command += "".join(f" --{key} {value}" for key, value in weak.items()) + " --json"
        again = subprocess.run(["sh", "-c", command], stdout=subprocess.PIPE, check=False)
        self.assertEqual(again.returncode, 1)
        self.assertAlmostEqual(json.loads(again.stdout)["reduction"] / float(logged), 1, places=3)
        self.assertTrue(json.loads((self.folder / "failed-1/wells.json").read_text())["wells"])

    def test_several_ranks_are_refused(self) -> None:
        as_root = ["--allow-run-as-root"] if os.geteuid() == 0 else []
        output = self.refusal("mpirun", *as_root, "--oversubscribe", "-np", "2", "krylith-flow")
        self.assertIn("this run has 2 MPI ranks", output)

    def test_another_version_of_flow_is_refused(self) -> None:
        other = self.folder / "flow"
        other.write_text("#!/bin/sh\necho flow 2024.04\n")
        other.chmod(0o755)
        self.assertIn("is 'flow 2024.04'", self.refusal("krylith-flow", f"--krylith-flow={other}"))

    def test_bad_options_are_refused(self) -> None:
        for option, words in [
            ('--krylith-options={"bakend": "cpu"}', "unknown field `bakend`"),
            ("--krylith-option=1", "is unknown"),
            ("--krylith-flow=absent", "cannot find 'absent'"),
            ("--linear-solver=cprw", "Flow's own solvers"),
        ]:
            with self.subTest(option):
                self.assertIn(words, self.refusal("krylith-flow", option))
