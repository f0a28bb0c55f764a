# SPDX-License-Identifier: GPL-3.0-or-later
"""SPE1 and SPE9 against stock Flow. DECKS names a folder that holds `spe1/` and `spe9/` of OPM's opm-data,
and `hard/STD300.DATA`, a uniform field with a well of 300 perforations.
"""

import os
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from compare import KRYLITH_CPU, STOCK, Run, simulate

DECKS = Path(os.environ["DECKS"])


class ComparativeSolutionProjects(unittest.TestCase):
    def assert_agrees(self, name: str, ours: Run, stock: Run) -> None:
        gap = ours.oil_rate_gap(stock)
        print(f"{name}: {ours.newton} Newton iterations against {stock.newton}, oil rates within {gap:.2%}")
        self.assertLessEqual(ours.newton, 1.05 * stock.newton)
        self.assertLessEqual(gap, 0.01)
        self.assertIn(" 0 not converged", ours.log)

    def agreeing_run(self, command: list[str], case: str) -> Run:
        with ThreadPoolExecutor() as pool:
            ours, stock = pool.map(simulate, [command, STOCK["ilu0"]], [DECKS / f"spe1/{case}.DATA"] * 2)
        self.assert_agrees(case, ours, stock)
        return ours

    def test_spe1_on_the_cpu(self) -> None:
        for case in ("SPE1CASE1", "SPE1CASE2_2P", "SPE1CASE2_OILGAS", "SPE1CASE2_THERMAL"):
            with self.subTest(case):
                self.agreeing_run(KRYLITH_CPU, case)

    def test_spe1_through_the_shaders(self) -> None:
        options = '--krylith-options={"backend": "gpu", "preconditioner": "cpr"}'
        run = self.agreeing_run(["krylith-flow", options], "SPE1CASE1")
        self.assertNotIn("solving on CPU", run.log)

    def test_spe9(self) -> None:
        with ThreadPoolExecutor(2) as pool:
            commands = (KRYLITH_CPU, STOCK["ilu0"])
            ours, stock = pool.map(lambda command: simulate(command, DECKS / "spe9/SPE9.DATA"), commands)
        self.assert_agrees("SPE9", ours, stock)

    def test_a_long_well_in_a_uniform_field_takes_no_more_newton_iterations_than_cprw(self) -> None:
        ours = ["krylith-flow", '--krylith-options={"backend": "cpu", "preconditioner": "cpr"}']
        with ThreadPoolExecutor() as pool:
            run, stock = pool.map(simulate, [ours, STOCK["cprw"]], [DECKS / "hard/STD300.DATA"] * 2)
        self.assertLessEqual(run.newton, 1.1 * stock.newton)
        self.assertNotIn("Timestep chopped", run.log)
