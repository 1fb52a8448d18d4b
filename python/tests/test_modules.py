import copy
import gc
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import singa_like as sl
from singa_like import layers
from singa_like.layers import BatchNorm, Dense, Dropout, ReLU, Tanh

pytestmark = pytest.mark.usefixtures("seeded")

RNG = np.random.default_rng(0)
X = RNG.normal(size=(64, 4))
Y = X[:, :3].argmax(1)


class Gated(sl.Module):
    def __init__(self, width=8, **settings):
        super().__init__(**settings)
        self.branches = [Dense(width), sl.Sequential(Dense(width), BatchNorm(), Dropout(0.1))]
        self.gain = sl.ones(width, requires_grad=True)
        self.offset = sl.randn(width)

    def setup(self, shape):
        self.add_param("shift", shape, 0.5)

    def forward(self, x):
        a, b = (branch(x + self.params["shift"]) for branch in self.branches)
        return a * b.sigmoid() * self.gain + self.offset


NAMES = ["shift", "gain", "offset", "branches.0.weight", "branches.0.bias"]
NAMES += [
    f"branches.1.{name}"
    for name in ("0.weight", "0.bias", "1.weight", "1.bias", "1.running_mean", "1.running_var")
]


def train(model, steps=60):
    optimizer, loss = sl.optimizers.Adam(model.parameters(), 0.03), sl.losses.SoftmaxCrossEntropy()
    for _ in range(steps):
        optimizer.zero_grad()
        loss(model(X), Y).mean().backward()
        optimizer.step()
    return model


def outputs(model):
    with sl.no_grad():
        return model.eval()(X).numpy()


def test_a_module_is_a_model_by_itself():
    model = train(Gated(3), steps=200)
    assert (outputs(model).argmax(1) == Y).mean() > 0.9
    assert list(model.state_dict()) == NAMES
    assert model.state_dict()["branches.0.weight"].shape == (3, 4)
    assert [name for name, _ in model.named_parameters()] == [
        n for n in NAMES if "running" not in n and n != "offset"
    ]
    fresh = Gated(3)
    fresh.load_state_dict(model.state_dict())
    for twin in fresh, copy.deepcopy(model), pickle.loads(pickle.dumps(model)):
        assert_array_equal(outputs(twin), outputs(model))
    assert_allclose(sl.Net([model], 4).predict(X), outputs(fresh), atol=1e-5)


def test_a_module_is_a_layer_of_nets_files_and_jobs(tmp_path):
    net = sl.Net(
        [Gated(name="g"), sl.Sequential(ReLU(), Dense(3))],
        4,
        optimizer=sl.optimizers.Adam(0.03),
        dtype="float64",
    )
    assert list(net.params())[: len(NAMES)] == [f"g.{name}" for name in NAMES]
    before = net.state_dict()
    net.fit(X, Y, epochs=30, batch_size=32, progress=False)
    assert net.evaluate(X, Y).accuracy > 0.9
    assert [
        name for name, value in net.state_dict().items() if np.array_equal(value, before[name])
    ] == ["g.offset"]

    net.save(tmp_path / "net.safetensors", optimizer=True)
    model, resumed = (
        sl.load(tmp_path / "net.safetensors"),
        sl.Net.load(tmp_path / "net.safetensors"),
    )
    with ThreadPoolExecutor(4) as pool:
        for scores in pool.map(model.predict, [X] * 8):
            assert_array_equal(scores, net.predict(X))
    assert resumed.train_on_batch(X, Y).loss == net.train_on_batch(X, Y).loss

    np.save(tmp_path / "x.npy", X)
    np.save(tmp_path / "y.npy", Y)
    data = {"train": {"path": tmp_path / "x.npy", "labels": tmp_path / "y.npy"}}
    job = {
        "data": data,
        "layer": [{"type": "gated", "custom_conf": [{"key": "width", "value": "3"}]}],
    }
    result = sl.train(
        job, epochs=80, optimizer={"type": "adam", "learning_rate": 0.03}, progress=False
    )
    assert result.train.accuracy > 0.8


class Pair(sl.Module):
    def __init__(self, **settings):
        super().__init__(**settings)
        self.shared = self.again = Dense(2)

    def forward(self, a, b):
        return self.shared(a) * self.again(b), (a - b).sum(1, keepdim=True)


