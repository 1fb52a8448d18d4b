"""Keeps each workload's latest result as JSON, in a folder for each set of conditions."""

import argparse
import json
import re
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

import tables
from common import BUILD, JOBS, TRANSFORMER_JOBS, Result, RunError, note
from measure import Conditions

FOLDER = BUILD / "bench-results"
PRECISIONS = ["float64", "float32", "tf32", "bfloat16", "int8"]


def publish(
    kind: str,
    measured: Iterable[Result],
    conditions: Conditions,
    args: argparse.Namespace,
    **method: object,
) -> None:
    show(save(kind, measured, conditions, args, **method), args)


def save(
    kind: str,
    measured: Iterable[Result],
    conditions: Conditions,
    args: argparse.Namespace,
    **method: object,
) -> list[Result]:
    """Saves each result as it comes, so that a run cut short loses only one."""
    name = f"{conditions.device}-{conditions.precision}-{conditions.threads}-threads"
    folder = FOLDER / (name + ("-avx2" if conditions.avx2 else ""))
    folder.mkdir(parents=True, exist_ok=True)
    lengths = {name: vars(args).get(name) for name in ("rounds", "seconds", "limit")}
    setup = {**asdict(conditions), **lengths, **method}
    saved = []
    for result in measured:
        saved.append({"kind": kind, "setup": setup, **result})
        batch = f"-{result['batch']}" if kind == "inference" else ""
        (folder / f"{kind}-{result['job']}{batch}.json").write_text(json.dumps(saved[-1], indent=2))
    note(f"saved in {folder}")
    return saved


def show(saved: list[Result], args: argparse.Namespace) -> None:
    print(json.dumps(saved, indent=2) if args.json else tables.captioned(saved))


def _in_every_precision(folder: Path) -> list[Path]:
    """The folder, and those whose conditions differ from its only in the precision."""
    precision = re.compile("|".join(f"-{each}-" for each in PRECISIONS))
    return [folder.with_name(precision.sub(f"-{each}-", folder.name)) for each in PRECISIONS]


def load(folder: Path) -> list[Result]:
    """The results under a folder's conditions, by kind, precision, job and batch."""
    ordered = []
    folders = _in_every_precision(folder.resolve())
    for path in {path for each in folders for path in each.glob("*.json")}:
        try:
            result = json.loads(path.read_text())
            kind = list(tables.KINDS).index(result["kind"])
            precision = PRECISIONS.index(result["setup"]["precision"])
            job = [*JOBS, *TRANSFORMER_JOBS, result["job"]].index(result["job"])
        except (KeyError, OSError, TypeError, ValueError) as error:
            raise RunError(f"{path} is not a result of ./dev bench: {error!r}") from None
        place = (kind, precision, job, result["job"], result.get("batch", 0), path)
        ordered.append((place, result))
    if not ordered:
        raise RunError(f"{folder} has no results; ./dev bench saves them")
    return [result for _, result in sorted(ordered)]
