#pragma once

#include <Python.h>

namespace singa::python {

/// Adds the tensor operations and automatic differentiation to the module. Each takes all of its
/// arguments by position; the package gives them their names and defaults.
void AddOperations(PyObject* module);

}  // namespace singa::python
