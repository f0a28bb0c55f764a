# SPDX-License-Identifier: GPL-3.0-or-later
"""Whole decks against stock Flow. DECKS names a folder that holds `spe1/` and `spe9/` of OPM's opm-data, and two uniform
fields with a well of 300 perforations: `hard/STD300.DATA`, and `hard/LONG300.DATA` with a segment for each.
"""

import os
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from simulation import CPRW, ILU0, Run, krylith, simulate

DECKS = Path(os.environ["DECKS"])


class WholeDecks(unittest.TestCase):
    def agreeing_run(self, commands: tuple[list[str], list[str]], deck: str, largest_gap: float = 0.01) -> Run:
        with ThreadPoolExecutor() as pool:
            ours, stock = pool.map(simulate, commands, [DECKS / f"{deck}.DATA"] * 2)
        gap = ours.oil_rate_gap(stock)
        print(f"{deck}: {ours.newton} Newton iterations against {stock.newton}, oil rates within {gap:.2%}")
        self.assertLessEqual(ours.newton, 1.1 * stock.newton)
        self.assertLessEqual(ours.chopped_steps, stock.chopped_steps)
        self.assertLessEqual(gap, largest_gap)
        self.assertIn(" 0 not converged", ours.log)
        return ours

    def test_spe1_with_each_block_size(self) -> None:
        for case in ("SPE1CASE1", "SPE1CASE2_2P", "SPE1CASE2_OILGAS", "SPE1CASE2_THERMAL"):
            with self.subTest(case):
                self.agreeing_run((krylith(), ILU0), f"spe1/{case}")

    def test_spe1_through_the_shaders(self) -> None:
        run = self.agreeing_run((krylith(backend="gpu", preconditioner="cpr"), ILU0), "spe1/SPE1CASE1")
        self.assertNotIn("solving on CPU", run.log)

    def test_spe9(self) -> None:
        # When 25 wells are cut at once, Flow's Newton loop may stop with a rate that is 1.8% off.
        self.agreeing_run((krylith(), CPRW), "spe9/SPE9", largest_gap=0.02)

    def test_long_wells_in_a_uniform_field(self) -> None:
        for case in ("STD300", "LONG300"):
            with self.subTest(case):
                self.agreeing_run((krylith(), CPRW), f"hard/{case}")
