"""One net in several threads, and in a forked child."""

import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from nets import X, Y, fit, small
from numpy.testing import assert_array_equal

import singa_like as sl
from singa_like import _net_lock


def test_threads_take_turns():
    net = small()
    calls = [
        lambda: fit(net),
        lambda: net.train_on_batch(X, Y),
        lambda: net.predict(X),
        net.summary,
    ]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda call: call(), calls * 5))
    assert net.steps == 5 * 13


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_does_not_wait_for_a_thread_that_it_lacks():
    net, inside, done = small(), threading.Event(), threading.Event()

    def wait(epoch):
        inside.set()
        done.wait()

    def child():
        with pytest.raises(sl.Error, match="forked"):
            net.predict(X)

    trainer = threading.Thread(target=fit, args=[net], kwargs={"on_epoch": wait})
    trainer.start()
    assert inside.wait(60)
    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(60)
    done.set()
    trainer.join()
    assert process.exitcode == 0


def test_a_callback_may_wait_for_a_thread_that_reads(tmp_path):
    net, steps = small(), []

    def read():
        net.save(tmp_path / "net")
        assert_array_equal(net.predict(X), sl.load(tmp_path / "net").predict(X))
        assert net.evaluate(X, Y).samples == 96
        assert_array_equal(net.params()["out.bias"], net.layers[-1].params["bias"])
        return net.steps

    with ThreadPoolExecutor(3) as pool:
        changes = []

        def wait(epoch):
            changes.append(pool.submit(net.train_on_batch, X, Y))  # It waits for the whole fit.
            steps.append(pool.submit(read).result(60))

        fit(net, on_epoch=wait)
    assert [change.result().samples for change in changes] == [96, 96]
    assert (steps, net.steps) == ([6, 12], 14)


def test_a_callback_that_waits_for_a_change_gets_an_error(monkeypatch):
    monkeypatch.setattr(_net_lock, "PATIENCE_SECONDS", 0.05)
    net = small()
    with ThreadPoolExecutor(1) as pool, pytest.raises(sl.InputError, match="after fit"):
        fit(net, on_epoch=lambda epoch: pool.submit(net.freeze, "out").result(60))
