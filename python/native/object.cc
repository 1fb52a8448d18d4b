#include "native/object.h"

#include <cstring>
#include <new>
#include <optional>

#include "core/group/transport.h"
#include "singa-like/core/log.h"
#include "singa-like/model/net.h"

namespace singa::python {
namespace {

// They live as long as the process.
PyObject* error_type = nullptr;
PyObject* input_error_type = nullptr;
PyObject* index_error_type = nullptr;
PyObject* divergence_type = nullptr;
PyObject* peer_stopped_type = nullptr;

PyObject* AddException(PyObject* module, const std::string& name, const char* doc,
                       PyObject* bases) {
  PyObject* type = PyErr_NewExceptionWithDoc(("singa_like." + name).c_str(), doc, bases, nullptr);
  if (PyModule_AddObjectRef(module, name.c_str(), type) != 0) throw PythonError();
  return type;
}

// A message may quote a file's bytes.
PyObject* NewMessage(const char* text) {
  return PyUnicode_DecodeUTF8(text, static_cast<Py_ssize_t>(std::strlen(text)), "backslashreplace");
}

void SetError(PyObject* type, const char* text) {
  PyObject* message = NewMessage(text);
  if (message != nullptr) PyErr_SetObject(type, message);
  Py_XDECREF(message);
}

}  // namespace

Object Own(PyObject* result) {
  if (result == nullptr) throw PythonError();
  return {result, [](PyObject* object) {
            if (Py_IsInitialized() == 0) return;  // At exit, the library's statics outlive Python.
            std::optional<Gil> gil;
            if (PyGILState_Check() == 0) gil.emplace();
            DropReference(object);
          }};
}

Object Borrow(PyObject* object) { return Own(Py_XNewRef(object)); }

PythonError::PythonError() {
  PyObject* type = nullptr;
  PyObject* value = nullptr;
  PyObject* traceback = nullptr;
  PyErr_Fetch(&type, &value, &traceback);
  PyErr_NormalizeException(&type, &value, &traceback);
  if (traceback != nullptr) PyException_SetTraceback(value, traceback);
  Py_XDECREF(type);
  Py_XDECREF(traceback);
  if (value != nullptr) exception_ = Own(value);
}

bool PythonError::IsInputError() const { return Is(input_error_type); }
bool PythonError::IsPeerStopped() const { return Is(peer_stopped_type); }

void PythonError::Raise() const {
  if (!exception_) return SetError(PyExc_SystemError, what());
  PyErr_SetObject(PyExceptionInstance_Class(exception_.get()), exception_.get());
}

void AddExceptions(PyObject* module) {
  error_type = AddException(module, "Error", "Any failure of singa-like.", PyExc_RuntimeError);
  input_error_type = AddException(module, "InputError", "A wrong call, setting or file.",
                                  Own(PyTuple_Pack(2, error_type, PyExc_ValueError)).get());
  index_error_type = AddException(module, "TensorIndexError", "An index that is outside its axis.",
                                  Own(PyTuple_Pack(2, input_error_type, PyExc_IndexError)).get());
  divergence_type =
      AddException(module, "DivergenceError",
                   "A loss that is not finite. The net is as it was before that step.", error_type);
  peer_stopped_type =
      AddException(module, "PeerStoppedError",
                   "Another process has failed; Group.together raises the cause.", error_type);
  SetWarningHandler([](const std::string& message) {
    const Gil gil;
    if (PyErr_WarnFormat(PyExc_UserWarning, 2, "%U", Own(NewMessage(message.c_str())).get()) != 0)
      throw PythonError();
  });
}

void RaiseCurrent() {
  try {
    throw;
  } catch (const PythonError& error) {
    error.Raise();
  } catch (const IndexError& error) {
    SetError(index_error_type, error.what());
  } catch (const InputError& error) {
    SetError(input_error_type, error.what());
  } catch (const DivergenceError& error) {
    SetError(divergence_type, error.what());
  } catch (const PeerStopped& error) {
    SetError(peer_stopped_type, error.what());
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    SetError(error_type, error.what());
  }
}

}  // namespace singa::python
