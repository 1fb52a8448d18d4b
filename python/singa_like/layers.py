"""Layers: a class for each of the library's types, and `Layer` for writing your own.

A class's keywords are the fields of its settings in a job, and those that all layers have.
"""

from typing import TYPE_CHECKING

from . import _built_in_layer, _native
from ._python_layer import Layer

__all__ = ["Layer"]

for _row in _native.layer_types():
    _class = _built_in_layer.define(_row["type"], _row["settings"], __name__)
    globals()[_class.__name__] = _class
    __all__ += [_class.__name__]  # noqa: PLE0604

# Only an import makes one, so it is not listed.
Onnx = _built_in_layer.define("onnx", "onnx_conf", __name__)

if TYPE_CHECKING:  # A built package has a stub with each class.

    def __getattr__(name: str) -> type[_built_in_layer.BuiltInLayer]: ...
