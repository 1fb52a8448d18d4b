#include "model/layer/sequences.h"

namespace singa {
namespace {

template <class T, class SampleOf>
Sequences<T> SortedBy(const std::vector<T>& inputs, const SampleOf& sample_of) {
  size_t next = 0;
  const auto take = [&](size_t rank) {
    const bool found = next < inputs.size() && sample_of(inputs[next]).size() == rank;
    return found ? std::optional(inputs[next++]) : std::nullopt;
  };
  const auto take_mask = [&](const std::optional<T>& sequence) -> std::optional<T> {
    if (!sequence) return {};
    const Shape shape = sample_of(*sequence);
    Require(shape[1] != kVaries, "needs tokens of a fixed width, got samples of shape {}", shape);
    std::optional<T> mask = take(1);
    if (mask) {
      Require(sample_of(*mask)[0] == shape[0],
              "a mask needs one value for each token, but the mask {} follows the sequence {}",
              sample_of(*mask), shape);
    }
    return mask;
  };
  const std::optional<T> x = take(2);
  if (!x) {
    Reject("needs sequences [tokens, width], as an embedding gives them, got samples of shape {}",
           sample_of(inputs.at(0)));
  }
  Sequences<T> sorted = {*x, take_mask(x)};
  sorted.memory = take(2);
  sorted.memory_mask = take_mask(sorted.memory);
  if (next < inputs.size()) {
    Reject(
        "cannot use input {}, whose samples have the shape {}; the inputs are one or two sequences "
        "[tokens, width], and each may be followed by its mask [tokens]",
        next + 1, sample_of(inputs[next]));
  }
  return sorted;
}

}  // namespace

Sequences<Shape> SortSequences(const std::vector<Shape>& samples) {
  return SortedBy(samples, [](const Shape& sample) { return sample; });
}

Sequences<Tensor> SortSequences(const std::vector<Tensor>& batches) {
  return SortedBy(batches,
                  [](const Tensor& x) { return x.nDim() == 0 ? Shape() : SampleShape(x.shape()); });
}

LayerConf TokenDense(size_t outputs, bool bias, const FillerConf& filler) {
  Require(outputs <= UINT32_MAX, "a projection cannot have {} outputs", outputs);
  LayerConf conf;
  conf.set_type("dense");
  DenseConf& dense = *conf.mutable_dense_conf();
  dense.set_axis(-1);
  dense.set_num_output(outputs);
  dense.set_bias_term(bias);
  *dense.mutable_weight_filler() = filler;
  return conf;
}

}  // namespace singa
