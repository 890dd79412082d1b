"""Measures every performance target, prints whether each holds, and draws the chart for the docs."""

import argparse
import functools
import operator
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks import chart, run, systems, trials
from benchmarks.trials import Conditions, Figures

TIMES_THE_ORIGINAL = {"scan": 10, "update": 8, "lines": 5, "codesearch": 4, "wordcount": 150, "tiny": 20}
GROWING = ("scan", "update", "lines", "codesearch", "wordcount", "combined", "distinct", "hotkey")
RELATIONS = {">=": operator.ge, "<=": operator.le}


class Target(NamedTuple):
    what: str
    measured: float | None  # None if the other system is not to be had.
    relation: str
    bound: float

    @property
    def holds(self) -> bool:
        return self.measured is not None and RELATIONS[self.relation](self.measured, self.bound)


@functools.cache
def measure(name: str, conditions: Conditions, asked: tuple[str, ...] = ("product",)) -> dict[str, Figures]:
    chosen = trials.systems_for(name, asked)
    figures = trials.run_workload(name, chosen, conditions)
    if failed := set(chosen) - set(figures):
        sys.exit(f"{name} failed on {', '.join(failed)}")
    return figures


def lead(figures: dict[str, Figures], other: str) -> float | None:
    return figures["product"]["per_cpu_s"] / figures[other]["per_cpu_s"] if other in figures else None


def targets(small: run.Results, large: run.Results, repeats: int) -> Iterator[Target]:
    def product(name: str, **conditions: int) -> Figures:
        return measure(name, Conditions(repeats=repeats, **conditions))["product"]

    for name, times in TIMES_THE_ORIGINAL.items():
        yield Target(f"{name}: times the original", lead(small[name], "original"), ">=", times)
    yield Target("wordcount: times Beam", lead(small["wordcount"], "beam"), ">=", 2)
    yield Target("wordcount: times Dask", lead(small["wordcount"], "dask"), ">=", 0.5)
    yield Target("combined at scale 10: times Dask", lead(large["combined"], "dask"), ">=", 1)
    yield Target("tiny: wall seconds", small["tiny"]["product"]["wall_s"], "<=", 1)
    update = small["update"]["product"]
    yield Target("update: bookkeeping, % of writes", 100 * update["state_writes"] / update["user_writes"], "<=", 2)
    peak = max(figures["product"]["peak_mb"] for figures in [*small.values(), *large.values()])
    yield Target("largest process, MB", peak, "<=", 200)
    for name in GROWING:
        growth = large[name]["product"]["cpu_s"] / small[name]["product"]["cpu_s"]
        yield Target(f"{name}: CPU for ten times the input", growth, "<=", 12)
    one, two = (product("compute", cores=cores)["wall_s"] for cores in (1, 2))
    yield Target("compute: speed on two cores against one", one / two, ">=", 1.7)
    for name in "scan", "update", "lines":
        kept = small[name]["product"]["wall_s"] / product(name, latency_ms=30)["wall_s"]
        yield Target(f"{name}: speed kept with 30 ms a call", kept, ">=", 0.5)
    few, many = (product("tiny", shards=shards)["cpu_s"] / shards for shards in (8, 256))
    yield Target("tiny: CPU a shard, on 256 against 8", many / few, "<=", 1)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.targets", description=__doc__)
    parser.add_argument("--repeats", type=int, default=1, metavar="N", help="keep the median of N runs")
    parser.add_argument("--chart", type=Path, metavar="FILE.svg")
    args = parser.parse_args()
    run.unwind_on_sigterm()
    names = dict.fromkeys([*TIMES_THE_ORIGINAL, *GROWING])
    small = {name: measure(name, Conditions(repeats=args.repeats), systems.SYSTEMS) for name in names}
    tenfold = Conditions(scale=10, repeats=args.repeats)
    large = {
        name: measure(name, tenfold, ("product", "dask") if name == "combined" else ("product",)) for name in GROWING
    }
    found = list(targets(small, large, args.repeats))
    for title, results in ("Scale 1", small), ("Scale 10", large):
        print(f"{title}\n")
        run.print_tables({name: list(figures) for name, figures in results.items()}, results)
        print()
    for target in found:
        measured = "-" if target.measured is None else f"{target.measured:,.2f}"
        verdict = "holds" if target.holds else "not measured" if target.measured is None else "MISSED"
        print(f"{target.what:<44}{measured:>9} {target.relation} {target.bound:<6}{verdict}")
    if args.chart:
        args.chart.write_text(chart.draw({name: small[name] for name in TIMES_THE_ORIGINAL}))
    return int(any(target.measured is not None and not target.holds for target in found))


if __name__ == "__main__":
    sys.exit(main())
