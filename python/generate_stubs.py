"""Writes the stubs of the classes that are made from the schema, and the layers' docstrings.

The build runs it, with the folder of the built package as its argument.
"""

from __future__ import annotations

import importlib
import inspect
import json
import re
import sys
import textwrap
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
NOTICE = "# Written by python/generate_stubs.py; do not edit.\n"
WIDTH = 92
BASES = {
    "layers": ["from ._python_layer import Layer as Layer"],
    "losses": ["from ._loss import Loss as Loss"],
    "optimizers": ["from ._optimizer import Optimizer as Optimizer"],
}


def uncomment(lines: str) -> str:
    return re.sub(r"(?m)^ *///? ?", "", lines).strip()


def field_comments(message: str) -> dict[str, str]:
    """What layer.proto says above and beside each field of a message."""
    proto = (ROOT / "src/proto/layer.proto").read_text(encoding="utf-8")
    body = proto.split(f"message {message} {{\n")[1].split("\n}")[0]
    pattern = r"((?:^ *//.*\n)*) *(?:optional|repeated) \w+ (\w+) =.*?;(.*)"
    return {
        name: " ".join(f"{uncomment(above)} {uncomment(beside)}".split())
        for above, name, beside in re.findall(pattern, body, re.MULTILINE)
    }


def class_comment(layer_type: str) -> str:
    """What its header says above the C++ class. Of a table of types, only its own row stays."""
    registry = (ROOT / "src/model/layer/registry.cc").read_text(encoding="utf-8")
    (name,) = re.findall(rf'Row<(\w+)>\("{layer_type}"', registry)
    headers = sorted((ROOT / "include/singa-like/model/layer").glob("*.h"))
    text = "".join(path.read_text(encoding="utf-8") for path in headers)
    (comment,) = re.findall(rf"((?:^///.*\n)+)class {name}\b", text, re.MULTILINE)
    comment = uncomment(comment)
    if row := re.search(rf"(?m)^ {{4}}{layer_type}\b *(.*)", comment):
        return f"{comment.splitlines()[0]} {row[1] or layer_type}."
    return re.sub(r"\s+Its type is .*", "", comment)


def layer_doc(layer_type: str, field: str, cls: type, schema: dict[str, Any]) -> str:
    paragraphs = [textwrap.fill(each, WIDTH) for each in class_comment(layer_type).split("\n\n")]
    message = schema["LayerConf"][field]["type"] if field else "LayerConf"
    comments = field_comments("LayerConf") | field_comments(message)
    lines = []
    for name in inspect.signature(cls).parameters:
        kind = schema[message].get(name, {}).get("type")
        choices = f"{' or '.join(map(json.dumps, kind))}. " if isinstance(kind, list) else ""
        if text := choices + comments[name]:
            lines += textwrap.wrap(
                f"{name}: {text}", WIDTH, initial_indent=" " * 4, subsequent_indent=" " * 8
            )
    return "\n\n".join([*paragraphs, "\n".join(["Args:", *lines])])


def class_stub(cls: type, base: str, doc: str) -> str:
    parameters = ["self"]
    for each in inspect.signature(cls).parameters.values():
        if each.kind is each.KEYWORD_ONLY and "*" not in parameters:
            parameters.append("*")
        default = json.dumps(each.default) if isinstance(each.default, str) else each.default
        parameters.append(f"{each.name}: {each.annotation} = {default}")
    body = f'"""{doc}\n"""' if "\n" in doc else f'"""{doc}"""'
    forms = [parameters]
    if base == "Optimizer":  # It may also be given its tensors.
        forms.append(["self", "params: Iterable[Tensor]", *parameters[1:], "lr: float = ..."])
    for form in forms:
        listed = "".join(f"    {each},\n" for each in form)
        body += "\n\n" + "@overload\n" * (len(forms) > 1) + f"def __init__(\n{listed}) -> None: ..."
    return f"class {cls.__name__}({base}):\n{textwrap.indent(body, '    ')}\n"


def module_stub(name: str, docs: dict[str, str]) -> str:
    module = importlib.import_module(f"singa_like.{name}")
    classes = [getattr(module, each) for each in sorted(module.__all__)]
    base = {"layers": "Layer", "losses": "BuiltInLoss", "optimizers": "Optimizer"}[name]
    body = "\n".join(
        class_stub(cls, base, docs.get(getattr(cls, "layer_type", ""), cls.__doc__))
        for cls in classes
        if cls.__module__ == module.__name__
    )
    needs = {
        "(BuiltInLoss)": "from ._loss import BuiltInLoss",
        "Optimizer |": "from ._optimizer import Optimizer",
        "Settings": "from ._schema import Settings",
        "[Tensor]": "from ._tensor import Tensor",
    }
    imports = BASES[name] + [line for word, line in needs.items() if word in body]
    head = "from collections.abc import Iterable, Sequence\nfrom typing import overload\n\n"
    return f"{NOTICE}{head}" + "\n".join(sorted(imports)) + f"\n\n{body}"


def generate() -> dict[str, str]:
    """Each file's text, by its name."""
    native = importlib.import_module("singa_like._native")
    classes = importlib.import_module("singa_like.layers").Layer._classes
    docs = {
        row["type"]: layer_doc(row["type"], row["settings"], classes[row["type"]], native.schema())
        for row in native.layer_types()
    }
    entries = "".join(f'    "{name}": """\\\n{doc}\n""",\n' for name, doc in docs.items())
    files = {f"{name}.pyi": module_stub(name, docs) for name in BASES}
    return files | {"_layer_docs.py": f"{NOTICE}DOCS = {{\n{entries}}}\n"}


if __name__ == "__main__":
    package = Path(sys.argv[1])
    sys.path[0] = str(package.parent)  # Beside this script, the package lacks its extension module.
    for name, text in generate().items():
        (package / name).write_text(text, encoding="utf-8")
