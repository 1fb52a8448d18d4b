"""A table with every kind of column, whose targets depend on all of them."""

import numpy as np
import pytest

pd = pytest.importorskip("pandas")


def trips(rows=300, seed=0):
    rng = np.random.default_rng(seed)
    start = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 10**7, rows), "s")
    frame = pd.DataFrame(
        {
            "distance": rng.uniform(0, 10, rows).round(3),
            "load": rng.normal(size=rows).astype(np.float32),
            "seats": pd.array(rng.integers(1, 30, rows), "Int64"),
            "city": rng.choice(["Oslo", "São Paulo", 'a "quoted", one'], rows),
            "zone": pd.Categorical(rng.choice([10, 20, 30], rows)),
            "pooled": rng.random(rows) < 0.5,
            "start": start,
            "toll": [f"${each:.2f}" for each in rng.uniform(0, 5, rows)],
        }
    )
    frame["fare"] = (
        1000
        + 30 * frame.distance
        + 100 * (frame.city == "Oslo")
        + 150 * (frame.zone == 20)
        - 50 * frame.pooled
    )
    for name in "load", "seats", "city", "start":
        frame.loc[rng.choice(rows, rows // 50), name] = None
    return frame


def r2(truth, predictions):
    truth = np.asarray(truth, float)
    return 1 - np.mean((truth - predictions.reshape(truth.shape)) ** 2, 0) / truth.var(0)
