"""The script `run` of a GPU bundle, with mocks for the programs that it starts."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

SCRIPT = Path(__file__).resolve().parents[2] / "tools/gpu_bundle_run.sh"
PARTS = ["check", "demo", "bench", "tests", "memcheck", "racecheck", "synccheck"]

# Each mock notes its call, and runs $FAULT where the call matches $WHEN. A part's process group is
# that of its `timeout`, for which SIGALRM means that the time is up.
PRELUDE = """#!/usr/bin/env bash
call="${0##*/} $* nchw=$SINGA_CUDNN_NCHW visible=${CUDA_VISIBLE_DEVICES-all}"
echo "$call" >>"$CALLS"
read -r _ _ _ _ group _ </proc/$$/stat
read -r _ _ _ run _ </proc/$group/stat
overrun() { kill -ALRM $group; exec sleep 600; }
fault() { if [[ $call == $WHEN ]]; then eval "$FAULT"; fi; }
"""
MOCKS = {
    "singa-like": """fault
case "$1 $2" in
  "devices --check") echo "9 passed, 0 failed" ;;
  devices*) echo "cuda:0  a mock" ;;
  train*) echo '{"test": {"accuracy": 0.94}}' ;;
  bench*) echo '{"ms_per_step": 0.25, "min_ms_per_step": 0.125}' ;;
esac""",
    "singa-tests": """echo "[==========] Running 2 tests from 1 test suite."
