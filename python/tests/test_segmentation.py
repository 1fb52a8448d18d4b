import numpy as np
import pytest

import singa_like as sl
from singa_like.layers import Convolution, Identity


def stripes(count=24):
    """Images whose brightness shows each pixel's class."""
    masks = np.random.default_rng(0).integers(0, 3, (count, 6, 4)).repeat(2, axis=2)
    return (masks[:, None] == np.arange(3)[:, None, None]).astype(np.float32), masks


def test_fit_and_evaluate_take_masks():
    x, masks = stripes()
    masks[:, 0] = 255
    loss = sl.losses.SoftmaxCrossEntropy(ignore_label=255)
    net = sl.Net([Convolution(3, kernel_size=1)], (3, 6, 8), loss=loss)
    net.compile(sl.optimizers.Adam(0.1))
    augment = {"pad": 2, "flip": True}
    history = net.fit(
        x, masks, epochs=8, batch_size=6, validation_fraction=0.25, augment=augment, progress=False
    )
    assert history[-1].validation.samples == 6
    assert history.validation_iou[history.kept_epoch - 1] == 1
    assert net.evaluate(x, masks[..., None].astype(np.uint8)).pixels == 24 * 5 * 8
    assert (net.segment(x)[:, 1:] == masks[:, 1:]).all()
    assert (net.classify(x) == net.probabilities(x).argmax(axis=1)).all()


@pytest.mark.parametrize("grid", [(7,), (4, 5), (2, 3, 4)])
def test_iou_is_numpys_on_any_grid(grid):
    rng = np.random.default_rng(1)
    scores, masks = rng.normal(size=(9, 3, *grid)), rng.integers(0, 3, (9, *grid))
    net = sl.Net([Identity()], (3, *grid), loss="softmax_cross_entropy")
    metrics, chosen = net.evaluate(scores, masks), scores.argmax(axis=1)
    each = [
        ((chosen == c) & (masks == c)).sum() / ((chosen == c) | (masks == c)).sum()
        for c in range(3)
    ]
    assert metrics.class_iou == pytest.approx(each)
    assert metrics.iou == pytest.approx(np.mean(each))
    assert metrics.accuracy == pytest.approx((chosen == masks).mean())


def test_augmenting_a_binary_mask_keeps_the_sum_of_the_loss():
    x, masks = stripes()
    targets = (masks[:, None] == 1).astype(np.float32)

    def losses(augment):
        net = sl.Net([Convolution(1, kernel_size=1)], (3, 6, 8), loss="sigmoid_cross_entropy")
        net.compile(sl.optimizers.SGD(0.01))
        history = net.fit(x, targets, epochs=3, augment=augment, progress=False)
        return [epoch.train.loss for epoch in history]

    assert losses({"flip": True}) == pytest.approx(losses(None), rel=1e-4)


def test_an_output_that_is_not_finite_has_no_mask():
    x, _ = stripes(2)
    x[1] = 3.4e38 * (2 * x[1] - 1)
    net = sl.Net([Convolution(3, kernel_size=3)], (3, 6, 8), loss="softmax_cross_entropy")
    with pytest.raises(sl.InputError, match="row 2 has no mask"):
        net.segment(x)


def test_jpeg_masks_need_a_threshold(tmp_path):
    cv2 = pytest.importorskip("cv2")
    mask = np.zeros((16, 16), np.uint8)
    mask[3:12, 5:14] = 255
    for kind in "images", "masks":
        (tmp_path / kind).mkdir()
    cv2.imwrite(str(tmp_path / "images/a.png"), mask)
    cv2.imwrite(str(tmp_path / "masks/a.jpg"), mask)
    job = tmp_path / "job.prototxt"
    text = """data { train { path: "images" labels: "masks" } %s }
        layer { type: "convolution" convolution_conf { num_output: 2 kernel_size: 1 } }
        optimizer { learning_rate: 0.3 } epochs: 20"""
    job.write_text(text % "")
    with pytest.raises(sl.InputError, match=r"a\.jpg: a JPEG changes the values"):
        sl.train(job, progress=False)
    job.write_text(text % "masks { threshold: 128 }")
    model = sl.train(job, progress=False).model
    assert model.evaluate(tmp_path / "images", tmp_path / "masks").iou == 1
    assert (model.segment(tmp_path / "images")[0] == mask // 255).all()
