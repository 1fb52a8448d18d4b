import numpy as np
import pytest

import singa_like as sl
from singa_like.layers import Concat, Dense, DiffDense, ReLU


def test_two_sides_agree_with_the_net():
    layers = [
        DiffDense(8, name="us", input="mover"),
        DiffDense(8, name="them", input="waiter", share="us"),
        Concat(input=["us", "them"]),
        ReLU(),
        Dense(1),
    ]
    net = sl.Net(layers, inputs={"mover": 50, "waiter": 50}, loss="mse", device="cpu")
    evaluator = sl.Evaluator(net)
    us, them = evaluator.refresh([3, (17, 0.5)]), evaluator.refresh(np.array([40]))
    moved = evaluator.update(us, [(17, -0.5), (25, 1)])
    batch = sl.SparseRows([[3, (17, 0.5)], [3, 25]]), sl.SparseRows([[40], [40]])
    scores = [evaluator.evaluate(us, them), evaluator.evaluate(moved, them)]
    assert scores == pytest.approx(net.predict(batch)[:, 0], abs=1e-6)

    frozen = sl.Evaluator(net.snapshot())
    net.train_on_batch(batch, [1.0, 0.0])
    with pytest.raises(sl.InputError, match="us"):
        evaluator.evaluate(us, them)
    assert frozen.evaluate(frozen.refresh([3, (17, 0.5)]), frozen.refresh([40])) == scores[0]


def test_several_outputs_and_mistakes():
    net = sl.Net([DiffDense(3)], 5, device="cpu")
    evaluator = sl.Evaluator(net)
    state = evaluator.refresh([1])
    assert evaluator.outputs(state) == pytest.approx(net.predict(np.eye(5))[1])
    for call in (
        lambda: evaluator.evaluate(state),
        lambda: evaluator.outputs(state, state),
        lambda: evaluator.outputs(None),
        lambda: evaluator.update(state, [5]),
        lambda: sl.Evaluator(sl.Net([Dense(3)], 5)),
    ):
        with pytest.raises(sl.InputError):
            call()
    net.fit(np.eye(5), [0, 1, 2, 0, 1], normalize="standard", progress=False)
    with pytest.raises(sl.InputError, match="normalise"):
        evaluator.refresh([1])