def test_several_inputs_and_outputs():
    pair = Pair()
    product, difference = pair(X, b=2 * X)
    assert (product.shape, product.requires_grad, len(pair.parameters())) == ((64, 2), True, 2)
    members = [
        pair.__class__(name="pair", input=["a", "b"]),
        layers.Concat(input=["pair", "pair:1"]),
    ]
    net = sl.Net(members, inputs={"a": 4, "b": 4}, loss="mse")
    assert_allclose(net.predict((X, 2 * X))[:, 2:], difference, atol=1e-5)
    assert net.train_on_batch((X, X), X[:, :3]).loss > net.train_on_batch((X, X), X[:, :3]).loss


def test_dropout_follows_the_mode_and_the_seed():
    def masks():
        sl.manual_seed(1)
        model = sl.Sequential(Dropout(0.5))
        return model, [model(sl.ones(2, 50)).tolist() for _ in range(2)]

    model, (first, second) = masks()
    assert first != second
    assert masks()[1] == [first, second]
    assert model.eval()(sl.ones(2, 50)).min().item() == 1


def test_fine_tuning_freezes_a_part_and_replaces_another():
    model = train(sl.Sequential(sl.Sequential(Dense(8), ReLU()), Dense(3)), 1)
    for param in model[0].parameters():
        param.requires_grad = False
    setattr(model, "1", Dense(5))
    before = model[0].state_dict()
    train(model, 3)
    assert model.state_dict()["1.weight"].shape == (5, 8)
    assert_array_equal(model.state_dict()["0.0.weight"], before["0.weight"])
    with pytest.raises(sl.InputError, match="lr_mult"):
        sl.Net([model], 4)
    for param in model[0].parameters():
        param.requires_grad = True
    assert not np.array_equal(train(model, 1).state_dict()["0.0.weight"], before["0.weight"])


def test_parameters_follow_a_conversion():
    model = Gated(3)
    model(X)
    params = list(model.parameters())
    model.astype("float64")(X).sum().backward()
    assert all(each.grad.dtype == "float64" for each in params)


def test_mistakes_are_named():
    class Forgetful(sl.Module):
        def forward(self, x):
            return Dense(2)(ReLU()(x))

    class Pooled(sl.Module):
        def forward(self, x):
            return x.sum(0)

    for call, message in [
        (lambda: Forgetful()(X), "nothing would train"),
        (lambda: sl.Net([Pooled()], 4), "a row for each sample"),
        (lambda: list(Gated().parameters()), "first call"),
        (lambda: train(Gated(3), 1).load_state_dict({}), "lacks"),
        (lambda: sl.Net([Dense(2)], (-1, 4)), "fixed shape"),
        (lambda: sl.Net([Dense(2)], 4, input_types="int64"), "holds int64"),
        (
            lambda: sl.Net([Dense(2)], 4).predict(sl.ones(1, 4, requires_grad=True)),
            "requires a gradient",
        ),
        (lambda: sl.losses.MSE()(X, sl.Tensor(X, requires_grad=True)), "target requires"),
    ]:
        with pytest.raises(sl.InputError, match=message):
            call()


def test_a_module_and_its_net_are_freed():
    model = train(Gated(3), 1)
    net = sl.Net([model], 4)
    net.forward(X, train=True)
    alive = weakref.ref(model), weakref.ref(model.branches[0])
    del model, net
    gc.collect()
    assert [each() for each in alive] == [None, None]


def test_a_loss_needs_only_its_forward():
    class Halved(sl.Loss):
        def forward(self, prediction, target):
            return (prediction - target).square().sum(1) / 2

    own, ours = (sl.Net([Dense(4)], 4, loss=loss, dtype="float64") for loss in (Halved(), "mse"))
    for _ in range(3):
        assert_allclose(own.train_on_batch(X, X).loss, ours.train_on_batch(X, X).loss, rtol=1e-12)
    x = sl.Tensor(X, requires_grad=True)
    assert_allclose(sl.grad(Halved()(x, 0 * X).sum(), x)[0], X)


class Coder(sl.Module):
    def __init__(self):
        super().__init__()
        self.encoder, self.drop = Dense(2, bias_term=False), Dropout(0.5)
        self.gain = sl.ones(4, requires_grad=True)
        self.constants = {"order": sl.randperm(4), "shift": [sl.randn(4)]}

    def decode(self, code):
        return code @ self.encoder.params["weight"].T * self.gain

    def forward(self, x):
        self.last_input = x
        shifted = x[:, self.constants["order"]] + self.constants["shift"][0]
        return self.decode(self.drop(self.encoder(shifted)))


def test_children_are_recorded_in_any_method_and_through_their_params():
    model = Coder().astype("float64")
    model.decode(model.encoder(X)).sum().backward()
    weight = dict(model.named_parameters())["encoder.weight"]
    w = sl.Tensor(weight, requires_grad=True)
    assert_allclose(weight.grad, sl.grad((X @ w @ w.T).sum(), w)[0])
    assert model.drop(sl.ones(2, 50)).min().item() == 0
    assert model.eval().drop(sl.ones(2, 50)).min().item() == 1


