import copy
import gc
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose

import singa_like as sl


def leaf(*values):
    return sl.Tensor(values, "float64", requires_grad=True)


def test_backward_and_grad():
    x, w = np.arange(6.0).reshape(2, 3) / 5, leaf(1, -2, 0.5)
    for _ in range(2):
        (x @ w).tanh().sum().backward()
    assert_allclose(w.grad, 2 * x.T @ (1 - np.tanh(x @ w.detach().numpy()) ** 2))
    w.grad = None
    (slope,) = sl.grad((w**3).sum(), [w], create_graph=True)
    assert sl.grad(slope, w, sl.ones(3))[0].tolist() == [6, -12, 3]
    assert w.grad is None
    assert sl.grad(w.sum(), [leaf(1)], allow_unused=True) == (None,)


def test_no_grad_is_a_block_and_a_decorator():
    w = leaf(1, 2)
    (w * w).sum().backward()
    with sl.no_grad():
        w -= 0.25 * w.grad
        with sl.enable_grad():
            assert (w * 2).requires_grad
        assert not (w * 2).requires_grad
    assert (w.tolist(), w.requires_grad, w.is_leaf) == ([0.5, 1], True, True)
    assert not sl.no_grad()(lambda: w * 2)().requires_grad
    assert sl.is_grad_enabled()


def test_a_leaf_owns_its_memory_and_copies_as_one():
    array = np.ones(2)
    w = sl.Tensor(array, requires_grad=True)
    array[0] = 5
    twin = copy.deepcopy(w)
    (twin * 3).sum().backward()
    assert (w.tolist(), w.grad, twin.grad.tolist()) == ([1, 1], None, [3, 3])


@pytest.mark.parametrize(
    "export", [np.asarray, np.exp, np.sum, np.from_dlpack, sl.Tensor.numpy, copy.deepcopy]
)
def test_no_gradient_is_lost_on_the_way_to_numpy(export):
    with pytest.raises((sl.InputError, TypeError), match="detach"):
        export(leaf(1, 2) * 2)


def test_writes_in_place_are_differentiated_or_refused():
    w, y = leaf(2, 3), sl.zeros(3, dtype="float64")
    y[1:] = w * w
    y *= 2
    y.sum().backward()
    assert w.grad.tolist() == [8, 12]
    with pytest.raises(sl.InputError, match="requires a gradient"):
        w += 1
    z = w * 1
    view = z[:1]
    with pytest.raises(sl.InputError, match="shares its memory"):
        view += 1
    factor = sl.ones(2, dtype="float64")
    total = (w * factor).sum()
    factor[0] = 5
    with pytest.raises(sl.InputError, match="changed in place"):
        total.backward()


def test_an_exported_array_is_never_left_behind():
    y = sl.zeros(2, dtype="float64")
    array = np.asarray(y)
    with pytest.raises(sl.InputError, match="shares its memory"):
        y += leaf(1, 2)
    assert array.tolist() == [0, 0]


class Exp(sl.Function):
    @staticmethod
    def forward(ctx, x, scale):
        y = (x * scale).exp()
        ctx.save_for_backward(y)
        ctx.scale = scale
        return y

    @staticmethod
    def backward(ctx, dy):
        return dy * ctx.saved_tensors[0] * ctx.scale, None


