"""Prints the saved results of ./dev bench as Markdown tables, and draws their speed-ups.

The first table has every workload in every precision, beside its best peer and its limit.
"""

import argparse
from itertools import groupby
from pathlib import Path

import chart
import overview
import results
import tables
from common import BENCH, Result, RunError, exit_with, note

LEGEND = "Speed-up of singa-like: bars are medians, whiskers the range of the rounds, 1× is level."


def draw(saved: list[Result], path: Path) -> None:
    groups: dict[str, dict[str, dict[str, float]]] = {}
    for result in saved:
        kind, precision = tables.KINDS[result["kind"]].title, result["setup"]["precision"]
        against = "the best peer" if "peers" in result else tables.peer_name(result)
        bars = groups.setdefault(f"{kind} in {precision}, against {against}", {})
        bars[tables.workload(result)] = result["peer"]["ratio"]
    machines = dict.fromkeys(f"{tables.machine(result)}." for result in saved)
    try:
        path.write_text(chart.svg(groups, [LEGEND, *machines]), encoding="utf-8")
    except OSError as error:
        raise RunError(f"cannot write {path}: {error.strerror}") from None
    note(f"drew {path}")


def main() -> int:
    parser = argparse.ArgumentParser("./dev bench report", description=__doc__)
    parser.add_argument(
        "folder",
        nargs="?",
        type=Path,
        help="one in build/bench-results, which stands for its conditions in every precision"
        " (default: the one with the newest result)",
    )
    parser.add_argument(
        "--chart",
        type=Path,
        default=BENCH.parent / "docs/performance.svg",
        help="where the chart goes (default: docs/performance.svg)",
    )
    args = parser.parse_args()

    files = sorted(results.FOLDER.glob("*/*.json"), key=lambda path: path.stat().st_mtime)
    saved = results.load(args.folder or (files[-1].parent if files else results.FOLDER))
    if listed := [result for result in saved if result["kind"] in overview.KINDS]:
        print(overview.table(listed), end="\n\n")
    for kind, of_kind in groupby(saved, lambda result: result["kind"]):
        print(f"## {tables.KINDS[kind].title}\n\n{tables.captioned(list(of_kind))}\n")
    if compared := [result for result in saved if "peer" in result]:
        draw(compared, args.chart)
    return 0


if __name__ == "__main__":
    exit_with(main)
