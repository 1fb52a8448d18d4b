"""One table of every workload and precision, beside its best peer and its limit."""

from collections.abc import Sequence

import tables
from common import Result, markdown_table

KINDS = ["training", "inference", "generation"]
LIMITS = (
    "The limit is the time of the direct arithmetic at that precision's multiply-add peak, which"
    " Winograd's method can beat.\nFor generation it is the rate at which the memory can deliver"
    " every weight once a token."
)


def _speed(result: Result, side: str) -> str:
    if result["kind"] == "generation":
        return f"{tables.tokens_per_second(result[side])} tokens/s"
    return f"{tables.figure(result[side]['median_ms'])} ms"


def _limit(result: Result) -> str:
    if result["kind"] == "generation":
        return f"{tables.figure(tables.read_limit(result))} tokens/s"
    if peak := result.get("peak"):
        return f"{tables.figure(1000 * peak['flops'] / peak['flops_per_second'])} ms"
    return ""


def _row(result: Result) -> tables.Row:
    return {
        "Workload": f"{tables.KINDS[result['kind']].title}: {tables.workload(result)}",
        "Precision": result["setup"]["precision"],
        "singa-like": _speed(result, "ours"),
        "Best peer": f"{tables.peer_name(result)}, {_speed(result, 'peer')}",
        "Speed-up (range)": tables.ratio(result["peer"]["ratio"]),
        "Limit": _limit(result),
    }


def table(results: Sequence[Result]) -> str:
    """A workload's precisions stand together."""
    rows = [_row(result) for result in results]
    workloads = [row["Workload"] for row in rows]
    rows.sort(key=lambda row: workloads.index(row["Workload"]))
    machines = dict.fromkeys(f"{tables.machine(result)}." for result in results)
    return "\n".join([markdown_table(rows), "", *machines, LIMITS])
