"""Builds the manual as a site in build/site. Its argument is the built package singa_like.

MkDocs reads a copy of docs/ in build/docs. Beside the pages, that copy has Doxygen's reference of
the headers, the Python package for its docstrings, and under source/ a page for each other file of
the repository that a page links to.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parent.parent
DOCS, COPY = ROOT / "docs", ROOT / "build/docs"
HEADERS, TAGS = ROOT / "include/singa-like", ROOT / "build/doxygen.tags"
# Code is matched too, so that what looks like a link within it is left alone.
CODE_OR_LINK = re.compile(r"```.*?```|`[^`]*`|\]\((?!\w+:)(?P<path>[^)#]+)", re.DOTALL)
NOT_SEARCHED = "---\nsearch:\n  exclude: true\n---\n"
LANGUAGES = {".h": "cpp", ".cc": "cpp", ".yml": "yaml"}

DOXYFILE = f"""
PROJECT_NAME = singa-like
INPUT = "{HEADERS}"
RECURSIVE = YES
STRIP_FROM_PATH = "{HEADERS.parent}"
STRIP_FROM_INC_PATH = "{HEADERS.parent}"
EXCLUDE_SYMBOLS = internal std
EXTRACT_ALL = YES
HIDE_FRIEND_COMPOUNDS = YES
JAVADOC_AUTOBRIEF = YES
DISTRIBUTE_GROUP_DOC = YES
SORT_MEMBER_DOCS = NO
HTML_OUTPUT = "{COPY / "api/doxygen"}"
GENERATE_TAGFILE = "{TAGS}"
GENERATE_LATEX = NO
HAVE_DOT = NO
QUIET = YES
"""


def place_of(path: Path) -> Path:
    """Where a file or folder of the repository is in the copy."""
    if path.is_relative_to(DOCS):
        return COPY / path.relative_to(DOCS)
    return COPY / "source" / f"{str(path.relative_to(ROOT)).removesuffix('.md').lstrip('.')}.md"


def as_markdown(path: Path) -> str:
    if path.suffix == ".md":
        return path.read_text()
    title = f"# {path.relative_to(ROOT)}\n\n"
    if path.is_dir():
        names = subprocess.check_output(["git", "ls-files"], cwd=path, text=True).splitlines()
        return NOT_SEARCHED + title + "".join(f"- `{name}`\n" for name in names)
    language = LANGUAGES.get(path.suffix, path.suffix[1:])
    page = f"{title}````{language}\n{path.read_text()}````\n"
    return page if path.suffix == ".proto" else NOT_SEARCHED + page


def copy_page(path: Path, copied: set[Path]) -> None:
    """Writes the page for `path`, and those that it links to."""
    if path in copied or not path.exists():  # MkDocs reports the link to a missing one.
        return
    copied.add(path)
    place = place_of(path)

    def redirect(match: re.Match[str]) -> str:
        if not match["path"]:
            return match[0]
        target = (path.parent / match["path"]).resolve()
        if not target.is_relative_to(DOCS):
            copy_page(target, copied)
        return f"]({os.path.relpath(place_of(target), place.parent)}"

    text = as_markdown(path)
    place.parent.mkdir(parents=True, exist_ok=True)
    place.write_text(CODE_OR_LINK.sub(redirect, text) if path.suffix == ".md" else text)


def index_of_headers() -> str:
    """Links to what each header declares, which also bring the names into the site's search."""
    compounds = ElementTree.parse(TAGS).getroot()
    classes = {each.findtext("name"): each for each in compounds if each.get("kind") != "file"}

    def link(name: str, file: str, anchor: str = "") -> str:
        return f"[`{name}`](doxygen/{file.removesuffix('.html')}.html{anchor and '#'}{anchor})"

    def members(compound: ElementTree.Element) -> str:
        first: dict[str, str] = {}  # Of several overloads.
        for each in compound.findall("member"):
            name, file, anchor = (
                each.findtext(key, "") for key in ("name", "anchorfile", "anchor")
            )
            if each.get("protection") != "private" and not re.match(r"~|operator\b", name):
                first.setdefault(name, link(name, file, anchor))
        return ", ".join(first.values())

    sections = {}
    for header in compounds.findall("compound[@kind='file']"):
        path = Path(header.findtext("path", ""), header.findtext("name", ""))
        lines = []
        for declared in header.findall("class"):
            compound = classes[declared.text]
            name = link(compound.findtext("name", ""), compound.findtext("filename", ""))
            lines.append(f"- **{name}** {members(compound)}\n")
        if free := members(header):
            lines.append(f"- {free}\n")
        if lines:
            sections[str(path).split("singa-like/")[-1]] = "".join(lines)
    return "".join(f"\n## {name}\n\n{sections[name]}" for name in sorted(sections))


def copy_package(built: Path) -> None:
    """layers.py makes its classes at run time, so only its stub shows them."""
    left_out = shutil.ignore_patterns("layers.py", "bin", "lib", "*.so", "__pycache__")
    shutil.copytree(built, COPY / ".python/singa_like", ignore=left_out)


def main(package: Path) -> int:
    shutil.rmtree(COPY, ignore_errors=True)
    shutil.copytree(DOCS, COPY)
    copied: set[Path] = set()
    for page in DOCS.rglob("*.md"):
        copy_page(page, copied)
    copy_package(package)
    subprocess.run(["doxygen", "-"], input=DOXYFILE, text=True, check=True)
    with (COPY / "api/cpp.md").open("a") as page_of_headers:
        page_of_headers.write(index_of_headers())
    return subprocess.call([sys.executable, "-m", "mkdocs", "build"], cwd=ROOT)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
