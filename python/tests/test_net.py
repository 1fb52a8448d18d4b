import copy
import gc
import pickle
import weakref

import numpy as np
import pytest
from nets import X, Y, fit, small
from numpy.testing import assert_allclose, assert_array_equal

import singa_like as sl
from singa_like import constraints
from singa_like.layers import Concat, Convolution, Dense, DiffDense, ReLU


def weights(net):
    return np.concatenate([value.ravel() for value in net.params().values()])


def test_learns_and_reports():
    net = small()
    history = fit(net, epochs=20)
    assert [epoch.epoch for epoch in history] == list(range(1, 21))
    assert history.loss[-1] < history.loss[0] / 2
    assert net.steps == 120
    assert net.evaluate(X, Y).accuracy == np.mean(net.classify(X) == Y) > 0.9
    scores = np.exp(net.predict(X))
    assert_allclose(net.probabilities(X), scores / scores.sum(1, keepdims=True), atol=1e-6)
    assert net.predict(X, layer="hidden").shape == (96, 16)


@pytest.mark.parametrize(
    "arrange",
    [
        np.asfortranarray,
        lambda x: x.astype(np.float64),
        lambda x: x[::-1].copy()[::-1],
        lambda x: np.repeat(x, 2, axis=1)[:, ::2],
        lambda x: np.broadcast_to(x, x.shape),
        np.ndarray.tolist,
        sl.Tensor,
    ],
)
def test_layout_changes_nothing(arrange):
    nets = small(), small()
    fit(nets[0])
    fit(nets[1], arrange(X))
    assert_array_equal(nets[1].predict(arrange(X)), nets[0].predict(X))


def test_keeps_the_best_epoch_and_stops_early():
    net, wrong = small(), (Y + 1) % 3
    history = fit(net, epochs=50, validation=(X, wrong), early_stopping=2, monitor="loss")
    assert len(history) == history.kept_epoch + 2 < 50
    assert net.evaluate(X, wrong).loss == pytest.approx(min(history.validation_loss))


def test_a_second_fit_has_a_new_order_and_the_same_split():
    net = sl.Net([Dense(8), Dense(3)], 4, optimizer={"type": "sgd", "learning_rate": 0})
    first, second = (fit(net, epochs=1, validation_fraction=0.25)[0] for _ in range(2))
    assert first.validation == second.validation

    seen = []

    class Watch(sl.Loss):
        def forward(self, prediction, target, train):
            seen.extend(np.asarray(target).ravel() if train else [])
            self.save(prediction)
            return prediction.sum(1)

        def backward(self):
            return self.restore() * 0

    net = sl.Net([Dense(1)], 4, loss=Watch())
    for _ in range(2):
        fit(net, y=np.arange(96.0), epochs=1)
    assert seen[:96] != seen[96:]
    assert sorted(seen[:96]) == sorted(seen[96:]) == list(range(96))


def test_normalisation_stays_with_the_net(tmp_path):
    raw = X.astype(np.float64) * 50 + 1000
    standard = (raw - raw.mean(0)) / raw.std(0)
    net, plain = small(dtype="float64"), small(dtype="float64")
    fit(net, raw, normalize="standard")
    fit(plain, standard)
    for rows, settings in [(slice(32), {}), (slice(32, 64), {"normalize": "standard"})]:
        fit(net, raw[rows], Y[rows], **settings)
        fit(plain, standard[rows], Y[rows])
    net.train_on_batch(raw, Y)
    plain.train_on_batch(standard, Y)
    net.save(tmp_path / "net")
    for predict in net.predict, net.forward, sl.load(tmp_path / "net").predict:
        assert_allclose(predict(raw), plain.predict(standard), atol=1e-5)


