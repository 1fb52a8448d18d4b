// Devices, and the work on tensors that involves one or that takes long. The rest is in native/ops.cc.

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

%inline %{
std::shared_ptr<Device> device_of(const Tensor& x) { return x.device(); }
Tensor to_device(const Tensor& x, std::shared_ptr<Device> device) { return x.To(device); }
Tensor zeros(const Shape& shape, std::shared_ptr<Device> device, DataType type) {
  return Tensor(shape, device, type);
}
Tensor arange(size_t count, std::shared_ptr<Device> device) { return Arange(count, device); }
// `owner` keeps the memory at `address` alive. Strides count elements.
Tensor wrap(size_t address, const Shape& shape, const Shape& strides, DataType type,
            const Object& owner) {
  return Tensor::Wrap(reinterpret_cast<void*>(address), shape, strides, type, owner);
}
// It writes even to a read-only tensor, which is how parameters are set.
void copy_data(const Tensor& destination, const Tensor& source) {
  destination.Detach().CopyData(source.Detach());
}
Tensor sparse_rows(const FeatureRows& rows) {
  SparseRows packed;
  for (const Features& row : rows) packed.AddRow(row);
  return packed;
}

void backward(const Tensor& y, const Tensor& gradient, bool retain_graph, bool create_graph) {
  Backward(y, {{gradient}, retain_graph, create_graph});
}
Tensors grad(const Tensors& outputs, const Tensors& inputs, const Tensors& gradients,
             bool retain_graph, bool create_graph, bool allow_unused) {
  return Grad(outputs, inputs, {gradients, retain_graph, create_graph, allow_unused});
}
%}
