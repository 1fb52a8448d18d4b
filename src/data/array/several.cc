#include "data/array/several.h"

#include <utility>

namespace singa {
namespace {

class SeveralArrays final : public SampleSource {
 public:
  explicit SeveralArrays(std::vector<Dataset> inputs) : inputs_(std::move(inputs)) {}

  size_t size() const override { return inputs_[0].size(); }
  Shape sample_shape() const override {
    size_t values = 0;
    for (const Dataset& input : inputs_) values += Product(input.sample_shape());
    return {values};
  }
  std::vector<Tensor> Read(Rows rows) const override {
    std::vector<Tensor> batches;
    batches.reserve(inputs_.size());
    for (const Dataset& input : inputs_) batches.push_back(input.source().Read(rows).at(0));
    return batches;
  }
  std::shared_ptr<const SampleSource> For(const Net& /*net*/) const override { return nullptr; }
  uint32_t Checksum() const override {
    std::vector<uint32_t> checksums;
    checksums.reserve(inputs_.size());
    for (const Dataset& input : inputs_) checksums.push_back(input.Checksum());
    return ExtendChecksum(0, checksums);
  }

 private:
  std::vector<Dataset> inputs_;
};

}  // namespace

Dataset DatasetOfInputs(const std::vector<Tensor>& inputs, const Tensor& targets, const Net& net,
                        const std::string& name, const std::string& targets_name) {
  const std::vector<Shape> shapes = net.input_shapes();
  Require(inputs.size() == shapes.size(), "{}: the net has {} inputs, got {}", name, shapes.size(),
          inputs.size());
  std::vector<Dataset> arrays;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::string place = fmt::format("{}, input {}", name, i + 1);
    arrays.emplace_back(inputs[i], Tensor(), shapes[i], place);
    Require(arrays[i].size() == arrays[0].size(), "{}: it has {} samples, but the first has {}",
            place, arrays[i].size(), arrays[0].size());
  }
  return {std::make_shared<SeveralArrays>(std::move(arrays)), targets, name, targets_name};
}

}  // namespace singa