printf '[ RUN      ] A.a\\n[       OK ] A.a (0 ms)\\n[ RUN      ] A.b\\n'
fault
echo "[       OK ] A.b (0 ms)" """,
    "compute-sanitizer": 'fault; while [[ $1 != */singa-tests ]]; do shift; done; exec "$@"',
    "python": "fault; [[ $1 == -c ]] || sed 's/^/PyTorch beside /'",
}


class Bundle:
    def __init__(self, root):
        self.root = root
        (root / "bin").mkdir()
        for name, body in MOCKS.items():
            (root / "bin" / name).write_text(PRELUDE + body)
            (root / "bin" / name).chmod(0o755)
        shutil.copy(SCRIPT, root / "run")
        (root / "ABOUT").write_text("a mock\n")
        subprocess.run("sha256sum ABOUT >SHA256SUMS", shell=True, cwd=root, check=True)

    def run(self, *arguments, when="", fault=""):
        environment = {
            "PATH": f"{self.root}/bin:{os.environ['PATH']}",
            "TMPDIR": str(self.root),
            "SINGA_TORCH_PYTHON": "python",
            "CALLS": str(self.root / "calls"),
            "WHEN": when,
            "FAULT": fault,
        }
        command = [self.root / "run", "--seconds", "100000", *arguments]
        done = subprocess.run(
            command, cwd=self.root, env=environment, capture_output=True, check=False
        )
        return done.returncode

    def read(self, name):
        return (self.root / "results" / name).read_text()

    def outcomes(self):
        rows = re.findall(r"^([a-z]+)  +(.*)", self.read("summary.txt"), re.MULTILINE)
        return {part: re.sub(r" after \d+ s", "", outcome) for part, outcome in rows}

    def calls(self, pattern):
        return re.findall(f"^{pattern}.*", (self.root / "calls").read_text(), re.MULTILINE)


@pytest.fixture
def bundle(tmp_path):
    return Bundle(tmp_path)


def test_the_parts_run_in_order_and_hand_on_their_time(bundle):
    assert bundle.run() == 0
    assert list(bundle.outcomes()) == PARTS
    assert all(outcome.startswith("passed") for outcome in bundle.outcomes().values())
    assert bundle.calls("singa-like [a-z]")[0].startswith("singa-like devices --check cuda")
    logs = "".join(path.read_text() for path in bundle.root.glob("results/*.log"))
    assert [int(limit) > 50000 for limit in re.findall(r"at most (\d+) s", logs)] == [True] * 7
    assert len(bundle.calls("singa-like bench .*/cnn.*=float32 .* nchw=1")) == 1
    for precision in ("float32", "float32/nchw", "tf32", "bfloat16"):
        assert re.search(rf"PyTorch beside cnn +{precision} +0.2500", bundle.read("bench.log"))


def test_the_first_part_keeps_its_time_when_there_is_little(bundle):
    bundle.run("--seconds", "400", when="singa-like devices*", fault="exit 1")
    assert "at most 90 s" in bundle.read("check.log")


@pytest.mark.parametrize(
    ("when", "fault", "part", "outcome"),
    [
        ("* --check *", "echo wrong >&2; exit 1", "check", "FAILED with status 1: wrong"),
        ("* --check *", "echo half; overrun", "check", "OUT OF TIME: half"),
        (
            "* train *",
            """echo '{"test": {"accuracy": 0.92}}'; exit""",
            "demo",
            "FAILED with status 1: test accuracy 0.9200; it must be at least 0.93",
        ),
        (
            "singa-tests *Platforms*",
            "overrun",
            "tests",
            "OUT OF TIME: 1 of 2 tests ran, 0 failed, stopped in A.b",
        ),
        (
            "singa-tests *OpCases*",
            "echo '========= Invalid __global__ read'; echo '[  FAILED  ] A.b'; exit 1",
            "memcheck",
            "FAILED with status 1: 2 of 2 tests ran, 1 failed; the sanitizer reported errors (1)",
        ),
    ],
)
def test_the_run_goes_on_after_a_part_fails(bundle, when, fault, part, outcome):
    assert bundle.run(part, "synccheck", when=when, fault=fault) == 1
    assert bundle.outcomes() == {part: outcome, "synccheck": "passed: 2 of 2 tests ran, 0 failed"}


@pytest.mark.parametrize(
    ("fault", "status", "outcome"),
    [
        ("kill -KILL $run; exit", -signal.SIGKILL, "started"),
        ("kill -TERM $run; exec sleep 600", 130, "STOPPED: 1 of 2 tests ran"),
    ],
)
def test_a_killed_run_leaves_its_logs_and_summary(bundle, fault, status, outcome):
    assert bundle.run("check", "tests", "demo", when="singa-tests *", fault=fault) == status
    check, tests, demo = bundle.outcomes().values()
    assert (check, demo) == ("passed: 9 passed, 0 failed", "not started")
    assert tests.startswith(outcome)
    assert bundle.read("tests.log").endswith("[ RUN      ] A.b\n")


def test_a_second_run_keeps_the_first_ones_results(bundle):
    bundle.run("check", when="* --check *", fault="echo wrong; exit 1")
    bundle.run("check")
    for name in ("check.log", "summary.txt"):
        assert re.search("wrong.*9 passed", bundle.read(name), re.DOTALL)


def test_our_times_need_no_pytorch(bundle):
    assert bundle.run("bench", when="python *", fault="exit 127") == 0
    assert "PyTorch was not timed" in bundle.outcomes()["bench"]
    assert bundle.read("bench.log").count("0.2500") == 23


def test_a_timing_that_fails_costs_only_its_own_figure(bundle):
    assert bundle.run("bench", when="*/cnn.*=tf32 *", fault="exit 1") == 1
    assert re.findall(r"beside (\w+) +(\w+) +nan", bundle.read("bench.log")) == [("cnn", "tf32")]
    assert "beside mobilenet" in bundle.read("bench.log")


def test_tests_do_not_pass_without_a_gpu(bundle):
    fault = "echo 'cuda  unavailable: no driver'; exit"
    assert bundle.run("tests", "sanitizer", when="singa-like devices*", fault=fault) == 1
    assert set(bundle.outcomes().values()) == {"FAILED with status 1: run: there is no usable GPU"}


def test_a_machine_that_the_sanitizer_refuses_skips_it(bundle):
    fault = "echo '========= Error: Device not supported.'; exit 1"
    assert bundle.run("sanitizer", when="compute-sanitizer *", fault=fault) == 0
    assert all(outcome.startswith("skipped") for outcome in bundle.outcomes().values())


def test_the_cpu_part_hides_the_gpu(bundle):
    assert bundle.run("cpu") == 0
    calls = bundle.calls("singa-(?!like --version)")
    assert [call.split()[-1] for call in calls] == ["visible="] * 2
