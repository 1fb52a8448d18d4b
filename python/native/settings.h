#pragma once

#include "native/object.h"

namespace singa::python {

/// {message: {field: {"type", "repeated", "default"}}} for JobConf, ModelInfo and all within them.
/// A type is "int", "float", "bool", "str", a message's name or, for an enum, the list of its
/// names.
Object Schema();

/// A list of {"type", "settings"} for the built-in layers; `settings` is the layer's field of
/// LayerConf, or "".
Object LayerTypes();

}  // namespace singa::python
