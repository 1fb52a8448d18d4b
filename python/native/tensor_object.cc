#include "native/tensor_object.h"

#include <structmember.h>

#include <memory>

#include "core/tensor/access.h"
#include "core/tensor/promotion.h"
#include "singa-like/core/tensor_index.h"

namespace singa::python {
namespace {

// They live as long as the process.
PyTypeObject* base_type = nullptr;
PyTypeObject* tensor_class = nullptr;
PyObject* operand_converter = nullptr;
PyObject* index_converter = nullptr;

TensorObject& Self(PyObject* object) { return *reinterpret_cast<TensorObject*>(object); }

PyObject* Allocate(PyTypeObject* type, Tensor tensor) {
  PyObject* object = type->tp_alloc(type, 0);
  if (object == nullptr) throw PythonError();
  std::construct_at(&Self(object).tensor, std::move(tensor));
  std::construct_at(&Self(object).frozen);
  std::construct_at(&Self(object).exported);
  return object;
}

// TensorBase.__new__(cls, tensor, readonly)
PyObject* New(PyTypeObject* type, PyObject* arguments, PyObject* /*keywords*/) {
  PyObject* source = nullptr;
  int readonly = 0;
  if (PyArg_ParseTuple(arguments, "O!p", base_type, &source, &readonly) == 0) return nullptr;
  return Guarded<PyObject*>(nullptr, [&] {
    PyObject* object = Allocate(type, Self(source).tensor);
    Self(object).readonly = readonly != 0;
    return object;
  });
}

void Deallocate(PyObject* object) {
  PyTypeObject* type = Py_TYPE(object);
  if (Self(object).weak_references != nullptr) PyObject_ClearWeakRefs(object);
  std::destroy_at(&Self(object).tensor);
  std::destroy_at(&Self(object).frozen);
  std::destroy_at(&Self(object).exported);
  type->tp_free(object);
  Py_DECREF(type);
}

// An operand that had to be converted goes to the device of the tensor beside it.
Operand OperandBeside(PyObject* object, PyObject* other) {
  Operand operand = OperandFrom(object);
  if (!operand.is_tensor || AsTensorObject(object) != nullptr) return operand;
  const auto& device = Self(other).tensor.device();
  if (!device->is_host()) operand.tensor.ToDevice(device);
  return operand;
}

template <class Work>
PyObject* Binary(PyObject* left, PyObject* right, const Work& work) {
  return Guarded<PyObject*>(nullptr, [&] {
    const Operand x = OperandBeside(left, right);
    const Operand y = OperandBeside(right, left);
    return NewTensorObject(
        RunMaybeWithoutGil(IsHeavy(x) || IsHeavy(y), [&] { return work(x, y); }));
  });
}

template <MapOp kOp>
PyObject* Arithmetic(PyObject* left, PyObject* right) {
  return Binary(left, right,
                [](const Operand& x, const Operand& y) { return MapPromoted(kOp, x, y); });
}

template <MapOp kOp>
PyObject* InPlace(PyObject* left, PyObject* right) {
  return Guarded<PyObject*>(nullptr, [&] {
    Tensor* x = nullptr;
    Read(left, &x);
    MapPromotedInPlace(kOp, x, OperandBeside(right, left));
    return Py_NewRef(left);
  });
}

template <PyObject* (*kPower)(PyObject*, PyObject*)>
PyObject* WithoutModulus(PyObject* base, PyObject* exponent, PyObject* modulus) {
  return modulus == Py_None ? kPower(base, exponent) : Py_NewRef(Py_NotImplemented);
}

PyObject* Product(PyObject* left, PyObject* right) {
  return Binary(left, right, [](const Operand& x, const Operand& y) {
    Require(x.is_tensor && y.is_tensor, "@ takes two tensors with axes, got a number");
    return MatMul(x.tensor, y.tensor);
  });
}

template <Tensor (*kLogic)(const Tensor&, const Tensor&)>
PyObject* Logic(PyObject* left, PyObject* right) {
  return Binary(left, right, [](const Operand& x, const Operand& y) {
    const auto mask = [](const Operand& own, const Operand& other) {
      return AsMask(own.is_tensor ? own.tensor : Full({}, own, other.tensor.device()));
    };
    return kLogic(mask(x, y), mask(y, x));
  });
}

PyObject* Negative(PyObject* self) {
  return Arithmetic<MapOp::kMultiply>(self, ToPython(-1).get());
}

PyObject* Invert(PyObject* self) {
  return Guarded<PyObject*>(nullptr,
                            [&] { return NewTensorObject(LogicalNot(AsMask(Self(self).tensor))); });
}

PyObject* Compare(PyObject* self, PyObject* other, int relation) {
  const bool numeric = PyFloat_Check(other) || PyLong_Check(other) || PyList_Check(other) ||
                       PyTuple_Check(other) || PyObject_HasAttrString(other, "__array__") != 0;
  if (relation == Py_LT) return Arithmetic<MapOp::kLess>(self, other);
  if (relation == Py_LE) return Arithmetic<MapOp::kLessEqual>(self, other);
  if (relation == Py_GT) return Arithmetic<MapOp::kLess>(other, self);
  if (relation == Py_GE) return Arithmetic<MapOp::kLessEqual>(other, self);
  if (!numeric) return Py_NewRef(Py_NotImplemented);
  return relation == Py_EQ ? Arithmetic<MapOp::kEqual>(self, other)
                           : Arithmetic<MapOp::kNotEqual>(self, other);
}

IndexKey KeyFrom(PyObject* key) {
  if (key == Py_None) return NewAxis{};
  if (key == Py_Ellipsis) return Ellipsis{};
  if (const TensorObject* tensor = AsTensorObject(key)) return tensor->tensor;
  if (PySlice_Check(key)) {
    Py_ssize_t begin = 0;
    Py_ssize_t end = 0;
    Py_ssize_t step = 0;
    if (PySlice_Unpack(key, &begin, &end, &step) != 0) throw PythonError();
    return Range{begin, end, step};
  }
  if (!PyLong_CheckExact(key)) return KeyFrom(Own(PyObject_CallOneArg(index_converter, key)).get());
  const Py_ssize_t index = PyNumber_AsSsize_t(key, PyExc_IndexError);
  if (index == -1 && PyErr_Occurred() != nullptr) throw PythonError();
  return index;
}

std::vector<IndexKey> KeysFrom(PyObject* key) {
  if (!PyTuple_Check(key)) return {KeyFrom(key)};
  std::vector<IndexKey> keys(PyTuple_Size(key));
  for (Py_ssize_t i = 0; IndexKey & each : keys) each = KeyFrom(PyTuple_GetItem(key, i++));
  return keys;
}

PyObject* GetItem(PyObject* self, PyObject* key) {
  return Guarded<PyObject*>(nullptr, [&] {
    const std::vector<IndexKey> keys = KeysFrom(key);
    const Tensor& x = Self(self).tensor;
    const bool gathers = std::ranges::any_of(
        keys, [](const IndexKey& each) { return std::holds_alternative<Tensor>(each); });
    PyObject* result = NewTensorObject(
        gathers && IsHeavy(x) ? RunMaybeWithoutGil(true, [&, own = x] { return Index(own, keys); })
                              : Index(x, keys));
    InheritReadOnly(result, {&self, 1});
    return result;
  });
}

int SetItem(PyObject* self, PyObject* key, PyObject* values) {
  return Guarded(-1, [&] {
    Require(values != nullptr, "a tensor's elements cannot be deleted");
    Tensor* x = nullptr;
    Read(self, &x);
    IndexAssign(x, KeysFrom(key), OperandFrom(values));
    return 0;
  });
}

template <class Lambda>
PyGetSetDef Property(const char* name, const char* doc, Lambda /*get*/, setter set = nullptr) {
  const auto get = [](PyObject* self, void* /*closure*/) {
    return Guarded<PyObject*>(nullptr,
                              [&] { return Py_NewRef(ToPython(Lambda()(Self(self))).get()); });
  };
  return {name, get, set, doc, nullptr};
}

int SetRequiresGrad(PyObject* object, PyObject* value, void* /*closure*/) {
  return Guarded(-1, [&] {
    TensorObject& self = Self(object);
    const bool wanted = As<bool>(Borrow(value != nullptr ? value : Py_False));
    if (wanted == self.tensor.requires_grad()) return 0;
    Require(self.tensor.is_leaf(), "only a leaf can stop requiring a gradient; use detach()");
    if (!wanted) self.frozen = self.tensor;
    if (wanted && self.frozen.SharesMemoryWith(self.tensor)) {
      self.tensor = std::exchange(self.frozen, {});
      self.tensor.set_grad({});  // A layer has gone on adding to it.
    }
    self.tensor.set_requires_grad(wanted);
    return 0;
  });
}

int SetGrad(PyObject* self, PyObject* value, void* /*closure*/) {
  return Guarded(-1, [&] {
    Self(self).tensor.set_grad(value != nullptr ? As<Tensor>(Borrow(value)) : Tensor());
    return 0;
  });
}

template <class Function>
PyType_Slot Slot(int id, Function* function) {
  return {id, reinterpret_cast<void*>(function)};
}

}  // namespace

TensorObject* AsTensorObject(PyObject* object) {
  return PyObject_TypeCheck(object, base_type) ? &Self(object) : nullptr;
}

PyObject* NewTensorObject(Tensor tensor) {
  return tensor.empty() ? Py_NewRef(Py_None) : Allocate(tensor_class, std::move(tensor));
}

Object ToPython(const Tensor& tensor) { return Own(NewTensorObject(tensor)); }

void Read(PyObject* object, Tensor* out) {
  if (const TensorObject* tensor = AsTensorObject(object)) {
    *out = tensor->tensor;
  } else {
    *out = object == Py_None
               ? Tensor()
               : As<Tensor>(Own(PyObject_CallOneArg(&tensor_class->ob_base.ob_base, object)));
  }
}

void Read(PyObject* object, TensorObject** out) {
  *out = AsTensorObject(object);
  Require(*out != nullptr, "expected a Tensor, got {}", Py_TYPE(object)->tp_name);
}

void Read(PyObject* object, Tensor** out) {
  TensorObject* self = nullptr;
  Read(object, &self);
  Require(!self->readonly,
          "this tensor is read-only; change a copy(), or a parameter with set_param()");
  *out = &self->tensor;
}

Operand OperandFrom(PyObject* object) {
  if (const TensorObject* tensor = AsTensorObject(object)) return tensor->tensor;
  if (PyFloat_Check(object)) return PyFloat_AsDouble(object);
  if (!PyLong_Check(object))
    return OperandFrom(Own(PyObject_CallOneArg(operand_converter, object)).get());
  int overflow = 0;
  const int64_t whole = PyLong_AsLongLongAndOverflow(object, &overflow);
  return overflow == 0 ? Operand(whole) : Operand(As<double>(Borrow(object)));
}

void InheritReadOnly(PyObject* result, std::span<PyObject* const> arguments) {
  for (Py_ssize_t i = 0; PyList_Check(result) && i < PyList_Size(result); ++i)
    InheritReadOnly(PyList_GetItem(result, i), arguments);
  TensorObject* made = AsTensorObject(result);
  for (PyObject* argument : arguments) {
    const TensorObject* source = made != nullptr ? AsTensorObject(argument) : nullptr;
    if (source != nullptr && source->readonly && made->tensor.SharesMemoryWith(source->tensor))
      made->readonly = true;
  }
}

void RegisterTensorClass(const Object& type, const Object& as_operand, const Object& as_index) {
  tensor_class = reinterpret_cast<PyTypeObject*>(Py_NewRef(type.get()));
  operand_converter = Py_NewRef(as_operand.get());
  index_converter = Py_NewRef(as_index.get());
}

void AddTensorType(PyObject* module) {
  using enum MapOp;
  using T = const TensorObject&;
  static std::array properties = {
      Property("shape", "The size of each axis.",
               [](T x) { return Own(PyList_AsTuple(ToPython(x.tensor.shape()).get())); }),
      Property("ndim", "The number of axes.", [](T x) { return x.tensor.nDim(); }),
      Property("size", "The number of elements.", [](T x) { return x.tensor.Size(); }),
      Property("readonly", "Whether it, its views and the arrays made from them refuse writes.",
               [](T x) { return x.readonly; }),
      Property("is_leaf", "Whether it is not the result of a recorded operation.",
               [](T x) { return x.tensor.is_leaf(); }),
      Property(
          "requires_grad", "Whether operations on it are recorded.",
          [](T x) { return x.tensor.requires_grad(); }, SetRequiresGrad),
      Property(
          "grad", "The sum of the gradients that backward has found for a leaf, or None.",
          [](T x) { return x.tensor.grad(); }, SetGrad),
      Property("_frozen", nullptr, [](T x) { return !x.frozen.empty(); }),
      Property("_type", nullptr, [](T x) { return static_cast<int>(x.tensor.data_type()); }),
      Property("_on_host", nullptr, [](T x) { return x.tensor.device()->is_host(); }),
      Property("_tracked", nullptr, [](T x) { return IsTracked(x.tensor); }),
      Property("_strides", nullptr, [](T x) { return x.tensor.stride(); }),
      Property("_address", nullptr,
               [](T x) { return reinterpret_cast<uintptr_t>(x.tensor.address()); }),
      PyGetSetDef{}};
  static std::array members = {
      PyMemberDef{"__weaklistoffset__", T_PYSSIZET, sizeof(PyObject), READONLY, nullptr},
      PyMemberDef{}};
  std::array slots = {Slot(Py_tp_new, New),
                      Slot(Py_tp_dealloc, Deallocate),
                      Slot(Py_tp_getset, properties.data()),
                      Slot(Py_tp_members, members.data()),
                      Slot(Py_tp_richcompare, Compare),
                      Slot(Py_tp_hash, PyBaseObject_Type.tp_hash),
                      Slot(Py_mp_subscript, GetItem),
                      Slot(Py_mp_ass_subscript, SetItem),
                      Slot(Py_nb_add, Arithmetic<kAdd>),
                      Slot(Py_nb_subtract, Arithmetic<kSubtract>),
                      Slot(Py_nb_multiply, Arithmetic<kMultiply>),
                      Slot(Py_nb_true_divide, Arithmetic<kDivide>),
                      Slot(Py_nb_floor_divide, Arithmetic<kFloorDivide>),
                      Slot(Py_nb_remainder, Arithmetic<kRemainder>),
                      Slot(Py_nb_power, WithoutModulus<Arithmetic<kPow>>),
                      Slot(Py_nb_inplace_add, InPlace<kAdd>),
                      Slot(Py_nb_inplace_subtract, InPlace<kSubtract>),
                      Slot(Py_nb_inplace_multiply, InPlace<kMultiply>),
                      Slot(Py_nb_inplace_true_divide, InPlace<kDivide>),
                      Slot(Py_nb_inplace_power, WithoutModulus<InPlace<kPow>>),
                      Slot(Py_nb_matrix_multiply, Product),
                      Slot(Py_nb_and, Logic<LogicalAnd>),
                      Slot(Py_nb_or, Logic<LogicalOr>),
                      Slot(Py_nb_xor, Logic<LogicalXor>),
                      Slot(Py_nb_negative, Negative),
                      Slot(Py_nb_invert, Invert),
                      PyType_Slot{}};
  PyType_Spec spec = {"singa_like._native.TensorBase", sizeof(TensorObject), 0,
                      Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots.data()};
  PyObject* type = PyType_FromSpec(&spec);
  if (PyModule_AddObjectRef(module, "TensorBase", type) != 0) throw PythonError();
  tensor_class = base_type = reinterpret_cast<PyTypeObject*>(type);
}

}  // namespace singa::python
