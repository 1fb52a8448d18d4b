"""The manual's examples run, and its links lead somewhere. manual.py says how a page is read."""

import gzip
import importlib.util
import os
import re
import runpy
import subprocess
import sys
from collections import Counter
from pathlib import Path

import manual
import numpy as np
import pytest

import singa_like as sl

ROOT = Path(__file__).resolve().parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
PACKAGE = Path(sl.__file__).parent
PROGRAM = PACKAGE / "bin/singa-like"


def for_each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page, *kinds):
    return [step for step in manual.steps(page) if step.kind in kinds]


def run(*command):
    return subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
    )


def prepend(monkeypatch, variable, *folders):
    folders = [*map(str, folders), os.getenv(variable)]
    monkeypatch.setenv(variable, os.pathsep.join(filter(None, folders)))


@pytest.fixture
def reader(tmp_path, monkeypatch):
    """An empty folder, with this program and this Python on the PATH."""
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    prepend(monkeypatch, "PATH", PROGRAM.parent, Path(sys.executable).parent)
    prepend(monkeypatch, "PYTHONPATH", PACKAGE.parent)
    monkeypatch.setenv("HF_HUB_OFFLINE", os.getenv("HF_HUB_OFFLINE", "1"))


def skip_unless_installed(page):
    for step in blocks(page, "needs"):
        if run("bash", "-c", step.text).returncode != 0:
            pytest.skip(f"{page.name} needs what its first steps install: `{step.text}` fails")
    python = "".join(step.text for step in blocks(page, "python"))
    for module in re.findall(r"(?m)^(?:from|import) (\w+)", python):
        if importlib.util.find_spec(module) is None:
            pytest.skip(f"{page.name} needs the Python package {module}")
    others = blocks(page, "sh", "prototxt") if manual.is_tutorial(page) else []
    code = python + "".join(step.text for step in others)
    for model in sorted(set(re.findall(r"hf:[\w.-]+/[\w.-]+", code))):
        done = run(PROGRAM, "summary", model)
        if done.returncode != 0 and re.search("not in the cache|cannot be downloaded", done.stdout):
            pytest.skip(f"{page.name} needs {model}, which HF_HUB_OFFLINE=0 lets the test download")


def install_the_library(prefix, monkeypatch):
    build = PACKAGE.parents[1]
    if not (build / "cmake_install.cmake").exists():
        pytest.skip("the C++ library is installed from a build, and this package is not in one")
    done = run("cmake", "--install", build, "--prefix", prefix)
    assert done.returncode == 0, done.stdout
    prepend(monkeypatch, "CMAKE_PREFIX_PATH", prefix)


def has_examples(page):
    return blocks(page, "python") or (manual.is_tutorial(page) and blocks(page, "sh"))


@for_each([page for page in PAGES if has_examples(page)])
def test_the_examples_run_in_order(page, reader, tmp_path, monkeypatch):
    skip_unless_installed(page)
    if manual.is_tutorial(page) and blocks(page, "cmake"):
        install_the_library(tmp_path / "prefix", monkeypatch)
    done = run(sys.executable, manual.__file__, page)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize(
    ("ending", "error"),
    [
        ("```text\nloss 7 …\n…\ndone\n```\n<!-- check: loss < 0.3 -->", None),
        ("<!-- install -->\n```sh\nfalse\n```", None),
        ("```sh\nfalse\ntrue\n```", "page.md:4: sh"),
        ("```python\n1 / 0\n```", 'page.md", line 5'),
        ("```text\nfinished\n```", "not printed: finished"),
        ("```text\ndone\nloss …\n```", "not printed: loss"),
        ("<!-- check: loss < 0.2 -->", "loss is 0.25"),
        ("<!-- check: loss > 0.3 -->", "loss is 0.25"),
        ("<!-- check: rmse < 1 -->", "not printed: rmse"),
    ],
)
def test_a_tutorial_fails_where_it_is_wrong(tmp_path, ending, error):
    page = tmp_path / "tutorials/page.md"
    page.parent.mkdir()
    page.write_text(f"```sh\necho loss 0.25 in 3 s; echo done\n```\n{ending}\n")
    done = run(sys.executable, manual.__file__, page)
    assert (done.returncode == 0) == (error is None), done.stdout
    assert error is None or error in done.stdout


@for_each([page for page in PAGES if blocks(page, "prototxt")])
def test_the_jobs_parse(page, tmp_path):
    job = tmp_path / page.name
    for step in blocks(page, "prototxt"):
        job.write_text("\n" * step.line + step.text)  # An error then names the page's line.
        done = run(PROGRAM, "summary", job, "--settings")
        assert done.returncode == 0, done.stdout


def anchors(page):
    """Those that GitHub gives the headings."""
    headings = re.findall(r"(?m)^#+ (.*)", re.sub(r"\]\(.*?\)", "", manual.prose(page)))
    counts = Counter(re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings)
    return {f"{name}-{i}" if i else name for name, count in counts.items() for i in range(count)}


def links(page):
    """The file and the anchor of each relative link."""
    text = re.sub(r"`[^`]*`", "", manual.prose(page))
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", text):
        yield (page.parent / path).resolve() if path else page, anchor


@for_each(PAGES)
def test_the_links_resolve(page):
    broken = [
        f"{target}#{anchor}"
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_every_page_is_in_the_navigation():
    listed = re.findall(r"\S+\.md$", (ROOT / "mkdocs.yml").read_text(), re.MULTILINE)
    assert {ROOT / "docs" / name for name in listed} == set(ROOT.glob("docs/**/*.md"))


def test_the_script_trains_what_the_demo_does(tmp_path, monkeypatch, capsys):
    rng, data = np.random.default_rng(0), {}
    for field, part in ("train", "train"), ("test", "t10k"):
        data[field] = {
            "path": tmp_path / f"{part}-images-idx3-ubyte.gz",
            "labels": tmp_path / f"{part}-labels-idx1-ubyte.gz",
        }
        for path, shape in zip(data[field].values(), [(20, 28, 28), (20,)], strict=True):
            header = bytes([0, 0, 8, len(shape)]) + np.array(shape, ">u4").tobytes()
            path.write_bytes(gzip.compress(header + rng.integers(0, 10, shape, np.uint8).tobytes()))

    def epochs():
        out, err = capsys.readouterr()
        return re.findall(r"epoch \d: loss [^;]*", err), out

    result = sl.train(ROOT / "examples/fashion_cnn/job.prototxt", data=data)
    expected, _ = epochs()
    monkeypatch.setattr(sys, "argv", ["fashion_cnn.py", "--data", str(tmp_path)])
    runpy.run_path(str(ROOT / "examples/python/fashion_cnn.py"), run_name="__main__")
    found, out = epochs()
    assert (len(found), found) == (3, expected)
    assert out.startswith(f"test accuracy {result.test.accuracy:.2%} after ")
