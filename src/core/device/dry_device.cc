#include "core/device/dry_device.h"

#include <utility>

#include "core/device/backend.h"

namespace singa {
namespace {

class DryBackend final : public Backend {
 public:
  const std::string& name() const override { return name_; }
  std::string description() const override { return "a device that only counts bytes"; }
  bool is_host() const override { return false; }
  bool is_dry() const override { return true; }
  size_t available_bytes() override { return kEnd - next_; }

  // Addresses that differ, and that nothing reads.
  void* Allocate(size_t bytes) override {
    if (bytes > available_bytes()) return nullptr;
    return reinterpret_cast<void*>(std::exchange(next_, next_ + bytes));  // NOLINT(*-int-to-ptr)
  }
  void Synchronize() override {}

  // NOLINTBEGIN(readability-named-parameter)
  void Download(const void*, void*, size_t) override {}
  void Free(void*, size_t) noexcept override {}
  void Upload(const void*, void*, size_t) override {}
  void Copy(const Tensor&, Tensor&) override {}
  void Fill(const void*, Tensor&) override {}
  void Map(MapOp, const Operand&, const Operand&, double, double, Tensor&) override {}
  void MapIntegers(MapOp, const Operand&, const Operand&, Tensor&, Tensor&) override {}
  void Select(const Tensor&, const Tensor&, const Tensor&, Tensor&) override {}
  void Random(Distribution, double, double, const RandomKey&, uint64_t, Tensor&) override {}
  void Reduce(ReduceOp, const AxisSplit&, const Tensor&, Tensor&) override {}
  void MatMul(double, const Tensor&, const Tensor&, const Tensor&, double, Tensor&) override {}
  void Gather(const Tensor&, const Tensor&, Tensor&) override {}
  void Scatter(const Tensor&, const Tensor&, bool, Tensor&) override {}
  void SortRows(const Tensor&, bool, Tensor&) override {}
  // NOLINTEND(readability-named-parameter)

 private:
  static constexpr uintptr_t kEnd = uintptr_t{1} << 62U;

  std::string name_ = "any device";
  uintptr_t next_ = 4096;
};

struct DryDevice final : Device {
  DryDevice() : Device(std::make_shared<DryBackend>()) {}
};

}  // namespace

std::shared_ptr<Device> NewDryDevice() { return std::make_shared<DryDevice>(); }

bool IsDry(const Device& device) { return DeviceAccess::BackendOf(device).is_dry(); }

}  // namespace singa
