// Python objects, calls and exceptions, for C++ code that may run without the GIL.
#pragma once

#include <Python.h>

#include <exception>
#include <memory>

#include "native/gil.h"

namespace singa::python {

/// A reference that can be copied and dropped without the GIL.
using Object = std::shared_ptr<PyObject>;

/// Takes over what a call of Python's returned. For null it throws PythonError.
Object Own(PyObject* result);
Object Borrow(PyObject* object);
inline Object None() { return Borrow(Py_None); }

/// Carries the exception that is set through C++, which leaves it as it is.
class PythonError : public std::exception {
 public:
  PythonError();
  const char* what() const noexcept override { return "an exception in Python code"; }
  const Object& exception() const { return exception_; }
  bool Is(PyObject* type) const { return PyErr_GivenExceptionMatches(exception_.get(), type) != 0; }
  bool IsInputError() const;
  bool IsPeerStopped() const;
  void Raise() const;

 private:
  Object exception_;
};

/// Adds Error and its subclasses to the module, and turns our warnings into Python's.
void AddExceptions(PyObject* module);
/// Sets Python's exception from the C++ one that is being handled.
void RaiseCurrent();

}  // namespace singa::python
