"""The package among other libraries, across forks, and at exit. Each case is a process."""

import importlib.util
import subprocess
import sys

import pytest

# Large enough for the library to use its threads. It ends with an exception from C++,
# since a second unwinder in the process would break that.
TRAIN = """
import numpy as np
import singa_like as sl

x = np.random.default_rng(0).normal(size=(64, 8, 16, 16)).astype(np.float32)
y = np.arange(64) % 2
x[y == 1] += 1
layers = [sl.layers.Convolution(16, kernel_size=3, stride=2), sl.layers.ReLU(), sl.layers.Flatten()]
net = sl.Net([*layers, sl.layers.Dense(2)], input_shape=x.shape[1:], device="cpu")
net.fit(x, y, epochs=10, batch_size=16, progress=False)
net.save("model.safetensors")
model = sl.load("model.safetensors", device="cpu", threads=2)
expected = model.predict(x)
assert (expected.argmax(1) == y).all()
try:
    sl.load("absent.safetensors")
    raise AssertionError("it loaded")
except sl.InputError:
    pass
"""

ONNX_GRAPH = """
import onnx.checker, onnx.parser
graph = onnx.parser.parse_model('''<ir_version: 8, opset_import: ["": 17]>
    square (float[256, 256] a) => (float[256, 256] b) { b = MatMul(a, a) }''')
onnx.checker.check_model(graph)
"""

# Work that brings out each library's own protobuf, threads and kernels.
PEERS = {
    "torch": """
import torch
weight = torch.ones(8, 8, 3, 3, requires_grad=True)
torch.nn.functional.conv2d(torch.ones(16, 8, 32, 32), weight).sum().backward()
assert (weight.grad == 16 * 30 * 30).all()
""",
    "onnx": ONNX_GRAPH,
    "onnxruntime": f"""
import numpy, onnxruntime
{ONNX_GRAPH}
session = onnxruntime.InferenceSession(graph.SerializeToString())
assert (session.run(None, {{"a": numpy.ones((256, 256), "f")}})[0] == 256).all()
""",
    "cv2": """
import cv2, numpy
image = cv2.blur(numpy.full((512, 512, 3), 128, numpy.uint8), (5, 5))
for kind in ".png", ".jpg":
    assert (cv2.imdecode(cv2.imencode(kind, image)[1], cv2.IMREAD_COLOR) == 128).all()
""",
}

# Python warns of every fork in a process that has threads.
FORKS = """
import multiprocessing, os, signal, threading, warnings
warnings.filterwarnings("ignore", "This process .* is multi-threaded")

def predicts_in_child(predictor):
    child = os.fork()
    if child == 0:
        signal.alarm(60)
        os._exit(0 if np.allclose(predictor.predict(x), expected, atol=1e-4) else 1)
    return os.waitpid(child, 0)[1] == 0

def keep_doing(work):
    def loop():
        while True:
            work()
    threading.Thread(target=loop, daemon=True).start()
"""


@pytest.fixture
def run(tmp_path):
    def run(*parts):
        script = tmp_path / "script.py"
        script.write_text("\n".join(parts))
        command = [sys.executable, "-W", "error", script]
        done = subprocess.run(
            command, cwd=tmp_path, capture_output=True, text=True, timeout=300, check=False
        )
        assert (done.returncode, done.stderr, done.stdout) == (0, "", "")

    return run


@pytest.mark.parametrize("first", ["peer", "import", "training"])
@pytest.mark.parametrize("peer", PEERS)
def test_works_beside(run, peer, first):
    for needed in {peer, "onnx" if peer == "onnxruntime" else peer}:
        if importlib.util.find_spec(needed) is None:
            pytest.skip(f"{needed} is not installed")
    start = {"peer": "", "import": "import singa_like", "training": TRAIN}[first]
    run(start, PEERS[peer], TRAIN, PEERS[peer])


def test_import_brings_no_library_but_numpy(run):
    run("""
import sys
before = set(sys.modules)
import singa_like
new = {name.partition(".")[0] for name in set(sys.modules) - before}
others = {name for name in new - sys.stdlib_module_names if hasattr(sys.modules[name], "__path__")}
assert others <= {"numpy", "singa_like"}, others
""")


def test_predicts_in_a_forked_child_and_again_in_the_parent(run):
    check = """
for predictor in model, net, model:
    assert predicts_in_child(predictor)
    assert (model.predict(x) == expected).all()
"""
    run(TRAIN, FORKS, check)