def test_a_callback_reads_the_net_and_its_exception_arrives():
    net, seen = small(), []

    def stop(epoch):
        seen.append(net.predict(X + 9))
        net.learning_rate = 0.5
        with pytest.raises(sl.Error):
            net.train_on_batch(X, Y)
        raise ZeroDivisionError(epoch.epoch)

    with pytest.raises(ZeroDivisionError, match="1"):
        fit(net, X + 9, on_epoch=stop, normalize="standard", class_names=["a", "b", "c"])
    assert (net.steps, net.learning_rate, net.class_names) == (6, 0.5, ["a", "b", "c"])
    assert_array_equal(net.predict(X + 9), seen[0])


def test_class_names_serve_as_targets():
    names = ["a", "b", "c"]
    net, named = small(), np.array(names)[Y]
    fit(net, y=named, class_names=names)
    fit(net, y=named)
    for targets in named, named.astype(object), Y.astype(object):
        assert net.evaluate(X, targets) == net.evaluate(X, Y)
    assert np.mean(net.classify(X) == named) == net.evaluate(X, Y).accuracy


def test_warns_of_a_softmax_before_the_loss():
    with pytest.warns(UserWarning, match="softmax again") as caught:
        sl.Net([Dense(3), sl.layers.Softmax()], 4).fit(X, Y, epochs=2, progress=False)
    assert caught[0].filename == __file__


def test_text_targets_name_the_classes():
    names = np.array(["ant", "bee", "cat"])
    named, numbered = small(), small()
    assert fit(named, y=names[Y].astype(object)).loss == fit(numbered).loss
    fit(named, X[Y == 2], names[Y[Y == 2]])
    assert named.class_names == names.tolist()


@pytest.mark.parametrize("holder", [list, lambda values: np.array(values, dtype=object)])
def test_a_missing_target_is_no_class(holder):
    targets = ["ant", "bee"] * 48
    targets[5] = float("nan")
    with pytest.raises(sl.InputError, match=r"\[5\] is nan"):
        fit(small(), y=holder(targets))


def test_takes_the_objects_of_a_mixed_frame():
    mixed = np.array([[1.5, True, 2, False]], object)
    net = small()
    assert_array_equal(net.predict(mixed), net.predict([[1.5, 1, 2, 0]]))


def test_schedule_and_augmentation_take_effect():
    assert fit(small(), schedule={"type": "step", "step_epochs": 1})[1].learning_rate == (
        pytest.approx(0.003)
    )
    images = np.random.default_rng(1).integers(0, 256, (96, 6, 6), dtype=np.uint8)
    nets = [sl.Net([Convolution(2, kernel_size=3), Dense(3)], (1, 6, 6)) for _ in range(2)]
    fit(nets[0], images)
    fit(nets[1], images, augment={"pad": 1, "flip": True})
    assert not np.array_equal(*map(weights, nets))


def test_three_parts_make_a_step():
    whole, parts = small(), small()
    whole.train_on_batch(X, Y)
    loss, x = sl.losses.SoftmaxCrossEntropy(), X.copy()
    loss.forward(parts.forward(x, train=True), Y, train=True)
    x[:] = 0
    dy = loss.backward() / len(X)
    (dx,) = parts.backward(dy, input_gradients=True)
    gradients = parts.gradients()
    parts.update()
    assert dx.shape == X.shape
    assert_allclose(gradients["out.bias"], np.asarray(dy).sum(0), atol=1e-6)
    assert_allclose(parts.params()["hidden.weight"], whole.params()["hidden.weight"], atol=1e-5)
    assert parts.gradients() == {}


def test_params_are_read_only_views_that_outlive_the_net():
    net = small()
    weight, scores = net.params()["out.weight"], net.predict(X)
    before, scores_before = weight.copy(), scores.copy()
    with pytest.raises(ValueError, match="read-only"):
        weight[0] = 0
    fit(net)
    after = net.params()["out.weight"].copy()
    assert_array_equal(net.layers[-1].param_values()[0], after)
    del net
    gc.collect()
    assert_array_equal(weight, after)
    assert_array_equal(scores, scores_before)
    assert not np.array_equal(before, after)


