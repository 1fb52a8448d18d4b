"""What each release promised, in test/compat. Those files never change."""

import subprocess
import sys
from pathlib import Path

import public_api
import pytest

RELEASES = sorted((Path(__file__).resolve().parents[2] / "test/compat").glob("*/program.py"))
each_release = pytest.mark.parametrize("program", RELEASES, ids=lambda path: path.parent.name)


def test_the_first_release_is_kept():
    assert "0.1.0" in [program.parent.name for program in RELEASES]


@each_release
def test_its_program_runs(program, tmp_path):
    command = [sys.executable, program]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


@each_release
def test_its_names_and_signatures_hold(program):
    for line in program.with_name("python_api.txt").read_text().splitlines():
        print(line)  # The last one printed is the one that failed.
        public_api.check(line)


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ("singa_like.Net.forget", "there is no forget"),
        ("singa_like.Metrics.luck", "there is no luck"),
        ("singa_like.DivergenceError < ValueError", "ValueError"),
        ("singa_like.Net.save(file)", "file is gone"),
        ("singa_like.Net.save(path, optimizer=False)", "has moved"),
        ("singa_like.Net.train_on_batch(targets, x)", "has moved"),
        ("singa_like.Net.save(path, *, optimizer=True)", "another default"),
        ("singa_like.Net.save()", "path is new"),
    ],
)
def test_a_broken_promise_is_noticed(line, fault):
    with pytest.raises(AssertionError, match=fault):
        public_api.check(line)


def test_an_addition_breaks_none():
    public_api.check("singa_like.Net.save(path)")
