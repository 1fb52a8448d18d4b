#include "native/convert.h"

namespace singa::python {
namespace {

[[noreturn]] void RejectType(const char* expected, PyObject* object) {
  PyErr_Format(PyExc_TypeError, "expected %s, got %s", expected, Py_TYPE(object)->tp_name);
  throw PythonError();
}

}  // namespace

Object ToPython(std::string_view text) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size goes with it.
  return Own(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "surrogateescape"));
}

Object ToPython(const Bytes& bytes) {
  return Own(PyBytes_FromStringAndSize(bytes.value.data(), std::ssize(bytes.value)));
}

Object ToPython(const Shape& shape) {
  Object list = Own(PyList_New(std::ssize(shape)));
  for (Py_ssize_t i = 0; const size_t size : shape) {
    PyObject* item = size == kVaries ? PyLong_FromLong(-1) : PyLong_FromSize_t(size);
    if (item == nullptr) throw PythonError();
    PyList_SetItem(list.get(), i++, item);
  }
  return list;
}

Object ToPython(const Metrics& metrics) {
  std::vector<std::optional<double>> class_iou;
  class_iou.reserve(metrics.overlaps.size());
  for (const Overlap& overlap : metrics.overlaps) class_iou.push_back(overlap.iou());
  const Object targets = Own(PyDict_New());
  for (const auto& [name, rmse, mae, r2] : metrics.targets) {
    const Object errors = Dict({{"rmse", rmse}, {"mae", mae}, {"r2", r2}});
    if (PyDict_SetItem(targets.get(), ToPython(name).get(), errors.get()) != 0) throw PythonError();
  }
  return Dict({{"samples", metrics.samples},
               {"loss", metrics.loss},
               {"accuracy", metrics.accuracy},
               {"rmse", metrics.rmse},
               {"perplexity", metrics.perplexity()},
               {"pixels", metrics.pixels},
               {"iou", metrics.iou()},
               {"class_iou", class_iou.empty() ? None() : ToPython(class_iou)},
               {"auc", metrics.auc},
               {"f1", metrics.f1},
               {"mae", metrics.mae},
               {"r2", metrics.r2},
               {"targets", metrics.targets.empty() ? None() : targets}});
}

Object Dict(std::initializer_list<Entry> entries) {
  Object dict = Own(PyDict_New());
  for (const Entry& entry : entries) {
    if (PyDict_SetItemString(dict.get(), entry.key, entry.value.get()) != 0) throw PythonError();
  }
  return dict;
}

void Read(PyObject* object, bool* out) {
  if (PyNumber_Check(object) == 0) RejectType("True or False", object);  // "false" would be true.
  const int truth = PyObject_IsTrue(object);
  if (truth < 0) throw PythonError();
  *out = truth != 0;
}

void Read(PyObject* object, double* out) {
  *out = PyFloat_AsDouble(object);
  if (PyErr_Occurred() != nullptr) throw PythonError();
}

void Read(PyObject* object, std::string* out) {
  const Object text =
      PyObject_HasAttrString(object, "__fspath__") != 0 ? Own(PyOS_FSPath(object)) : Borrow(object);
  if (PyUnicode_Check(text.get()) == 0) RejectType("a str", object);
  *out = As<Bytes>(Own(PyUnicode_AsEncodedString(text.get(), "utf-8", "surrogateescape"))).value;
  Require(out->find('\0') == std::string::npos,
          "a name, path or setting cannot hold a null character");
}

void Read(PyObject* object, Bytes* out) {
  if (PyObject_CheckBuffer(object) == 0) RejectType("bytes", object);
  const Object bytes = Own(PyBytes_FromObject(object));
  out->value.assign(PyBytes_AsString(bytes.get()), PyBytes_Size(bytes.get()));
}

void Read(PyObject* object, Axes* out) {
  if (object == Py_None) return void(*out = {});
  std::vector<int64_t> axes(1);
  PyList_Check(object) || PyTuple_Check(object) || PyRange_Check(object)
      ? Read(object, &axes)
      : Read(object, axes.data());
  *out = axes;
}

void Read(PyObject* object, Feature* out) {
  std::pair<int32_t, double> pair = {0, 1};
  if (PySequence_Check(object) != 0) {
    Read(object, &pair);
  } else {
    Read(object, &pair.first);
  }
  *out = {pair.first, pair.second};
}

std::vector<Object> ItemsOf(PyObject* object) {
  if (PyUnicode_Check(object) != 0) RejectType("a list", object);
  const Object list = Own(PySequence_List(object));
  std::vector<Object> items(PyList_Size(list.get()));
  for (Py_ssize_t i = 0; Object & item : items) item = Borrow(PyList_GetItem(list.get(), i++));
  return items;
}

}  // namespace singa::python
