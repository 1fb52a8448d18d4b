// Devices, tensors and their arithmetic.

%shared_ptr(Device)
%nodefaultctor Device;
class Device {
 public:
  const std::string& name() const;
  std::string description() const;
  bool is_host() const;
  void Sync();
  void ReleaseMemory();
  %extend {
    Object memory_use() const {
      const MemoryUse use = $self->memory_use();
      const Gil gil;
      return Dict({{"in_use", use.in_use}, {"peak", use.peak}, {"reserved", use.reserved}});
    }
  }
};

enum class Precision { kStrict, kTf32, kBfloat16 };

%inline %{
std::shared_ptr<Device> create_device(const std::string& name, int threads, Precision precision,
                                      bool winograd) {
  return Platform::CreateDevice(name, {threads, precision, winograd});
}
std::shared_ptr<Device> default_device() { return Platform::GetDefaultDevice(); }
Object list_devices() {
  const std::vector<DeviceInfo> devices = Platform::ListDevices();
  const Gil gil;
  std::vector<Object> rows;
  for (const DeviceInfo& each : devices) {
    rows.push_back(Dict({{"name", each.name}, {"available", each.available},
                         {"description", each.description}}));
  }
  return ToPython(rows);
}
%}

enum DataType { kFloat32, kFloat64, kInt, kUChar };
%feature("novaluewrapper") Tensor;
%converted(Tensor)

%nodefaultctor Tensor;
class Tensor {
 public:
  const Shape& shape() const;
  const Shape& stride() const;
  DataType data_type() const;
  std::shared_ptr<Device> device() const;
  bool SharesMemoryWith(const Tensor& other) const;
  void CopyData(const Tensor& source);
  Tensor Clone(std::shared_ptr<Device> device) const;
  Tensor AsType(DataType type) const;
  %extend {
    Tensor to(std::shared_ptr<Device> device) const {
      return $self->To(device ? device : Platform::GetDefaultDevice());
    }
    size_t address() const { return reinterpret_cast<uintptr_t>($self->address()); }
    Tensor reshape(const Shape& shape) const { return singa::Reshape(*$self, shape); }
    Tensor transpose(const Shape& axes) const { return Transpose(*$self, axes); }
    Tensor slice(size_t begin, size_t end, size_t axis) const {
      return SliceOn(*$self, begin, end, axis);
    }
  }
};

%{
Object singa::python::ToPython(const Tensor& tensor) {
  if (tensor.empty()) return None();
  PyObject* self = nullptr;  // SWIG's macro names it.
  return Own(SWIG_NewPointerObj(new Tensor(tensor), SWIGTYPE_p_Tensor, SWIG_POINTER_OWN));
}

void singa::python::Read(PyObject* object, Tensor* out) {
  void* tensor = nullptr;
  const int status = SWIG_ConvertPtr(object, &tensor, SWIGTYPE_p_Tensor, 0);
  Require(SWIG_IsOK(status), "expected a tensor, got {}", Py_TYPE(object)->tp_name);
  *out = tensor != nullptr ? *static_cast<Tensor*>(tensor) : Tensor();
}
%}

enum class MapOp {
  kAdd, kSubtract, kMultiply, kDivide, kPow, kMaximum, kMinimum, kLess, kLessEqual, kEqual,
  kAbs, kSign, kSqrt, kExp, kLog, kSigmoid, kTanh, kRelu
};
enum class ReduceOp { kSum, kMax, kMin, kArgMax };

Tensor Mult(const Tensor& a, const Tensor& b);

%inline %{
Tensor zeros(const Shape& shape, std::shared_ptr<Device> device, DataType type) {
  return Tensor(shape, device, type);
}
// `owner` keeps the memory at `address` alive. Strides count elements.
Tensor wrap(size_t address, const Shape& shape, const Shape& strides, DataType type,
            const Object& owner) {
  return Tensor::Wrap(reinterpret_cast<void*>(address), shape, strides, type, owner);
}
// Each operand is a tensor or, where that is None, the number beside it.
Tensor map(MapOp op, const Tensor& x, double x_number, const Tensor& y, double y_number) {
  return Map(op, x.empty() ? Operand(x_number) : x, y.empty() ? Operand(y_number) : y);
}
Tensor reduce(ReduceOp op, const Tensor& x, const Shape& axes) { return Reduce(op, x, axes); }
Tensor sparse_rows(const FeatureRows& rows) {
  SparseRows packed;
  for (const Features& row : rows) packed.AddRow(row);
  return packed;
}
%}
