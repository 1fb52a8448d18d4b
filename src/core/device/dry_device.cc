#include "core/device/dry_device.h"

#include <cstring>

#include "core/device/backend.h"

namespace singa {
namespace {

class DryBackend final : public Backend {
 public:
  const std::string& name() const override { return name_; }
  std::string description() const override { return "a device that only counts bytes"; }
  bool is_host() const override { return false; }
  size_t available_bytes() override { return kEnd - next_; }

  // Addresses that differ, and that nothing reads.
  void* Allocate(size_t bytes) override {
    if (bytes > available_bytes()) return nullptr;
    return reinterpret_cast<void*>(std::exchange(next_, next_ + bytes));  // NOLINT(*-int-to-ptr)
  }
  void Synchronize() override {}

  // NOLINTBEGIN(readability-named-parameter)
  void Download(const void*, void* host, size_t bytes) override { std::memset(host, 0, bytes); }
  void Free(void*, size_t) noexcept override {}
  void Upload(const void*, void*, size_t) override {}
  void Copy(const Tensor&, Tensor&) override {}
  void Fill(double, Tensor&) override {}
  void Map(MapOp, const Operand&, const Operand&, double, double, Tensor&) override {}
  void Random(Distribution, double, double, const RandomKey&, uint64_t, Tensor&) override {}
  void GatherRows(const Tensor&, const Tensor&, Tensor&) override {}
  void Reduce(ReduceOp, const AxisSplit&, const Tensor&, Tensor&) override {}
  void MatMul(double, const Tensor&, const Tensor&, const Tensor&, double, Tensor&) override {}
  void SparseProduct(const Tensor&, const Tensor&, const Tensor&, Tensor&) override {}
  void SparseWeightGradient(const Tensor&, const Tensor&, Tensor&) override {}
  void Convolve(const Geometry&, const Tensor&, const FilterBank&, const Epilogue&,
                Tensor&) override {}
  void ConvolveInputGradient(const Geometry&, const Tensor&, const Tensor&, Tensor&) override {}
  void ConvolveWeightGradient(const Geometry&, const Tensor&, const Tensor&, Tensor&) override {}
  void Pool(const Geometry&, bool, const Tensor&, Tensor&, Tensor&) override {}
  void PoolGradient(const Geometry&, const Tensor&, const Tensor&, Tensor&) override {}
  void ChannelMoments(const Tensor&, Moments&) override {}
  void Normalize(const Normalization&, const Tensor&, const Tensor&, Tensor&) override {}
  void NormalizeGradientSums(const Normalization&, const Tensor&, const Tensor&, const Tensor&,
                             Tensor&, NormalizationSums&) override {}
  void NormalizeGradient(const Normalization&, const Tensor&, const Tensor&,
                         const NormalizationSums&, size_t, Tensor&) override {}
  void NormalizeAndPool(const Normalization&, const Geometry&, const Tensor&, Tensor&, Tensor&,
                        Tensor&) override {}
  void NormalizeAndPoolGradient(const Normalization&, const Geometry&, const Tensor&, const Tensor&,
                                const Tensor&, const NormalizationSums&, size_t, Tensor&) override {
  }
  void StepCell(const Tensor&, CellStep&, Tensor&) override {}
  void StepCellGradient(const CellStep&, const Tensor&, CellGradients&) override {}
  void SoftMax(const Tensor&, Tensor&) override {}
  void SoftMaxGradient(const Tensor&, const Tensor&, Tensor&) override {}
  void ComputeLoss(const LossSpec&, const Tensor&, const Tensor&, Tensor&, Tensor&) override {}
  void ComputeHits(const Tensor&, const Tensor&, size_t, Tensor&) override {}
  void Tally(const Tensor&, const Tensor&, const Tensor&, Tensor&) override {}
  void Update(const UpdateSettings&, std::span<UpdateItem>, const Tensor&, const Tensor&) override {
  }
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

bool IsDry(const Device& device) { return typeid(device) == typeid(DryDevice); }

}  // namespace singa
