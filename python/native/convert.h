// Values between C++ and Python. All of this needs the GIL.
#pragma once

#include <google/protobuf/message.h>

#include <concepts>
#include <initializer_list>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "native/object.h"
#include "singa-like/core/sparse_rows.h"
#include "singa-like/core/tensor_math.h"
#include "singa-like/model/metric.h"

namespace singa::python {

struct TensorObject;

/// A string that is `bytes` in Python. Any other is `str`, whose bytes outside UTF-8 are
/// surrogates, as they are in Python's paths.
struct Bytes {
  std::string value;
};

// To Python. An empty tensor is None, and settings and metrics are dicts of what is set.

inline Object ToPython(Object object) { return object ? std::move(object) : None(); }
inline Object ToPython(bool value) { return Own(PyBool_FromLong(static_cast<long>(value))); }
inline Object ToPython(double value) { return Own(PyFloat_FromDouble(value)); }
template <std::integral T>
Object ToPython(T value) {
  return Own(std::signed_integral<T> ? PyLong_FromLongLong(value)
                                     : PyLong_FromUnsignedLongLong(value));
}
Object ToPython(std::string_view text);
inline Object ToPython(const char* text) { return ToPython(std::string_view(text)); }
Object ToPython(const Bytes& bytes);
Object ToPython(const Tensor& tensor);
/// An axis that varies is −1.
Object ToPython(const Shape& shape);
Object ToPython(const google::protobuf::Message& conf);
Object ToPython(const Metrics& metrics);

template <class T>
Object ToPython(const std::optional<T>& value) {
  return value ? ToPython(*value) : None();
}

template <class T>
Object ToPython(const std::vector<T>& values) {
  Object list = Own(PyList_New(0));
  for (const T& value : values) {
    if (PyList_Append(list.get(), ToPython(value).get()) != 0) throw PythonError();
  }
  return list;
}

template <class T>
Object ToPython(const std::map<std::string, T>& values) {
  Object dict = Own(PyDict_New());
  for (const auto& [key, value] : values) {
    if (PyDict_SetItem(dict.get(), ToPython(key).get(), ToPython(value).get()) != 0)
      throw PythonError();
  }
  return dict;
}

template <class A, class B>
Object ToPython(const std::pair<A, B>& pair) {
  return Own(PyTuple_Pack(2, ToPython(pair.first).get(), ToPython(pair.second).get()));
}

/// A dict with fixed keys: Dict({{"epoch", 3}, {"train", metrics}}).
struct Entry {
  template <class T>
  Entry(const char* name, const T& any) : key(name), value(ToPython(any)) {}

  const char* key;
  Object value;
};
Object Dict(std::initializer_list<Entry> entries);

// From Python. The wrong kind of object is a TypeError.

inline void Read(PyObject* object, Object* out) {
  *out = object == Py_None ? nullptr : Borrow(object);
}
void Read(PyObject* object, bool* out);
void Read(PyObject* object, double* out);
void Read(PyObject* object, std::string* out);
void Read(PyObject* object, Bytes* out);
/// From a Tensor, or from what its constructor takes. None is an empty one.
void Read(PyObject* object, Tensor* out);
/// The object itself, and the tensor within one that may be written to.
void Read(PyObject* object, TensorObject** out);
void Read(PyObject* object, Tensor** out);
Operand OperandFrom(PyObject* object);
/// From one axis, several, or None for all.
void Read(PyObject* object, Axes* out);
/// From an index, or (index, value).
void Read(PyObject* object, Feature* out);
/// From a dict of its fields, in which None is unset and one value can stand for a list, from
/// protobuf text, or from its type's name. A fault is an InputError that names the field.
void Read(PyObject* object, google::protobuf::Message* out);

template <std::integral T>
void Read(PyObject* object, T* out) {
  if (int overflow = 0; PyLong_CheckExact(object)) {
    const int64_t value = PyLong_AsLongLongAndOverflow(object, &overflow);
    *out = static_cast<T>(value);
    if (overflow == 0 && std::in_range<T>(value)) return;
  }
  const Object number = Own(PyNumber_Index(object));
  const auto above = [](const Object& a, const Object& b) {
    return PyObject_RichCompareBool(a.get(), b.get(), Py_GT) != 0;
  };
  using Limits = std::numeric_limits<T>;
  if (above(ToPython(Limits::min()), number) || above(number, ToPython(Limits::max()))) {
    Reject("expected a whole number from {} to {}, got {}", Limits::min(), Limits::max(),
           PyUnicode_AsUTF8(Own(PyObject_Str(number.get())).get()));
  }
  *out = static_cast<T>(std::signed_integral<T> ? PyLong_AsLongLong(number.get())
                                                : PyLong_AsUnsignedLongLong(number.get()));
}

template <class T>
  requires std::is_enum_v<T>
void Read(PyObject* object, T* out) {
  int number = 0;
  Read(object, &number);
  *out = static_cast<T>(number);
}

/// The items of any iterable.
std::vector<Object> ItemsOf(PyObject* object);

template <class T>
void Read(PyObject* object, std::vector<T>* out);

template <class A, class B>
void Read(PyObject* object, std::pair<A, B>* out) {
  const std::vector<Object> items = ItemsOf(object);
  Require(items.size() == 2, "expected a pair, got {} items", items.size());
  Read(items[0].get(), &out->first);
  Read(items[1].get(), &out->second);
}

template <class T>
void Read(PyObject* object, std::map<std::string, T>* out) {
  std::vector<std::pair<std::string, T>> items;
  Read(Own(PyMapping_Items(object)).get(), &items);
  *out = {items.begin(), items.end()};
}

template <class T>
void Read(PyObject* object, std::vector<T>* out) {
  out->clear();
  if (PyTuple_CheckExact(object)) {  // Which nothing can change meanwhile.
    out->reserve(PyTuple_Size(object));
    for (Py_ssize_t i = 0; i < PyTuple_Size(object); ++i)
      Read(PyTuple_GetItem(object, i), &out->emplace_back());
    return;
  }
  for (const Object& item : ItemsOf(object)) Read(item.get(), &out->emplace_back());
}

template <class T>
T As(const Object& object) {
  T value{};
  Read(object.get(), &value);
  return value;
}

/// callable(arguments...), and object.name(arguments...).
template <class... Arguments>
Object Call(const Object& callable, const Arguments&... arguments) {
  return Own(PyObject_CallFunctionObjArgs(callable.get(), ToPython(arguments).get()..., nullptr));
}
template <class... Arguments>
Object CallMethod(const Object& object, const char* name, const Arguments&... arguments) {
  return Call(Own(PyObject_GetAttrString(object.get(), name)), arguments...);
}

}  // namespace singa::python