class SineInNumpy(sl.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.slope = np.cos(x)
        return np.sin(x)

    @staticmethod
    def backward(ctx, dy):
        return np.asarray(dy) * ctx.slope


def test_functions_with_derivatives_of_their_own():
    x = leaf(0.5)
    (slope,) = sl.grad(Exp.apply(x, 3), x, create_graph=True)
    assert_allclose(sl.grad(slope, x)[0], [9 * np.exp(1.5)])
    (slope,) = sl.grad(SineInNumpy.apply(x), x, create_graph=True)
    assert_allclose(slope.detach(), [np.cos(0.5)])
    with pytest.raises(sl.InputError, match="SineInNumpy: only its first derivative"):
        sl.grad(slope, x)


def test_a_function_is_freed_with_its_result():
    class Token:
        def __rmul__(self, other):
            return other

    class Holding(sl.Function):
        @staticmethod
        def forward(ctx, x, token):
            y = x * 2
            ctx.token = token
            ctx.save_for_backward(y)
            return y

    token = Token()
    alive, y = weakref.ref(token), Holding.apply(leaf(1), token)
    del token, y
    gc.collect()
    assert alive() is None


def test_a_deep_graph():
    x = y = leaf(1)
    for _ in range(200_000):
        y = y + x
    y.backward()
    assert x.grad.item() == 200_001


class Momentum(sl.Optimizer):
    def init_state(self, param):
        return {"velocity": sl.zeros_like(param)}

    def update(self, param, grad, state, learning_rate):
        state["velocity"] = 0.9 * state["velocity"] + grad
        param -= learning_rate * state["velocity"]


def descend(make, steps=5):
    params = [leaf(1, -2), sl.ones(3, requires_grad=True), leaf(7)]
    optimizer = make(params)
    for _ in range(steps):
        optimizer.zero_grad()
        ((params[0] ** 4).sum() + params[1].exp().sum()).backward()
        optimizer.step()
    return params, optimizer


def test_an_optimizer_in_python_does_what_the_built_in_one_does():
    ours, _ = descend(
        lambda p: sl.optimizers.SGD(p, lr=0.01, momentum=0.9, weight_decay=0.1, clip_norm=9)
    )
    own, _ = descend(lambda p: Momentum(p, 0.01, weight_decay=0.1, clip_norm=9))
    assert_allclose(own[0].detach(), ours[0].detach(), rtol=1e-13)
    assert_allclose(own[1].detach(), ours[1].detach(), rtol=1e-6)
    assert ours[0].tolist() != [1, -2]
    assert own[2].item() == ours[2].item() == 7


def test_an_optimizer_in_python_trains_and_resumes_a_net(tmp_path):
    x = np.random.default_rng(0).normal(size=(8, 3))
    optimizers = Momentum(0.1), sl.optimizers.SGD(0.1, momentum=0.9)
    own, ours = (
        sl.Net([sl.layers.Dense(3)], 3, optimizer=each, loss="mse", dtype="float64")
        for each in optimizers
    )
    for net in own, ours:
        net.train_on_batch(x, x)
    own.save(tmp_path / "net.safetensors", optimizer=True)
    nets = (
        ours,
        own,
        copy.deepcopy(own),
        sl.Net.load(tmp_path / "net.safetensors", optimizer=Momentum(0.1)),
    )
    for net in nets:
        net.train_on_batch(x, x)
        assert_allclose(net.predict(x), ours.predict(x), rtol=1e-12)


def test_an_optimizers_state_moves_to_another():
    whole, _ = descend(sl.optimizers.Adam, 4)
    params, first = descend(sl.optimizers.Adam, 3)
    second = sl.optimizers.Adam(params)
    second.load_state_dict(first.state_dict())
    second.zero_grad()
    (params[0] ** 4).sum().backward()
    second.step()
    assert params[0].tolist() == whole[0].tolist()


def test_a_step_without_gradients_is_an_error():
    with pytest.raises(sl.InputError, match="has a gradient"):
        sl.optimizers.SGD([leaf(1)]).step()
    with pytest.raises(sl.InputError, match="result of an operation"):
        sl.optimizers.SGD([leaf(1) * 2])


def test_each_tensor_counts_its_own_steps():
    early, late = leaf(0), leaf(0)
    optimizer = sl.optimizers.Adam([early, late], lr=0.1)
    for used in [early] * 50 + [late]:
        optimizer.zero_grad()
        used.sum().backward()
        optimizer.step()
    assert_allclose(late.item(), -0.1)


def test_an_optimizers_entries_may_change_places():
    class Delayed(sl.Optimizer):
        def init_state(self, param):
            return {"last": sl.zeros_like(param), "before": sl.zeros_like(param)}

        def update(self, param, grad, state, learning_rate):
            state["last"], state["before"] = param, state["last"]
            return param + 1

    state = descend(Delayed, 3)[1].state_dict()
    assert (state["0/last"].tolist(), state["0/before"].tolist()) == ([3, 0], [2, -1])
