# SPDX-License-Identifier: GPL-3.0-or-later
"""Simulations under mpirun. On three ranks, two may both hold a copy of the third one's cell."""

import json

from case import GeneratedCase
from simulation import flow_version, krylith

import generate

SPLIT = "--allow-distributed-wells=true"


class SeveralRanks(GeneratedCase):
    ranks = 3

    def write_column(self) -> None:
        """Every well passes through every rank. Older releases cannot split a multisegment well."""
        self.deck.write_text(generate.deck(1, 1, 24, steps=2, segments=flow_version() >= "flow 2025.10"))

    def test_exact_solves_retrace_stock_flow(self) -> None:
        for options in ([], ["--matrix-add-well-contributions=true"]):
            with self.subTest(options):
                self.assertRegex(self.retracing_run(*options).log, "Number of MPI processes: +3")

    def test_split_wells_retrace_stock_flow(self) -> None:
        self.write_column()
        self.retracing_run(SPLIT)

    def test_the_shaders_serve_all_ranks(self) -> None:
        log = self.simulate(*krylith(backend="gpu")).log
        self.assertNotIn("solving on CPU", log)
        self.assertIn(" 0 not converged", log)

    def test_a_missing_device_hands_over_to_the_cpu(self) -> None:
        log = self.simulate(*krylith(backend="gpu", device="absent")).log
        self.assertEqual(log.count("going on on the CPU"), 1)
        self.assertIn("Krylith: solving on CPU", log)

    def test_a_failure_is_saved_as_one_system(self) -> None:
        """Jacobi does not depend on the ranks, so one process must fail just as they did."""
        weak = krylith(preconditioner="jacobi", method="gmres", precision="double")
        self.write_column()
        logged, command = self.first_failure(*weak, SPLIT)
        self.assertAlmostEqual(self.failed_solve(command) / logged, 1, places=3)
        wells = json.loads((self.folder / "failed-1/wells.json").read_text())["wells"]
        self.assertEqual({len(well["cells"]) for well in wells}, {24})

    def test_a_bad_option_stops_all_ranks(self) -> None:
        self.assertIn("unknown field `bakend`", self.refusal(*krylith(bakend="cpu")))