def test_predicts_in_a_pool_of_forked_processes(run):
    check = """
def predict(_):
    return model.predict(x)

with multiprocessing.get_context("fork").Pool(2) as pool:
    assert all((outputs == expected).all() for outputs in pool.map(predict, range(4)))
"""
    run(TRAIN, FORKS, check)


@pytest.mark.parametrize("predictor", ["model", "net"])
def test_forks_while_another_thread_predicts(run, predictor):
    check = f"""
keep_doing(lambda: {predictor}.predict(x))
assert all(predicts_in_child(model) for _ in range(30))
"""
    run(TRAIN, FORKS, check)


@pytest.mark.parametrize("work", ["model.predict(x)", "net.fit(x, y, epochs=1000, progress=False)"])
def test_exits_while_a_daemon_thread_works(run, work):
    run(TRAIN, FORKS, f"keep_doing(lambda: {work})", "for _ in range(20): model.predict(x)")


# The main thread ends soon after a daemon thread calls `reached`. Python then takes a while to shut
# down, during which a thread that is in `linger` asks for the GIL.
EXITS = """
import sys, threading, time, weakref
import numpy as np
import singa_like as sl

event = threading.Event()
reached = event.set

def linger(*_):
    reached()
    while True:
        time.sleep(0.001)

def calling(action):
    class Calling(sl.Layer):
        def forward(self, x):
            if threading.current_thread().daemon:
                action()
            return x
    return Calling()

class SlowToEnd:
    def __del__(self, sleep=time.sleep):
        sleep(0.02)

def exit_during(work):
    sys.modules["slow_to_end"] = SlowToEnd()
    threading.Thread(target=work, daemon=True).start()
    assert event.wait(60)
    time.sleep(0.05)
"""

AT_EXIT = {
    "the library calls Python after its end": """
heavy = [sl.layers.Convolution(64, 5, pad=2) for _ in range(40)]
net = sl.Net([calling(reached), *heavy, calling(reached)], (64, 64, 64), device="cpu")
exit_during(lambda: net.predict(np.ones((4, 64, 64, 64), np.float32)))
""",
    "a layer runs": """
net = sl.Net([sl.layers.Dense(2), calling(linger)], (2,), device="cpu")
exit_during(lambda: net.predict(np.ones((1, 2), np.float32)))
""",
    "a generator of batches runs": """
def batches():
    yield from [(np.eye(2, dtype=np.float32), np.arange(2))] * 3
    linger()

net = sl.Net([sl.layers.Dense(2)], (2,), device="cpu")
exit_during(lambda: net.fit(batches(), epochs=1, progress=False))
""",
    "an operand is converted": """
class Operand:
    __array__ = __index__ = linger

exit_during(lambda: sl.Tensor(np.ones(2, np.float32))[Operand()])
""",
    "the library drops an object": """
def work():
    array = np.ones(2, np.float32)
    weakref.finalize(array, linger).atexit = False
    tensor = sl.Tensor(array)
    del array, tensor

exit_during(work)
""",
    "the library cleans up after an error": """
class Saving(sl.Layer):
    def forward(self, x):
        kept = lambda: None  # Unlike an array, it is saved without a copy.
        if threading.current_thread().daemon:
            weakref.finalize(kept, linger).atexit = False
        self.save(kept)
        return x

    def backward(self, dy):
        return dy

net = sl.Net([sl.layers.Dense(2), Saving(), calling(lambda: 1 / 0)], (2,), device="cpu")
exit_during(lambda: net.train_on_batch(np.eye(2, dtype=np.float32), np.arange(2)))
""",
}


@pytest.mark.parametrize("case", AT_EXIT)
def test_exits_while_on_a_daemon_thread(run, case):
    run(EXITS, AT_EXIT[case])


def test_the_exit_does_not_wait_for_a_daemon_threads_fork(run):
    # The hook runs after the library's own. Freeing each net is a call that would await the fork.
    hook = "import os; os.register_at_fork(before=lambda: linger())"
    nets = 'sys.modules["nets"] = [sl.Net([sl.layers.Dense(2)], (2,)) for _ in range(50)]'
    run(hook, EXITS, nets, "exit_during(os.fork)")


def test_the_exiting_thread_still_predicts_through_python_layers(run, tmp_path):
    check = """
class Last:
    def __init__(self):
        self.net = sl.Net([sl.layers.Flatten(), calling(None)], (2,), device="cpu")
        self.file = open("last.txt", "w")

    def __del__(self):
        with self.file:
            print(sys.is_finalizing(), self.net.predict([[1.0, 2.0]]).tolist(), file=self.file)

sys.modules["last"] = Last()
"""
    run(EXITS, check)
    assert (tmp_path / "last.txt").read_text() == "True [[1.0, 2.0]]\n"
