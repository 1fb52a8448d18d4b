"""Keeps each workload's latest result as JSON, in a folder for each set of conditions."""

import argparse
import json
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

import tables
from common import BUILD, JOBS, TRANSFORMER_JOBS, Result, RunError, note
from measure import Conditions

FOLDER = BUILD / "bench-results"


def publish(
    kind: str,
    measured: Iterable[Result],
    conditions: Conditions,
    args: argparse.Namespace,
    **method: object,
) -> None:
    """Saves each result as it comes, so that a run cut short loses only one. Then prints all."""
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
    print(json.dumps(saved, indent=2) if args.json else tables.captioned(saved))


def load(folder: Path) -> list[Result]:
    """A folder's results, by kind, job and batch."""
    ordered = []
    for path in sorted(folder.glob("*.json")):
        try:
            result = json.loads(path.read_text())
            kind = list(tables.KINDS).index(result["kind"])
            job = [*JOBS, *TRANSFORMER_JOBS, result["job"]].index(result["job"])
        except (KeyError, OSError, TypeError, ValueError) as error:
            raise RunError(f"{path} is not a result of ./dev bench: {error!r}") from None
        ordered.append(((kind, job, result["job"], result.get("batch", 0), path), result))
    if not ordered:
        raise RunError(f"{folder} has no results; ./dev bench saves them")
    return [result for _, result in sorted(ordered)]
