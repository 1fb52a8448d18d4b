import inspect
import pickle
import re
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose

import singa_like as sl
from singa_like import _loss, _optimizer, _schema, losses, optimizers

X = np.random.default_rng(0).normal(size=(16, 3))
Y = X @ [[1.0], [-2.0], [0.5]]
USUAL = {"regularizer": {"coefficient": 1}, "constraint": {"threshold": 1}}


class HalfSquare(losses.Loss):
    def forward(self, prediction, target):
        self.save(prediction - target)
        return np.sum((prediction - target) ** 2, axis=1) / 2

    def backward(self):
        return self.restore()


@pytest.mark.parametrize(
    ("module", "base"), [(_loss, losses.Loss), (_optimizer, optimizers.Optimizer)]
)
def test_there_is_a_class_for_each_type(module, base):
    with pytest.raises(sl.InputError) as caught:
        module.resolve("?")
    assert set(re.findall(r"\w+", str(caught.value).rpartition(":")[2])) == set(base._types)
    for name, cls in base._types.items():
        assert type(pickle.loads(pickle.dumps(module.resolve(name)))) is cls


def test_an_optimizer_has_just_the_keywords_that_the_library_takes():
    for name, cls in optimizers.Optimizer._types.items():
        for field, about in _schema.fields("OptimizerConf").items():
            if field in inspect.signature(cls).parameters:
                value = 0.5 if about["type"] == "float" else USUAL[field]
                assert field in repr(cls(**{field: value}))
            elif field != "type":
                with pytest.raises(sl.InputError, match=field):
                    _optimizer.resolve({"type": name, field: 0.5})
    with pytest.raises(TypeError, match="did you mean 'momentum'"):
        optimizers.SGD(momentun=0.9)


def test_cross_entropy_with_weights_and_an_ignored_label():
    loss = losses.SoftmaxCrossEntropy(ignore_label=-1, class_weight=[1, 3])
    assert_allclose(loss.forward(np.zeros((3, 2)), [0, 1, -1], train=True), np.log([2, 8, 1]))
    assert_allclose(loss.backward(), [[-0.5, 0.5], [1.5, -1.5], [0, 0]])


@pytest.mark.parametrize("loss", [losses.MSE(), HalfSquare()])
def test_a_loss_alone(loss):
    assert_allclose(loss.forward(X, 3 * X, train=True), 2 * (X**2).sum(1))
    assert_allclose(loss.backward(), -2 * X)
    with pytest.raises(sl.InputError, match="earlier"):
        loss.backward()


def test_a_python_loss_trains_as_the_built_in_one_does_and_is_freed():
    own = HalfSquare()
    alive, outputs = weakref.ref(own), []
    for loss in (own, "mse"):
        net = sl.Net([sl.layers.Dense(1)], input_shape=(3,), loss=loss, dtype="float64")
        net.fit(X, Y, epochs=3, batch_size=4, progress=False)
        outputs.append(net.predict(X))
    assert_allclose(*outputs, rtol=1e-9)
    del own
    assert alive() is None


def test_a_loss_must_give_one_value_for_each_sample():
    mean = type("Mean", (losses.Loss,), {"forward": lambda self, y, t: (y - t).mean()})
    with pytest.raises(sl.InputError, match="each sample"):
        mean()(X, X)


def test_a_loop_by_hand_fits_a_layer():
    dense = sl.layers.Dense(1, param=[{}, {"lr_mult": 0}])
    loss, optimizer = losses.MSE(), optimizers.SGD(0.2, momentum=0.5)
    for _ in range(100):
        loss.forward(dense.forward(X, train=True), Y, train=True)
        optimizer.apply(dense, dense.backward(loss.backward() / len(X))[1])
    assert_allclose(dense.params["weight"], [[1], [-2], [0.5]], atol=1e-5)
    assert dense.params["bias"].item() == 0
    with pytest.raises(sl.InputError, match="read-only"):
        optimizer.apply(dense.params["bias"], [1.0])
    with pytest.raises(TypeError, match="moments"):
        pickle.dumps(optimizer)


def test_each_array_has_its_own_momentum_whatever_its_layout():
    optimizer, gradient = optimizers.SGD(0.5, momentum=0.5), np.array([1.0, 2.0])
    targets = [np.zeros(2), np.zeros(4)[::-2], sl.Tensor.zeros(2)]
    for target in targets * 2:
        optimizer.apply(target, gradient)
    assert [target.tolist() for target in targets] == [[-1.25, -2.5]] * 3
    assert gradient.tolist() == [1, 2]
