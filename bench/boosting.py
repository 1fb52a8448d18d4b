"""Compares the job that `init` writes for a table with scikit-learn's HistGradientBoosting.

Both get the same files, and nothing is set for either but the target and whether it holds classes.
Boosting has its own handling of categories, and gets each date as a number and in its parts. The
error is the RMSE, or the share of wrong classes, on rows that neither has seen.
"""

import math
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from common import argument_parser, exit_with, markdown_table, note, run_ours
from public_tables import DEVELOPMENT, HELD_OUT, Table, write_folds

MOST_CATEGORIES = 255  # Boosting's limit. Rarer ones count as missing.


def for_boosting(rows: pd.DataFrame, training_rows: int) -> pd.DataFrame:
    columns = {}
    for name, cells in rows.items():
        if pd.api.types.is_numeric_dtype(cells):
            columns[name] = cells.astype(float)
            continue
        dates = pd.to_datetime(cells, format="ISO8601", errors="coerce", utc=True)
        if dates.count() == cells.count():
            columns[name] = (dates - dates.min()).dt.total_seconds()
            for part in "day_of_year", "day", "day_of_week", "hour":
                columns[f"{name} {part}"] = getattr(dates.dt, part)
        else:
            common = cells.head(training_rows).value_counts().index[:MOST_CATEGORIES]
            columns[name] = pd.Categorical(cells.where(cells.isin(common)), common)
    return pd.DataFrame(columns)


def error_of_boosting(table: Table, train: Path, test: Path) -> float:
    known, new = pd.read_csv(train), pd.read_csv(test)
    rows = pd.concat([known, new], ignore_index=True)
    y = rows.pop(table.target).to_numpy()
    x, count = for_boosting(rows, len(known)), len(known)
    kind = HistGradientBoostingClassifier if table.classes else HistGradientBoostingRegressor
    predicted = kind(random_state=0).fit(x[:count], y[:count]).predict(x[count:])
    if table.classes:
        return float(np.mean(predicted != y[count:]))
    return math.sqrt(np.mean((predicted - y[count:]) ** 2))


def our_error(program: Path, table: Table, train: Path, test: Path) -> tuple[float, float, float]:
    """Also the seconds that `init` and `train` took, and the net's for one row."""
    job, out = train.with_suffix(".prototxt"), train.with_suffix("")
    loss = "softmax_cross_entropy" if table.classes else "mse"
    start = time.perf_counter()
    run_ours([program, "init", train, "--target", table.target, "--out", job], {"loss.type": loss})
    run_ours([program, "train", job, "--out", out], {})
    seconds = time.perf_counter() - start
    model = out / "model.safetensors"
    metrics, _ = run_ours([program, "eval", model, test], {})
    timing, _ = run_ours([program, "bench", model, "--inference"], {"batch_size": 1})
    error = 1 - metrics["accuracy"] if table.classes else metrics["rmse"]
    return error, seconds, timing["ms_per_step"] / 1000


def compare(program: Path, table: Table, folder: Path) -> tuple[float, dict[str, str]]:
    note(table.name)
    folds = write_folds(table, folder)
    theirs = statistics.mean(error_of_boosting(table, *fold) for fold in folds)
    runs = [our_error(program, table, *fold) for fold in folds]
    ours, seconds, one_row = map(statistics.mean, zip(*runs, strict=True))
    rows, columns = pd.read_csv(folds[0][0]).shape
    style = "{:.2%}" if table.classes else "{:.5g}"
    return ours / theirs, {
        "Table": f"{table.package}'s {table.name}",
        "Rows": f"{rows:,}",
        "Columns": str(columns),
        "Our error": style.format(ours),
        "Boosting's": style.format(theirs),
        "Ratio": f"{ours / theirs:.2f}",
        "Training": f"{seconds:.0f} s",
        "One row": f"{1e6 * one_row:.0f} µs",
    }


def main() -> int:
    parser = argument_parser("./dev bench boosting", __doc__, jobs=[])
    parser.add_argument("tables", nargs="*", metavar="TABLE", help="default: all")
    arguments = parser.parse_args()
    for name in set(arguments.tables) - {table.name for table in DEVELOPMENT + HELD_OUT}:
        parser.error(f'there is no table "{name}"; see bench/public_tables.py')
    for title, tables in ("Development", DEVELOPMENT), ("Held-out", HELD_OUT):
        chosen = [each for each in tables if each.name in arguments.tables or not arguments.tables]
        if not chosen:
            continue
        with tempfile.TemporaryDirectory() as folder:
            results = [compare(arguments.program, each, Path(folder)) for each in chosen]
        mean = statistics.geometric_mean(ratio for ratio, _ in results)
        print(f"{title} tables: {mean:.3f} times boosting's error, by geometric mean.\n")
        print(markdown_table([row for _, row in results]), end="\n\n")
    return 0


if __name__ == "__main__":
    exit_with(main)
