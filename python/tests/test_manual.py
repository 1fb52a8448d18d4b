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
import manual_files
import numpy as np
import pytest
from program import MPI_SETTINGS, PACKAGE, PROGRAM

import singa_like as sl

ROOT = manual.ROOT
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
REFERENCE = [page for page in PAGES if not manual.is_tutorial(page)]
EXAMPLES = [(page, steps) for page in REFERENCE for steps in manual.examples(page)]


def for_each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page, *kinds):
    return [step for step in manual.steps(page) if step.kind in kinds]


def run(*command):
    return subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
    )


def succeed(*command):
    done = run(*command)
    assert done.returncode == 0, done.stdout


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


def skip_unless_installed(steps):
    for step in steps:
        if step.kind == "needs" and run("bash", "-c", step.text).returncode != 0:
            pytest.skip(f"this needs something installed: `{step.text}` fails")
    python = "".join(step.text for step in steps if step.kind == "python")
    for module in re.findall(r"(?m)^(?:from|import) (\w+)", python):
        if importlib.util.find_spec(module) is None:
            pytest.skip(f"this needs the Python package {module}")
    code = "".join(step.text for step in steps)
    for model in sorted(set(re.findall(r"hf:[\w.-]+/[\w.-]+", code))):
        done = run(PROGRAM, "summary", model)
        if done.returncode != 0 and re.search("not in the cache|cannot be downloaded", done.stdout):
            pytest.skip(f"this needs {model}, which HF_HUB_OFFLINE=0 lets the test download")


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A reader's home, with the library installed in .local."""
    build, folder = PACKAGE.parents[1], tmp_path_factory.mktemp("home")
    if not (build / "cmake_install.cmake").exists():
        pytest.skip("the C++ library is installed from a build, and this package is not in one")
    succeed("cmake", "--install", build, "--prefix", folder / ".local")
    return folder


@pytest.fixture(scope="module")
def project(home):
    """The build folder of a reader's CMake project, which has a target for each C++ program."""
    package = "".join(step.text for step in blocks(ROOT / "docs/cpp.md", "cmake"))
    lines = ["cmake_minimum_required(VERSION 3.25)", "project(manual CXX)"]
    for page in REFERENCE:
        for step in filter(manual.is_program, manual.steps(page)):
            name = f"{page.stem}_{step.line}"
            (home / f"{name}.cc").write_text(f'#line {step.line + 1} "{page}"\n{step.text}')
            lines += [f"add_executable({name} {name}.cc)", package.replace("my_program", name)]
    (home / "CMakeLists.txt").write_text("\n".join(lines))
    succeed("cmake", "-S", home, "-B", home / "build", f"-DCMAKE_PREFIX_PATH={home}/.local")
    return home / "build"


def followed(page):
    return manual.steps(page) if manual.is_tutorial(page) else blocks(page, "python")


@for_each([page for page in PAGES if followed(page)])
def test_the_examples_run_in_order(page, reader, request, monkeypatch):
    skip_unless_installed(followed(page))
    if manual.is_tutorial(page) and blocks(page, "cmake"):
        prepend(monkeypatch, "CMAKE_PREFIX_PATH", request.getfixturevalue("home") / ".local")
    succeed(sys.executable, manual.__file__, page)


@pytest.mark.parametrize(
    ("page", "steps"), EXAMPLES, ids=[f"{page.name}:{steps[0].line}" for page, steps in EXAMPLES]
)
def test_the_commands_and_programs_run(page, steps, reader, request, monkeypatch):
    skip_unless_installed(steps)
    for name, value in MPI_SETTINGS.items():
        monkeypatch.setenv(name, value)
    for step in steps:
        if step.kind == "given":
            for name in step.text.split():
                getattr(manual_files, name)()
        elif step.kind == "sh":
            manual.run_shell(step)
        elif step.kind == "c":  # The page's next commands compile it.
            Path(step.file).write_text(step.text)
            monkeypatch.setenv("HOME", str(request.getfixturevalue("home")))
        elif step.kind == "cpp":
            build, name = request.getfixturevalue("project"), f"{page.stem}_{step.line}"
            succeed("cmake", "--build", build, "--target", name)
            succeed(build / name)


@for_each([page for page in REFERENCE if blocks(page, "cpp")])
def test_a_fragment_is_from_an_example_that_is_tested(page):
    programs = " ".join(" ".join(path.read_text().split()) for path in ROOT.glob("examples/*.cc"))
    for step in blocks(page, "cpp"):
        assert manual.is_program(step) or " ".join(step.text.split()) in programs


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
        succeed(PROGRAM, "summary", job, "--settings")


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
