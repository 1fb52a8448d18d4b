// The Python object that holds a Tensor. The package's class Tensor derives from its type.
//
// A small operation takes about a microsecond, which is less than SWIG's wrappers and a handover of
// the GIL would. So tensors and their operations use Python's C API directly.
#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <tuple>
#include <type_traits>

#include "native/convert.h"

namespace singa::python {

struct TensorObject {
  PyObject base;
  PyObject* weak_references;
  bool readonly;
  Tensor tensor;
  /// The leaf that it was before requires_grad was turned off, and is again when that is turned on.
  Tensor frozen;
  /// Its earlier memory, if NumPy may still point into that.
  std::vector<Tensor> exported;
};

/// Null for any other object.
TensorObject* AsTensorObject(PyObject* object);
/// A new reference. An empty tensor is None.
PyObject* NewTensorObject(Tensor tensor);

/// Adds the type TensorBase to the module.
void AddTensorType(PyObject* module);
/// Gives the package's class, and its functions that convert an operand and an index.
void RegisterTensorClass(const Object& type, const Object& as_operand, const Object& as_index);

/// Whether work on it is worth a handover of the GIL.
inline bool IsHeavy(const Tensor& x) {
  return x.Size() > 16384 || (!x.empty() && !x.device()->is_host());
}
inline bool IsHeavy(const Operand& x) { return IsHeavy(x.tensor); }
inline bool IsHeavy(const std::vector<Tensor>& all) {
  return std::ranges::any_of(all, [](const Tensor& x) { return IsHeavy(x); });
}
template <class T>
bool IsHeavy(const T& /*setting*/) {
  return false;
}

template <class Work>
auto RunMaybeWithoutGil(bool heavy, const Work& work) {
  std::optional<WithoutGil> released;
  if (heavy) released.emplace();
  return work();
}

/// Makes the tensors in `result` read-only if they are views of an argument that is.
void InheritReadOnly(PyObject* result, std::span<PyObject* const> arguments);

/// Calls work(), which returns a new reference, and turns a C++ exception into Python's.
template <class Result, class Work>
Result Guarded(Result failure, const Work& work) {
  try {
    return work();
  } catch (...) {
    RaiseCurrent();
    return failure;
  }
}

/// Python's entry to a lambda without captures, whose parameters are converted by their types.
template <class Lambda, class Signature = decltype(&Lambda::operator())>
struct Binding;

template <class Lambda, class Result, class... Parameters>
struct Binding<Lambda, Result (Lambda::*)(Parameters...) const> {
  template <class T>
  static T Converted(PyObject* object) {
    if constexpr (std::is_same_v<T, Operand>) {
      return OperandFrom(object);
    } else {
      T value{};
      Read(object, &value);
      return value;
    }
  }

  static PyObject* Call(PyObject* /*module*/, PyObject* const* given, Py_ssize_t count) {
    return Guarded<PyObject*>(nullptr, [&] {
      Require(count == sizeof...(Parameters), "expected {} arguments, got {}",
              sizeof...(Parameters), count);
      auto values = [&]<size_t... kPlaces>(std::index_sequence<kPlaces...>) {
        return std::tuple<std::decay_t<Parameters>...>{
            Converted<std::decay_t<Parameters>>(given[kPlaces])...};
      }(std::index_sequence_for<Parameters...>());
      const bool heavy =
          std::apply([](const auto&... each) { return (IsHeavy(each) || ...); }, values);
      const auto work = [&] { return std::apply(Lambda(), values); };
      PyObject* result = nullptr;
      if constexpr (std::is_void_v<Result>) {
        work();  // It writes to an object, which only the GIL guards.
        result = Py_NewRef(Py_None);
      } else if constexpr (std::is_same_v<Result, Tensor>) {
        result = NewTensorObject(RunMaybeWithoutGil(heavy, work));
      } else {
        result = Py_NewRef(ToPython(RunMaybeWithoutGil(heavy, work)).get());
      }
      InheritReadOnly(result, {given, static_cast<size_t>(count)});
      return result;
    });
  }
};

template <class Lambda>
PyMethodDef Define(const char* name, Lambda /*function*/) {
  // Python's table has one pointer type for all calling conventions.
  // NOLINTNEXTLINE(bugprone-casting-through-void)
  return {name, reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(&Binding<Lambda>::Call)),
          METH_FASTCALL, nullptr};
}

}  // namespace singa::python