def test_a_stashed_input_is_no_parameter():
    model = Coder()
    model(sl.Tensor(X, requires_grad=True))
    assert [name for name, _ in model.named_parameters()] == ["gain", "encoder.weight"]


def test_all_tensors_are_saved_or_the_net_warns(tmp_path):
    net = sl.Net([Coder()], 4)
    net.save(tmp_path / "net.safetensors")
    assert_array_equal(sl.load(tmp_path / "net.safetensors").predict(X), net.predict(X))
    altered = sl.Sequential(ReLU())
    setattr(altered, "0", Tanh())
    with pytest.warns(UserWarning, match="replaced child"):
        net = sl.Net([altered], 4)
    with pytest.raises(sl.InputError, match="cannot be made again"):
        copy.deepcopy(net)


def test_a_state_that_is_loaded_early_holds_on_every_path():
    model = train(Gated(3), 2)
    state = model.state_dict()
    for use in (
        lambda m: m.setup(4),
        lambda m: m.forward(X, train=False),
        lambda m: sl.Net([m], 4),
        lambda m: None,
    ):
        fresh = Gated(3)
        fresh.load_state_dict({name: 0 * value for name, value in state.items()})
        fresh.load_state_dict(state)
        use(fresh)
        assert all(np.array_equal(value, state[name]) for name, value in fresh.state_dict().items())


def test_a_run_resumes_from_two_states():
    def step(model, optimizer):
        optimizer.zero_grad()
        model(X).square().mean().backward()
        optimizer.step()

    models = [sl.Sequential(Dense(3), BatchNorm(), Dense(1)) for _ in range(2)]
    runs = [(model, sl.optimizers.Adam(model.parameters(), betas=(0.5, 0.9))) for model in models]
    step(*runs[0])
    for first, second in zip(*runs, strict=True):
        second.load_state_dict(first.state_dict())
    for run in runs:
        step(*run)
    assert_array_equal(*map(outputs, models))


def test_freezing_survives_a_copy_and_can_be_undone():
    model = Coder()
    model.gain.requires_grad = False
    model(X)
    for param in model.parameters():
        param.requires_grad = False
    twin = copy.deepcopy(model)
    assert [param.requires_grad for param in twin.parameters()] == [False, False]
    twin.load_state_dict(model.state_dict())
    for each in model, twin:
        for param in each.parameters():
            param.requires_grad = True
        each(X).sum().backward()
        assert [param.grad is None for param in each.parameters()] == [False, False]


def test_a_mode_that_is_stated_wins():
    class Noisy(sl.Module):
        def __init__(self):
            super().__init__()
            self.drop = Dropout(0.5)

        def forward(self, x):
            return self.drop(x), self.drop.forward(x, train=False)

    model, x = Noisy(), sl.ones(2, 50)
    assert [y.min().item() for y in model(x)] == [0, 1]
    model.eval().drop.train()
    assert [y.min().item() for y in model(x)] == [0, 1]


def test_noise_in_a_net_follows_its_seed():
    class Jitter(sl.Module):
        def forward(self, x):
            return x + sl.randn_like(x)

    losses = [
        sl.Net([Jitter(), Dense(3)], 4, seed=seed).train_on_batch(X, Y).loss for seed in (1, 1, 2)
    ]
    assert losses[0] == losses[1] != losses[2]


def test_threads_take_turns_with_a_module_that_trains():
    model = sl.Sequential(Dense(64), BatchNorm(), Tanh(), Dense(2))
    expected = sl.grad(model(X).square().sum(), model.parameters())[0]
    with ThreadPoolExecutor(3) as pool:
        for found in pool.map(
            lambda _: sl.grad(model(X).square().sum(), model.parameters())[0], range(300)
        ):
            assert_array_equal(found, expected)


def test_a_tensor_that_could_not_learn_is_an_error():
    class Scaled(sl.Module):
        def __init__(self):
            super().__init__()
            self.w = sl.randn(4, requires_grad=True) * 0.1

    class Penalised(sl.Loss):
        def forward(self, prediction, target):
            return prediction.sum(1) + outside.sum()

    outside = sl.ones(2, requires_grad=True)
    with pytest.raises(sl.InputError, match="result of an operation"):
        Scaled()(X)
    with pytest.raises(sl.InputError, match="would not train it"):
        sl.Net([Dense(4)], 4, loss=Penalised()).train_on_batch(X, X)
    assert Penalised()(X, X).requires_grad