def test_fine_tuning(tmp_path):
    source = small(seed=3)
    source.save(tmp_path / "source")
    net = sl.Net([Dense(16, name="hidden"), Dense(5, name="out")], 4)
    report = net.init_from(tmp_path / "source")
    assert report.loaded == ["hidden.weight", "hidden.bias"]
    assert "out.weight" in report.skipped
    net.freeze("hid*")
    fit(net)
    assert_array_equal(net.params()["hidden.weight"], source.params()["hidden.weight"])


def test_projections():
    net = small()
    net.set_projection("out.weight", np.abs)
    twin = pickle.loads(pickle.dumps(net))
    fit(twin)
    assert twin.params()["out.weight"].min() >= 0
    for project, error in [
        (lambda w: 1 / 0, ZeroDivisionError),
        (lambda w: None, sl.InputError),
        (lambda w: w[0], sl.InputError),
        (lambda w: net.predict(X), sl.Error),
    ]:
        net.set_projection("out.weight", project)
        with pytest.raises(error):
            net.train_on_batch(X, Y)
    net.set_projection("out.weight", None)
    net.train_on_batch(X, Y)
    assert net.params()["out.weight"].min() < 0


def test_constraints():
    layers = [
        Dense(8, name="a", **constraints.lipschitz(0.5, p=np.inf)),
        Dense(8, name="b", **constraints.params(constraints.max_norm(0.1) | constraints.l1(0.1))),
        Dense(
            8, name="c", **constraints.params(constraints.non_negative(), constraints.clip(1, 2))
        ),
        Dense(8, name="d", **constraints.max_gain(0.01)),
        Dense(3, **constraints.params(constraints.spectral(0.1), constraints.l2(0.1))),
    ]
    net = sl.Net(layers, 4, optimizer=sl.optimizers.SGD(0.01, **constraints.gradient_norm(1)))
    fit(net)
    params, bound = net.params(), net.lipschitz()
    assert bound.p == np.inf
    assert bound.layers["a"] == pytest.approx(np.abs(params["a.weight"]).sum(0).max())
    assert bound.layers["a"] < 0.5001
    assert np.linalg.norm(params["b.weight"], axis=0).max() < 0.1001
    assert params["c.weight"].min() >= 0
    assert params["c.bias"].min() >= 1
    assert np.abs(params["d.weight"]).max() < 0.1


def test_copies_train_on_as_the_net_does(tmp_path):
    net = small(seed=5)
    fit(net)
    net.save(tmp_path / "whole", optimizer=True)
    net.save(tmp_path / "weights")
    twins = [sl.Net.load(tmp_path / "whole"), pickle.loads(pickle.dumps(net)), copy.deepcopy(net)]
    afresh, snapshot, before = sl.Net.load(tmp_path / "weights"), net.snapshot(), net.predict(X)
    for each in net, afresh, *twins:
        fit(each)
    for twin in twins:
        assert_array_equal(weights(twin), weights(net))
    assert afresh.steps == 12
    assert_array_equal(snapshot.predict(X), before)


class Twice(sl.Layer):
    def forward(self, x):
        return 2 * x

    def backward(self, dy):
        return 2 * dy, []


class Squares(sl.Loss):
    def forward(self, prediction, target):
        self.save(prediction - target)
        return ((prediction - target) ** 2).sum(1) / 2

    def backward(self):
        return self.restore()


def test_keeps_and_pickles_what_is_written_in_python(tmp_path):
    net = sl.Net([Dense(4), Twice()], 4, loss=Squares())
    gc.collect()
    twin = pickle.loads(pickle.dumps(net))
    assert fit(twin, y=X).loss == fit(net, y=X).loss
    assert_array_equal(pickle.loads(pickle.dumps(net.snapshot())).predict(X), net.predict(X))
    net.save(tmp_path / "net")
    with pytest.raises(sl.InputError, match="loss="):
        fit(sl.Net.load(tmp_path / "net"), y=X)
    assert sl.Net.load(tmp_path / "net", loss=Squares()).evaluate(X, X) == net.evaluate(X, X)


