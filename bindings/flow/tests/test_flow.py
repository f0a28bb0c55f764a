# SPDX-License-Identifier: GPL-3.0-or-later
"""Simulations on one rank, and the launcher."""

import json
import re
import shlex

from case import GeneratedCase
from simulation import CPRW, flow_version, krylith

import generate


class OneRank(GeneratedCase):
    def script(self, text: str) -> str:
        """An option that runs this in Flow's place."""
        path = self.folder / "flow"
        path.write_text(f"#!/bin/sh\n{text}\n")
        path.chmod(0o755)
        return f"--krylith-flow={path}"

    def test_exact_solves_retrace_stock_flow(self) -> None:
        for options in ([], ["--cpr-reuse-setup=0"], ["--matrix-add-well-contributions=true"]):
            with self.subTest(options):
                self.retracing_run(*options)

    def test_the_default_tolerance_is_that_of_this_flow(self) -> None:
        stock, ours = (re.findall(r'"tol": "(.*)"', self.simulate(*flow).log)[0] for flow in (CPRW, krylith()))
        self.assertEqual(ours, stock)

    def test_flows_options_reach_the_solver(self) -> None:
        parameters = self.folder / "parameters.ini"
        parameters.write_text("LinearSolverReduction=1e-7\n")
        options = [f"--parameter-file={parameters}", "--use-gmres=true", "--linear-solver-verbosity=1"]
        run = self.simulate(*krylith(preconditioner="ilu0"), *options)
        reductions = re.findall(r"Krylith: converged: reduction (\S+) .*\(gmres, ilu0, ", run.log)
        self.assertEqual(len(reductions), run.newton)
        self.assertLessEqual(max(map(float, reductions)), 1e-7)

    def test_looking_for_a_gpu_is_silent(self) -> None:
        self.deck.write_text(generate.deck(20, 20, 10, steps=1))
        run = self.simulate("env", "-u", "XDG_RUNTIME_DIR", *krylith(expected_steps=10**6))
        self.assertIn("open (ms)", run.log)
        self.assertEqual(run.standard_error, "")

    def test_a_missing_device_hands_over_to_the_cpu(self) -> None:
        run = self.simulate(*krylith(backend="gpu", device="absent"))
        self.assertEqual(len(re.findall(r"Warning: Krylith: no device.*absent.*going on on the CPU", run.log)), 1)
        self.assertIn("Krylith: solving on CPU", run.log)

    def test_a_failed_solve_cuts_the_step_and_is_reproduced(self) -> None:
        weak = krylith(preconditioner="ilu0", ordering="none", precision="double", device=None)
        for solver in (weak, krylith()):
            with self.subTest(solver):
                logged, command = self.first_failure(*solver)
                self.assertIn("--cpr-weights cpr-weights.npy", command)
                for again in (command, f"sh {shlex.quote(str(self.folder))}/failed-1/solve.sh"):
                    self.assertAlmostEqual(self.failed_solve(again) / logged, 1, places=3)
        wells = json.loads((self.folder / "failed-1/wells.json").read_text())["wells"]
        self.assertEqual(sum("segments" in well for well in wells), 1)

    def test_a_script_may_stand_for_flow(self) -> None:
        self.assertIn("Krylith: solving on", self.simulate("krylith-flow", self.script('exec flow "$@"')).log)

    def test_a_flow_that_cannot_be_hooked_is_refused(self) -> None:
        unhooked = self.script('LD_PRELOAD= exec flow "$@"')
        self.assertRegex(self.refusal("krylith-flow", unhooked), "the hook on the solver .* did not take")

    def test_flow_stops_if_the_hook_fails_after_all(self) -> None:
        unhooked = self.script('[ "$1" = --version ] || unset LD_PRELOAD\nexec flow "$@"')
        self.assertIn("krylith is not a valid setting", self.refusal("krylith-flow", unhooked))

    def test_another_version_of_flow_is_refused(self) -> None:
        output = self.refusal("krylith-flow", self.script("echo flow 2024.04"))
        self.assertRegex(output, f"is for {flow_version()}, but .* is 'flow 2024.04'")

    def test_bad_options_are_refused(self) -> None:
        for option, words in [
            ('--krylith-options={"bakend": "cpu"}', "unknown field `bakend`"),
            ("--krylith-option=1", "is unknown"),
            ("--krylith-flow=absent", "cannot find 'absent'"),
            ("--linear-solver=cprw", "Flow's own solvers"),
            ("--accelerator-mode=opencl", "Flow's own solvers"),
        ]:
            with self.subTest(option):
                self.assertIn(words, self.refusal("krylith-flow", option))
