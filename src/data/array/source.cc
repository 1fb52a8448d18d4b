#include "data/array/source.h"

#include <cstring>
#include <utility>

#include "core/tensor/sparse_ops.h"
#include "core/varying_axes.h"
#include "io/inputs.h"

namespace singa {
namespace {

class ArraySamples : public SampleSource {
 public:
  ArraySamples(Tensor stored, const Shape& sample_shape)
      : stored_(std::move(stored)), samples_(Contiguous(FitSamples(stored_, sample_shape))) {}

  size_t size() const override { return samples_.shape(0); }
  Shape sample_shape() const override { return SampleShape(samples_.shape()); }
  Tensor tensor() const override { return samples_; }
  uint32_t Checksum() const override { return ExtendChecksum(0, samples_); }

  std::vector<Tensor> Read(Rows rows) const override {
    Tensor batch = Tensor::Uninitialized(WithBatch(rows.size(), sample_shape()), samples_.device(),
                                         samples_.data_type());
    const size_t bytes = samples_.MemSize() / size();
    const auto* from = static_cast<const std::byte*>(samples_.address());
    auto* to = static_cast<std::byte*>(batch.mutable_address());
    for (const int32_t row : rows)
      std::memcpy(std::exchange(to, to + bytes), from + row * bytes, bytes);
    return {batch};
  }

  // From the stored shape, as Model::Predict does it.
  std::shared_ptr<const SampleSource> For(const Net& net) const override {
    const bool fits = Matches(sample_shape(), net.input_shape()) || IsSparse(samples_);
    return fits ? nullptr : SamplesOf(stored_, net.input_shape());
  }

 private:
  Tensor stored_, samples_;
};

}  // namespace

std::shared_ptr<const SampleSource> SamplesOf(const Tensor& stored, const Shape& sample_shape) {
  return std::make_shared<ArraySamples>(stored, sample_shape);
}

}  // namespace singa