def test_nets_share_no_state():
    adam, layer = sl.optimizers.Adam(0.01), Dense(3)
    first, second = sl.Net([layer], 4, optimizer=adam), sl.Net([Dense(3)], 4, optimizer=adam)
    assert fit(first).loss == fit(second).loss
    with pytest.raises(sl.InputError, match="net"):
        sl.Net([layer], 7)
    with pytest.raises(sl.InputError, match="net"):
        layer.setup((7,))
    assert_array_equal(first.predict(X), second.predict(X))


def test_layers_are_free_after_a_net_was_refused():
    layer = Dense(3)
    with pytest.raises(sl.InputError, match="missing"):
        sl.Net([layer, ReLU(input="missing")], 4)
    assert sl.Net([layer], 5).output_shape == (3,)


def test_several_inputs():
    net = sl.Net([Concat(input=["a", "b"]), Dense(3)], inputs={"a": 1, "b": (3,)})
    parts = {"b": X[:, 1:], "a": X[:, :1]}
    net.train_on_batch(parts, Y)
    fit(net, parts, normalize="standard", validation=(parts, Y))
    net.train_on_batch(parts, Y)
    for x in parts, (parts["a"], parts["b"]):
        assert_allclose(net.predict(x), net.predict(X), atol=1e-6)
    with pytest.raises(sl.InputError, match="shapes"):
        fit(net, (parts["b"], parts["a"]))


def test_sparse_rows_equal_dense_ones():
    rows = sl.SparseRows([list(enumerate(row)) for row in X])
    sparse, dense = (sl.Net([DiffDense(3)], 4) for _ in range(2))
    for net, x in (sparse, rows), (dense, X):
        fit(net, x, validation_fraction=0.25)
        net.train_on_batch(x[:8], Y[:8])
    assert_allclose(sparse.predict(rows), dense.predict(X), atol=1e-5)
    assert_array_equal(sparse.predict(pickle.loads(pickle.dumps(rows))), sparse.predict(rows))


def test_describes_itself():
    net = sl.Net([Dense(3, name="<b>")], 4, device="cpu")
    assert repr(net) == "<Net (4,) -> (3,): 1 layers, 15 parameters, on cpu>"
    assert net.summary().layers[0].output_shape == (3,)
    assert "<b>" in str(net.summary())
    assert "<td>&lt;b&gt;</td>" in net._repr_html_()
    history = fit(net, validation_fraction=0.25, keep="last")
    assert "kept epoch 2 of 2; validation loss" in repr(history)
    assert history._repr_html_().count("<tr>") == 3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sl.Net([Dense(3)]).predict(X), "input_shape"),
        (lambda: sl.Net([Dense], 4), "expected layers"),
        (lambda: fit(small(), y=Y[:5]), "96"),
        (lambda: fit(small(), y=Y + 1), "3"),
        (lambda: fit(small(), X[:, :3]), "shape"),
        (lambda: fit(small(), X * np.nan), "NaN"),
        (lambda: fit(small(), y=["cat"] * 96, class_names=["a", "b", "c"]), "class_names"),
        (lambda: fit(small(), y=None), "expected targets"),
        (lambda: fit(small(), [[1, 2, 3, 4], [1, 2]], [0, 1]), "one shape"),
        (lambda: sl.Net(Dense(3), 4), "expected layers"),
        (lambda: sl.Net([Dense(3)], (None, 4)), "without the batch's axis"),
        (lambda: sl.Net([Dense(3)], inputs=(4,)), "a dict of shapes"),
        (lambda: Dense(4, 3), "without a keyword it takes num_output"),
        (lambda: Dense(3, weight_filler="stdd: 1"), 'unknown field "stdd"'),
        (lambda: small(dtype=None), "not None"),
        (lambda: small(device=0), '"cuda:0"'),
        (lambda: small().freeze(), "names of layers"),
        (lambda: fit(small(), epochs=0), "epochs"),
        (lambda: fit(small(), validation=0.1), "validation_fraction"),
        (lambda: fit(small(), early_stopping=2), "validation"),
        (lambda: fit(small(), normalize=True), "normalize"),
        (lambda: fit(small(), augment={"flop": True}), "flip"),
        (lambda: fit(small(), on_epoch=[1]), "on_epoch"),
        (lambda: small().evaluate(X), "targets"),
        (lambda: small().update(), "Backward"),
        (lambda: small().freeze("nothing"), "nothing"),
    ],
)
def test_names_a_mistake(call, message):
    with pytest.raises(sl.InputError, match=message):
        call()


