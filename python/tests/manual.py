"""Reads the manual's pages, and follows one as its reader would, in the working directory:

    python python/tests/manual.py docs/tutorials/table.md

Of a reference page it runs the `python` blocks. Of a tutorial it takes all of these steps:

    a block with title="NAME"     is saved as the file NAME
    an sh or python block         is run; the Python blocks share their variables
    any other block               shows lines that the last one printed, in order. Its numbers may
                                  differ, and … stands for anything
    <!-- check: rmse < 600 -->    holds for the last number that was printed after that word
    <!-- install -->              marks the next block as one that is not run
    <!-- needs: COMMAND -->       fails if such a block has not been run on this machine

A reference page's commands and its programs in C and C++ are run apart from its Python, an example
at a time:

    <!-- given: photos run -->    starts an example in an empty folder, in which these functions of
                                  manual_files.py write the reader's files
    <!-- skip: REASON -->         marks the next block as one that a test cannot run
"""

import contextlib
import io
import re
import subprocess
import sys
import textwrap
import types
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BLOCK = r"^(?P<indent> *)```(?P<language>\w*)(?P<options>[^\n]*)\n(?P<code>.*?)^(?P=indent)```$"
COMMENT = r"^<!-- (?P<word>check|given|install|needs|skip):? ?(?P<argument>[^\n]*?) ?-->$"
STEP = re.compile(f"{BLOCK}|{COMMENT}", re.DOTALL | re.MULTILINE)
NUMBER = r"-?\d+(?:[.,]\d+)*(?:e[-+]\d+)?"


@dataclass
class Step:
    line: int
    kind: str  # A block's language, or a comment's word.
    text: str
    file: str = ""


def steps(page):
    """The page's blocks and comments, without the blocks that are not to be run."""
    text, found = page.read_text(), []
    for match in STEP.finditer(text):
        line = text.count("\n", 0, match.start()) + 1
        if found and found[-1].kind in ("install", "skip"):
            found.pop()
        elif match["word"]:
            found.append(Step(line, match["word"], match["argument"]))
        else:
            title = re.search(r'title="(.*?)"', match["options"])
            code = textwrap.dedent(match["code"])
            found.append(Step(line, match["language"], code, title[1] if title else ""))
    return found


def examples(page):
    """The steps of each of a reference page's examples that are not in Python."""
    found = [[]]
    for step in steps(page):
        if step.kind == "given":
            found.append([])
        if step.kind in ("given", "needs", "sh", "c") or is_program(step):
            found[-1].append(step)
    return [example for example in found if example]


def is_program(step):
    return step.kind == "cpp" and "int main(" in step.text


def prose(page):
    return STEP.sub("", page.read_text())


def is_tutorial(page):
    return page.parent.name == "tutorials"


def expect_lines(shown, printed):
    lines = (" ".join(line.split()) for line in printed.splitlines())
    for line in shown.splitlines():
        words = map(re.escape, re.split(NUMBER, " ".join(line.split())))
        pattern = NUMBER.join(words).replace("…", ".*")
        if line.strip(" …"):
            assert any(re.fullmatch(pattern, each) for each in lines), f"not printed: {line}"


def expect_figure(claim, printed):
    name, sign, bound = re.fullmatch(r"(.+) ([<>]) (\S+)", claim).groups()
    found = re.findall(rf"\b{re.escape(name)} +({NUMBER})", printed)
    assert found, f"not printed: {name}"
    value = float(found[-1].replace(",", ""))
    assert value < float(bound) if sign == "<" else value > float(bound), f"{name} is {value}"


def run_shell(step):
    done = subprocess.run(
        ["bash", "-euc", step.text],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout
    return done.stdout


def run_python(step, page, names):
    code = compile("\n" * step.line + step.text, page, "exec")  # Tracebacks show the page's lines.
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(code, names)
    return printed.getvalue()


def follow(page):
    script = sys.modules["__main__"] = types.ModuleType("__main__")  # Where pickle finds classes.
    printed = ""
    for step in steps(page):
        if step.kind == "needs" or (step.kind != "python" and not is_tutorial(page)):
            continue
        print(f"{page}:{step.line}: {step.kind}", flush=True)
        if step.file:
            Path(step.file).write_text(step.text)
        elif step.kind in ("sh", "python"):
            printed = run_shell(step) if step.kind == "sh" else run_python(step, page, vars(script))
            print(printed, flush=True)
        elif step.kind == "check":
            expect_figure(step.text, printed)
        else:
            expect_lines(step.text, printed)


if __name__ == "__main__":
    follow(Path(sys.argv[1]))
