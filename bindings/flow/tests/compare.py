#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-3.0-or-later
"""Runs decks with Flow's `cprw` and with Krylith, one after the other, and prints a table."""

import argparse
import json
import subprocess
from pathlib import Path

from simulation import CPRW, Run, krylith, on_ranks, simulate

COLUMNS = ["deck", "solver", "Newton", "linear", "chopped steps", "setup and solve (s)", "run (s)", "oil rate gap"]


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_run(deck: Path, solver: str, run: Run, gap: str = "") -> None:
    counts = run.newton, int(run.total("Overall Linear Iterations")), run.chopped_steps
    print_row(deck.stem, solver, *counts, f"{run.linear_seconds:.2f}", f"{run.wall_seconds:.1f}", gap)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("decks", type=Path, nargs="+", metavar="DECK")
    parser.add_argument("--ranks", type=int, default=1)
    parser.add_argument("--options", type=json.loads, action="append", metavar="JSON", help="Krylith's, for one run")
    arguments = parser.parse_args()
    print_row(*COLUMNS)
    print_row(*("---" for _ in COLUMNS))
    try:
        for deck in arguments.decks:
            stock = simulate(on_ranks(arguments.ranks, CPRW), deck)
            print_run(deck, "cprw", stock)
            for options in arguments.options or [{}]:
                run = simulate(on_ranks(arguments.ranks, krylith(**options)), deck)
                gap = f"{run.oil_rate_gap(stock):.2%}" if run.oil_rates else ""
                print_run(deck, f"Krylith {json.dumps(options)}" if options else "Krylith", run, gap)
    except (OSError, RuntimeError, subprocess.CalledProcessError) as error:
        parser.exit(1, f"error: {error}\n")


if __name__ == "__main__":
    main()