def test_only_a_classifier_gives_classes():
    for net in sl.Net([Dense(1)], 4, loss="mse"), sl.Net([Dense(4)], 4, loss=Squares()):
        with pytest.raises(sl.InputError, match="not known to be classes"):
            net.classify(X)
    with pytest.raises(sl.InputError, match="row 3"):
        small().classify(np.where(np.arange(96)[:, None] == 2, np.nan, X))


@pytest.mark.parametrize("names", [None, ["a", "b", "c"]])
def test_a_multi_label_net_gives_all_its_labels(names):
    net = small(loss="sigmoid_cross_entropy")
    fit(net, y=(X[:, :3] > 0).astype(float), epochs=20, class_names=names)
    a, b, c = names or range(3)
    rows = [[2, 2, -2, 0], [-2, -2, -2, 0], [-2, -2, 2, 0]]
    for each in net, pickle.loads(pickle.dumps(net.snapshot())):
        assert each.classify(rows).tolist() == [[a, b], [], [c]]
        assert each.classify(rows[:1]).shape == (1,)


def test_copies_keep_the_options_of_the_device(tmp_path):
    options = {"threads": 1, "precision": "bfloat16", "winograd": False}
    device = sl.Device(**options)
    net = small(device=device)
    net.save(tmp_path / "net")
    np.save(tmp_path / "x.npy", X)
    np.save(tmp_path / "y.npy", Y)
    data = {"train": {"path": tmp_path / "x.npy", "labels": tmp_path / "y.npy"}}
    job = {"data": data, "layer": [Dense(3)], "epochs": 1, "device": "cpu"}
    for each in [
        net,
        net.snapshot(),
        small(device=net.device),
        sl.Net.load(tmp_path / "net", device=device),
        sl.load(tmp_path / "net", device=device),
        sl.train(job, **options, progress=False).model,
    ]:
        for twin in copy.copy(each), copy.deepcopy(pickle.loads(pickle.dumps(each))):
            assert twin._net.device().description() == device.description
            assert twin._device_options == options


class Owner:
    def project(self, weight):
        return weight


@pytest.mark.parametrize("link", ["projection", "layer", "loss", "callback"])
@pytest.mark.parametrize("form", [lambda net: net, copy.deepcopy], ids=["built", "loaded"])
def test_a_net_in_a_cycle_is_freed(link, form):
    owner = Owner()
    net = owner.net = form(sl.Net([Dense(4, name="a"), Twice()], 4, loss=Squares()))
    if link == "projection":
        net.set_projection("a.weight", owner.project)
    elif link == "layer":
        net.layers[1].owner = owner
    elif link == "loss":
        loss = Squares()
        loss.owner = owner
        net.compile(loss=loss)
        del loss
    gc.collect()
    fit(net, y=X, on_epoch=owner.project if link == "callback" else None)
    owner.model = net.snapshot()
    alive = weakref.ref(net), weakref.ref(owner.model)
    del net, owner
    gc.collect()
    assert [each() for each in alive] == [None, None]


def test_a_snapshot_keeps_what_is_written_in_python():
    net = sl.Net([Dense(4), Twice()], 4, loss=Squares())
    model, expected = net.snapshot(), net.evaluate(X, X)
    del net
    gc.collect()
    assert model.evaluate(X, X) == expected


def test_an_infinite_output_has_no_labels():
    net = sl.Net([Dense(2)], 1, loss="sigmoid_cross_entropy")
    with pytest.raises(sl.InputError, match="row 2"):
        net.classify([[1], [np.inf]])
