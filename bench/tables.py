"""Results as Markdown tables."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from common import Result, markdown_table

Row = dict[str, str]


def figure(value: float) -> str:
    return f"{value:#.3g}" if value < 99.95 else f"{value:.0f}"


def ratio(spread: Mapping[str, float]) -> str:
    text = "{median:.2f}×" + (" ({min:.2f}–{max:.2f})" if spread["min"] < spread["max"] else "")
    return text.format(**spread)


def _mib(size: int) -> str:
    return f"{size / 2**20:.0f}"


def peer_name(result: Result) -> str:
    """The fastest peer's, without its version."""
    return str(result["peer"].get("name") or result["setup"]["peer"].rpartition(" ")[0])


def _peers(result: Result) -> list[dict[str, Any]]:
    return list(result.get("peers") or [{**result["peer"], "name": peer_name(result)}])


def tokens_per_second(side: Mapping[str, float]) -> str:
    return figure(1000 / side["median_ms"])


def read_limit(result: Result) -> float:
    """Tokens a second, if each reads every weight once."""
    return float(result["memory"]["bytes_per_second"] / result["memory"]["weight_bytes"])


def _with_mode(text: str, side: Mapping[str, str]) -> str:
    return f"{text} ({side['mode']})" if side.get("mode") else text


def workload(result: Result) -> str:
    batch = f", batch {result['batch']}" if result["kind"] == "inference" else ""
    limit = f", {result['setup']['limit']} images" if result["setup"]["limit"] else ""
    return f"{result['job']}{batch}{limit}"


def _unit(result: Result) -> str:
    return "GOP" if result["setup"]["precision"] == "int8" else "GFLOP"


def _step_row(result: Result) -> Row:
    ours, peer = result["ours"], result["peer"]
    row = {
        "Job": result["job"],
        "Batch": str(result["batch"]),
        "singa-like, ms": figure(ours["median_ms"]),
    }
    for each in _peers(result):
        row[f"{each['name']}, ms"] = figure(each["median_ms"])
        if each.get("mode"):
            row["Its mode"] = each["mode"]
    row["Speed-up (range)"] = ratio(peer["ratio"])
    if eager := result.get("eager"):
        row |= {"Eager, ms": figure(eager["median_ms"]), "Over eager": ratio(eager["ratio"])}
    if peak := result.get("peak"):
        row[_unit(result)] = figure(peak["flops"] / 1e9)
        row["Share of peak"] = f"{peak['share']['median']:.0%}"
    row["singa-like, MiB"] = _mib(ours["peak_resident_bytes"])
    row |= {f"{each['name']}, MiB": _mib(each["peak_resident_bytes"]) for each in _peers(result)}
    if result["setup"]["precision"] == "int8":
        row["Errors"] = ", ".join(f"{each['error']:.1%}" for each in (ours, *_peers(result)))
    return row


def _generation_row(result: Result) -> Row:
    row = {"Model": result["job"], "singa-like, tokens/s": tokens_per_second(result["ours"])}
    for each in _peers(result):
        row[f"{each['name']}, tokens/s"] = _with_mode(tokens_per_second(each), each)
    return row | {
        "Speed-up (range)": ratio(result["peer"]["ratio"]),
        "Weights, MB": f"{result['memory']['weight_bytes'] / 1e6:.0f}",
        "Read rate, GB/s": figure(result["memory"]["bytes_per_second"] / 1e9),
        "Limit, tokens/s": figure(read_limit(result)),
    }


def _demo_row(result: Result) -> Row:
    ours, peer = result["ours"], result["peer"]
    return {
        "Job": result["job"],
        "singa-like, s": figure(ours["median_ms"] / 1000),
        "PyTorch, s": figure(peer["median_ms"] / 1000),
        "Its mode": peer["mode"],
        "Speed-up": ratio(peer["ratio"]),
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
        "ms": f"{figure(small['median_ms'])} → {figure(large['median_ms'])}",
        "Time (range)": ratio(large["ratio"]),
        "Resident, MiB": growth("peak_resident_bytes"),
        "Tensors, MiB": growth("peak_tensor_bytes"),
    }


def _processes_row(result: Result) -> Row:
    one, count = result["one"], result["processes"]
    return {
        "Job": result["job"],
        "Batch": str(result["batch"]),
        "One process, ms": figure(one["median_ms"]),
        f"{count} processes, ms": figure(result["together"]["median_ms"]),
        "Speed-up (range)": ratio(one["ratio"]),
        f"Of {count} independent copies": ratio(result["copies"]["ratio"]),
    }


class Kind(NamedTuple):
    title: str
    row: Callable[[Result], Row]


KINDS = {
    "training": Kind("Training step", _step_row),
    "inference": Kind("Inference", _step_row),
    "generation": Kind("Generation", _generation_row),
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
    return f"{gpu}{processor}; {_counted(setup['threads'], 'thread')}"


def captioned(results: Sequence[Result]) -> str:
    """Tables of results of one kind. Those that were measured in different ways get one each."""
    setups: dict[str, list[Result]] = {}
    for result in results:
        setups.setdefault(repr(result["setup"]), []).append(result)
    return "\n\n".join(map(_captioned, setups.values()))


def _captioned(results: Sequence[Result]) -> str:
    """The table of results of one kind and one setup, under a statement of that setup."""
    setup = results[0]["setup"]
    lines = [f"{machine(results[0])}; {setup['precision']}."]
    if peer := setup.get("peer"):
        modes = f"; modes tried: {', '.join(setup['modes'])}" if "modes" in setup else ""
        lines.append(f"Against {peer}{modes}.")
    rounds = _counted(setup["rounds"], "round")
    length = f" of {setup['seconds']:g} s" if setup["seconds"] else ""
    length += f" of {setup['tokens']} tokens" if "tokens" in setup else ""
    limit = f", on only {setup['limit']} images" if setup["limit"] else ""
    lines.append(f"{'Medians of ' if setup['rounds'] > 1 else ''}{rounds}{length}{limit}.")
    if peaks := [result["peak"]["flops_per_second"] for result in results if "peak" in result]:
        rates = " to ".join(dict.fromkeys(f"{peak / 1e9:.0f}" for peak in (min(peaks), max(peaks))))
        unit = _unit(results[0])
        lines.append(
            f"{unit} counts direct arithmetic; the multiply-add peak was {rates} {unit}/s."
        )
    if len(results[0].get("peers", [])) > 1:
        lines.append("The speed-up is over the faster peer.")
    row = KINDS[results[0]["kind"]].row
    rows = [row(result) for result in results]
    errors = ["The errors are each program's distance from PyTorch's float32 scores."]
    return "\n".join([*lines, *(errors if "Errors" in rows[0] else []), "", markdown_table(rows)])
