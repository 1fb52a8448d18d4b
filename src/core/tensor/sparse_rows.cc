#include "singa-like/core/sparse_rows.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <utility>

#include "core/tensor/dispatch.h"
#include "core/tensor/int8_ops.h"
#include "core/tensor/sparse_ops.h"

namespace singa {
namespace {

// The indices and the values of row-major rows, each [N, slots]. An empty slot counts 0 times input
// 0.
std::pair<Tensor, Tensor> Unpacked(const Tensor& rows, DataType type) {
  static_assert(offsetof(Feature, index) == 0 && offsetof(Feature, value) == sizeof(double));
  return {Maximum(Index(TensorAccess::Reinterpret(rows, kInt), {Ellipsis{}, 0}), 0),
          Index(TensorAccess::Reinterpret(rows, kFloat64), {Ellipsis{}, 1}).AsType(type)};
}

// The rows as kernels take them.
Tensor ForSparseKernel(const char* op, const Tensor& rows, const Argument& matrix, size_t inputs) {
  if (matrix.tensor.data_type() != kInt8) RequireFloating(op, {matrix});
  RequireSameDevice(op, {matrix, {"the rows", rows}});
  Require(IsSparse(rows) && rows.nDim() == 2,
          "{}: expected SparseRows, got a tensor of the shape {}", op, rows.shape());
  Require(matrix.tensor.nDim() == 2, "{}: {} must be a matrix, got {}", op, matrix.name,
          matrix.tensor.shape());
  Tensor packed = Contiguous(rows);
  RequireIndices(packed, inputs);
  return packed;
}

}  // namespace

void Backend::SparseProduct(const Tensor& rows, const Tensor& weight, const Tensor& start,
                            Tensor& y) {
  const auto [indices, values] = Unpacked(rows, y.data_type());
  y.CopyData(Einsum("ns,nsk->nk", {values, IndexSelect(weight, 0, indices).AsType(y.data_type())}));
  if (!start.empty()) y += start;
}

void Backend::SparseWeightGradient(const Tensor& rows, const Tensor& dy, Tensor& dweight) {
  const auto [indices, values] = Unpacked(rows, dy.data_type());
  const Tensor terms = FlattenAxes(Unsqueeze(values, 2) * Unsqueeze(dy, 1), 0, 1);
  dweight.CopyData(IndexAdd(Repeated(0, dweight.shape(), dy), 0, indices, terms));
}

SparseRows::SparseRows(std::initializer_list<std::vector<Feature>> rows) {
  for (const std::vector<Feature>& features : rows) AddRow(features);
}

void SparseRows::AddRow(std::span<const Feature> features) {
  for (const Feature& feature : features) {
    Require(feature.index >= 0, "sparse row {} has the index {}; indices count from 0", size(),
            feature.index);
  }
  const std::vector copy(features.begin(), features.end());  // They may be a row of this batch.
  features_.insert(features_.end(), copy.begin(), copy.end());
  ends_.push_back(features_.size());
}

void SparseRows::Clear() {
  features_.clear();
  ends_.clear();
}

std::span<const Feature> SparseRows::row(size_t i) const {
  Require(i < size(), "there is no row {} among {}", i, size());
  return std::span(features_).first(ends_[i]).subspan(i == 0 ? 0 : ends_[i - 1]);
}

SparseRows::operator Tensor() const {
  size_t longest = 0;
  for (size_t n = 0; n < size(); ++n) longest = std::max(longest, row(n).size());
  // A recorded training step serves one shape, so batches should come in few.
  const size_t slots = std::bit_ceil(std::max<size_t>(longest, 4));
  Tensor packed({size(), slots}, kFeature);
  auto* to = Out<Feature>(packed);
  for (size_t n = 0; n < size(); ++n) {
    const std::span<const Feature> features = row(n);
    for (size_t k = 0; k < slots; ++k, ++to) {  // By member, so the bytes between them stay 0.
      to->index = k < features.size() ? features[k].index : kNoFeature;
      to->value = k < features.size() ? features[k].value : 0;
    }
  }
  return packed;
}

std::span<const Feature> FeaturesOf(const Tensor& rows, size_t n) {
  const std::span slots(In<Feature>(rows) + n * rows.shape(1), rows.shape(1));
  return {slots.begin(), std::ranges::find(slots, kNoFeature, &Feature::index)};
}

void RequireIndices(std::span<const Feature> features, size_t inputs) {
  for (const Feature& feature : features) {
    Require(static_cast<size_t>(feature.index) < inputs,
            "the index {} is outside the input, whose indices are 0 to {}", feature.index,
            inputs - 1);
  }
}

void RequireIndices(const Tensor& rows, size_t inputs) {
  if (!rows.device()->is_host()) return;
  const Tensor packed = Contiguous(rows);
  size_t n = 0;
  try {
    for (; n < packed.shape(0); ++n) RequireIndices(FeaturesOf(packed, n), inputs);
  } catch (Error& error) {
    error.AddPlace(fmt::format("sparse row {}", n));
    throw;
  }
}

Tensor SparseProduct(const Tensor& rows, const Tensor& weight, const Tensor& start) {
  const char* op = "sparse product";
  const Tensor packed = ForSparseKernel(op, rows, {"the weight", weight}, weight.shape(0));
  const bool int8 = weight.data_type() == kInt8;
  if (int8) RequireInt8Device(weight);
  Tensor y = Tensor::Uninitialized({rows.shape(0), weight.shape(1)}, weight.device(),
                                   int8 ? kFloat32 : weight.data_type());
  RequireAlike(op, {{"the weight", y}, {"the start", start, kOptional}});
  RequireShape(op, {"the start", start, kOptional},
               start.nDim() == 2 ? y.shape() : Shape{y.shape(1)});
  Run(op, y, [&](Backend& backend) {
    backend.SparseProduct(packed, Contiguous(weight), Contiguous(start), y);
  });
  return y;
}

Tensor SparseWeightGradient(const Tensor& rows, const Tensor& dy, size_t inputs) {
  const char* op = "sparse weight gradient";
  const Tensor packed = ForSparseKernel(op, rows, {"the gradient", dy}, inputs);
  RequireShape(op, {"the gradient", dy}, {rows.shape(0), dy.shape(1)});
  Require(rows.Size() <= UINT32_MAX,
          "{}: {} rows with room for {} features each are too many; use smaller batches", op,
          rows.shape(0), rows.shape(1));
  if (dy.Size() == 0) return {Shape{inputs, dy.shape(1)}, dy.device(), dy.data_type()};
  Tensor dweight = NewResult(dy, {inputs, dy.shape(1)});
  Run(op, dweight,
      [&](Backend& backend) { backend.SparseWeightGradient(packed, Contiguous(dy), dweight); });
  return dweight;
}

}  // namespace singa
