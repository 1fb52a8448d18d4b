"""The package's public names, a line each. Run it to write a release's python_api.txt.

name                    It exists.
name(x, *, y=1)         It takes these arguments.
name < Base, Other      It is a subclass of these.
"""

import builtins
import dataclasses
import functools
import inspect
from inspect import Parameter

import singa_like as sl

MODULES = [sl, sl.constraints, sl.functional, sl.layers, sl.losses, sl.optimizers, sl.sklearn]
# Only the package makes these, as it does dataclasses.
NOT_CALLED = [sl.Group, sl.Layer, sl.Loss, sl.Model, sl.Optimizer, sl.State]
NOT_OPERATORS = {
    "init",
    "init_subclass",
    "new",
    "repr",
    "str",
    "hash",
    "setattr",
    "delattr",
    "replace",
}
NOT_OPERATORS |= {"reduce", "getstate", "setstate", "getnewargs", "array_function"}


def signature(function):
    """Without annotations and `self`."""
    parameters = inspect.signature(function).parameters.values()
    kept = [each.replace(annotation=Parameter.empty) for each in parameters if each.name != "self"]
    return inspect.Signature(kept)


def class_lines(name, cls):
    public = [vars(sl)[each] for each in sl.__all__] + list(vars(builtins).values())
    bases = [
        base
        for base in cls.__mro__[1:]
        if base not in (object, BaseException, Exception) and any(base is each for each in public)
    ]
    made = cls in NOT_CALLED or dataclasses.is_dataclass(cls) or issubclass(cls, Exception)
    yield name if made else f"{name}{signature(cls)}"
    if bases:
        yield f"{name} < {', '.join(base.__name__ for base in bases)}"
    members = {}
    for each in cls.__mro__:
        if each.__module__.startswith("singa_like") and not any(issubclass(b, each) for b in bases):
            members = dict.fromkeys(inspect.get_annotations(each)) | vars(each) | members
    for member, value in sorted(members.items()):
        if member.startswith("__sklearn") or member.endswith("_request"):
            continue  # scikit-learn's protocols may change with it.
        if member.startswith("__"):
            if inspect.isfunction(value) and member.strip("_") not in NOT_OPERATORS:
                yield f"{name}.{member}"
        elif not member.startswith("_") and member != "layer_type":
            found = getattr(cls, member, None)
            yield f"{name}.{member}{signature(found) if inspect.isroutine(found) else ''}"


def lines():
    yield "singa_like.__version__"
    for module in MODULES:
        for name in sorted(module.__all__):
            path, value = f"{module.__name__}.{name}", getattr(module, name)
            if module is not sl and inspect.isclass(value) and name in sl.__all__:
                yield f"{path} < {name}"
            elif inspect.isclass(value):
                yield from class_lines(path, value)
            else:
                yield f"{path}{signature(value) if callable(value) else ''}"


def member(owner, name):
    if dataclasses.is_dataclass(owner) and name in owner.__dataclass_fields__:
        return None
    assert hasattr(owner, name), f"there is no {name}"
    return getattr(owner, name)


def check(line):
    """Raises unless all that the line allows still works."""
    line, _, bases = line.partition(" < ")
    path, bracket, arguments = line.partition("(")
    value = functools.reduce(member, path.split(".")[1:], sl)
    for base in filter(None, bases.split(", ")):
        assert issubclass(value, getattr(sl, base, None) or getattr(builtins, base)), base
    if bracket:
        names = {}
        exec(f"def promised({arguments}: ...", names)
        check_signature(signature(names["promised"]).parameters, signature(value).parameters)


def check_signature(old, new):
    for place, was in enumerate(old.values()):
        assert was.name in new, f"{was.name} is gone"
        now = new[was.name]
        if was.kind is was.KEYWORD_ONLY:
            assert now.kind in (now.KEYWORD_ONLY, now.POSITIONAL_OR_KEYWORD), f"{was} has moved"
        elif was.kind is was.VAR_KEYWORD:
            assert now.kind is was.kind, f"{was} has moved"
        else:
            assert (now.kind, list(new).index(was.name)) == (was.kind, place), f"{was} has moved"
        assert was.default in (was.empty, now.default), f"{was} has another default"
    for now in new.values():
        optional = now.default is not now.empty or now.kind in (now.VAR_POSITIONAL, now.VAR_KEYWORD)
        assert optional or now.name in old, f"{now.name} is new, and has no default"


if __name__ == "__main__":
    print("\n".join(lines()))
