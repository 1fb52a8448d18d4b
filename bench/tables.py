"""Results as Markdown tables."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from common import Result, markdown_table

Row = dict[str, str]


def _figure(value: float) -> str:
    return f"{value:#.3g}" if value < 99.95 else f"{value:.0f}"


def _ratio(spread: Mapping[str, float]) -> str:
    text = "{median:.2f}×" + (" ({min:.2f}–{max:.2f})" if spread["min"] < spread["max"] else "")
    return text.format(**spread)


def _mib(size: int) -> str:
    return f"{size / 2**20:.0f}"


def peer_name(result: Result) -> str:
    """Without its version."""
    return str(result["setup"]["peer"].rpartition(" ")[0])


def _step_row(result: Result) -> Row:
    ours, peer, name = result["ours"], result["peer"], peer_name(result)
    row = {
        "Job": result["job"],
        "Batch": str(result["batch"]),
        "singa-like, ms": _figure(ours["median_ms"]),
        f"{name}, ms": _figure(peer["median_ms"]),
    }
    if "mode" in peer:
        row["Its mode"] = peer["mode"]
    row["Speed-up (range)"] = _ratio(peer["ratio"])
    if eager := result.get("eager"):
        row |= {"Eager, ms": _figure(eager["median_ms"]), "Over eager": _ratio(eager["ratio"])}
    if peak := result.get("peak"):
        row["GFLOP"] = _figure(peak["flops"] / 1e9)
        row["Share of peak"] = f"{peak['share']['median']:.0%}"
    row["singa-like, MiB"] = _mib(ours["peak_resident_bytes"])
    row[f"{name}, MiB"] = _mib(peer["peak_resident_bytes"])
    return row


def _demo_row(result: Result) -> Row:
    ours, peer = result["ours"], result["peer"]
    return {
        "Job": result["job"],
        "singa-like, s": _figure(ours["median_ms"] / 1000),
        "PyTorch, s": _figure(peer["median_ms"] / 1000),
        "Its mode": peer["mode"],
        "Speed-up": _ratio(peer["ratio"]),
        "singa-like, accuracy": f"{ours['accuracy']:.2%}",
        "PyTorch, accuracy": f"{peer['accuracy']:.2%}",
    }


def _scaling_row(result: Result) -> Row:
    small, large = result["small"], result["large"]

    def growth(size: str) -> str:
        return f"{_mib(small[size])} → {_mib(large[size])} ({large[size] / small[size]:.1f}×)"

    return {
        "Job": result["job"],
        "Batch": f"{result['batch']} → {result['large_batch']}",
        "ms": f"{_figure(small['median_ms'])} → {_figure(large['median_ms'])}",
        "Time (range)": _ratio(large["ratio"]),
        "Resident, MiB": growth("peak_resident_bytes"),
        "Tensors, MiB": growth("peak_tensor_bytes"),
    }


def _processes_row(result: Result) -> Row:
    one, count = result["one"], result["processes"]
    return {
        "Job": result["job"],
        "Batch": str(result["batch"]),
        "One process, ms": _figure(one["median_ms"]),
        f"{count} processes, ms": _figure(result["together"]["median_ms"]),
        "Speed-up (range)": _ratio(one["ratio"]),
        f"Of {count} independent copies": _ratio(result["copies"]["ratio"]),
    }


class Kind(NamedTuple):
    title: str
    row: Callable[[Result], Row]


KINDS = {
    "training": Kind("Training step", _step_row),
    "inference": Kind("Inference", _step_row),
    "demo": Kind("The demo's whole process", _demo_row),
    "scaling": Kind("Ten times the batch", _scaling_row),
    "processes": Kind("Several processes", _processes_row),
}


def _counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def machine(result: Result) -> str:
    setup = result["setup"]
    gpu = f"{result['gpu']} beside " if result.get("gpu") else ""
    processor = setup["processor"] + (", held to AVX2" if setup["avx2"] else "")
    return f"{gpu}{processor}; {_counted(setup['threads'], 'thread')}; {setup['precision']}"


def captioned(results: Sequence[Result]) -> str:
    """The table of results of one kind and one setup, under a statement of that setup."""
    setup = results[0]["setup"]
    lines = [f"{machine(results[0])}."]
    if peer := setup.get("peer"):
        modes = f"; modes tried: {', '.join(setup['modes'])}" if "modes" in setup else ""
        lines.append(f"Against {peer}{modes}.")
    rounds = _counted(setup["rounds"], "round")
    length = f" of {setup['seconds']:g} s" if setup["seconds"] else ""
    limit = f", on only {setup['limit']} images" if setup["limit"] else ""
    lines.append(f"{'Medians of ' if setup['rounds'] > 1 else ''}{rounds}{length}{limit}.")
    if peaks := [result["peak"]["flops_per_second"] for result in results if "peak" in result]:
        rates = " to ".join(dict.fromkeys(f"{peak / 1e9:.0f}" for peak in (min(peaks), max(peaks))))
        lines.append(f"GFLOP counts direct arithmetic; the multiply-add peak was {rates} GFLOP/s.")
    row = KINDS[results[0]["kind"]].row
    return "\n".join([*lines, "", markdown_table([row(result) for result in results])])
