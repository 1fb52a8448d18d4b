#include "check/composed_device.h"

#include "core/device/backend.h"

namespace singa::check {
namespace {

class CoreBackend final : public Backend {
 public:
  const std::string& name() const override { return cpu_.name(); }
  std::string description() const override { return "the CPU's core operations"; }
  bool is_host() const override { return true; }
  size_t available_bytes() override { return cpu_.available_bytes(); }
  void* Allocate(size_t bytes) override { return cpu_.Allocate(bytes); }
  void Free(void* memory, size_t bytes) noexcept override { cpu_.Free(memory, bytes); }
  void NoteLent(void* memory, size_t bytes) override { cpu_.NoteLent(memory, bytes); }
  void Upload(const void* from, void* to, size_t bytes) override { cpu_.Upload(from, to, bytes); }
  void Download(const void* from, void* to, size_t bytes) override {
    cpu_.Download(from, to, bytes);
  }
  void Synchronize() override {}

  void Copy(const Tensor& x, Tensor& out) override { cpu_.Copy(x, out); }
  void Fill(const void* value, Tensor& out) override { cpu_.Fill(value, out); }
  void Map(MapOp op, const Operand& x, const Operand& y, double a, double b, Tensor& out) override {
    cpu_.Map(op, x, y, a, b, out);
  }
  void MapIntegers(MapOp op, const Operand& x, const Operand& y, Tensor& out,
                   Tensor& overflowed) override {
    cpu_.MapIntegers(op, x, y, out, overflowed);
  }
  void Select(const Tensor& mask, const Tensor& x, const Tensor& y, Tensor& out) override {
    cpu_.Select(mask, x, y, out);
  }
  void Random(Distribution distribution, double a, double b, const RandomKey& key, uint64_t first,
              Tensor& out) override {
    cpu_.Random(distribution, a, b, key, first, out);
  }
  void Reduce(ReduceOp op, const AxisSplit& split, const Tensor& x, Tensor& out) override {
    cpu_.Reduce(op, split, x, out);
  }
  void MatMul(double alpha, const Tensor& a, const Tensor& b, const Tensor& bias, double beta,
              Tensor& c) override {
    cpu_.MatMul(alpha, a, b, bias, beta, c);
  }
  void Gather(const Tensor& x, const Tensor& indices, Tensor& out) override {
    cpu_.Gather(x, indices, out);
  }
  void Scatter(const Tensor& values, const Tensor& indices, bool add, Tensor& out) override {
    cpu_.Scatter(values, indices, add, out);
  }
  void SortRows(const Tensor& x, bool descending, Tensor& places) override {
    cpu_.SortRows(x, descending, places);
  }

 private:
  CppCPU device_{{.threads = 1}};
  Backend& cpu_ = DeviceAccess::BackendOf(device_);
};

struct ComposedDevice final : Device {
  ComposedDevice() : Device(std::make_shared<CoreBackend>()) {}
};

}  // namespace

std::shared_ptr<Device> NewComposedDevice() { return std::make_shared<ComposedDevice>(); }

}  // namespace singa::check
