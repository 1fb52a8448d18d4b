// Ops that read or write at given positions.
#include <array>

#include "core/device/dry_device.h"
#include "model/onnx/op.h"
#include "singa-like/core/nn_ops.h"

namespace singa::onnx {
namespace {

int64_t SignedAxis(const Call& c, int64_t usual) { return static_cast<int64_t>(c.Axis(usual)); }

Tensor Gathered(const Call& c) {
  const Tensor& scale = c.inputs[0].scale;
  if (const Tensor& place = c.inputs[1].tensor; place.nDim() == 0 && place.data_type() == kInt64 &&
                                                place.device()->is_host() &&
                                                !IsDry(*place.device()) && scale.empty()) {
    std::vector<IndexKey> keys(c.Axis(0), Range{});  // One slice needs no copy.
    keys.emplace_back(c.List(1)[0]);
    return Index(c[0], keys);
  }
  Tensor rows = IndexSelect(c[0], c.Int("axis"), c[1]);
  if (scale.empty()) return rows;
  return rows.AsType(scale.data_type()) * Unsqueeze(IndexSelect(scale, 0, c[1]), -1);
}

// The coordinates along the last axis of `indices`, as keys for x's axes from `first` on. Those
// before it are the same in both.
std::vector<IndexKey> Coordinates(const Tensor& indices, int64_t first) {
  Require(first >= 0 && std::cmp_less(first, indices.nDim()) && indices.shape().back() <= kMaxRank,
          "its indices of shape {} are not coordinates", indices.shape());
  std::vector<IndexKey> keys;
  for (size_t axis = 0; std::cmp_less(axis, first); ++axis)
    keys.emplace_back(
        Along(Arange(indices.shape(axis), indices.device()), axis, indices.nDim() - 1));
  for (int64_t i = 0; std::cmp_less(i, indices.shape().back()); ++i)
    keys.emplace_back(Index(indices, {Ellipsis{}, i}));
  return keys;
}

Tensor Written(const Call& c, int64_t axis, const Tensor& x, const Tensor& indices,
               const Tensor& values) {
  return c.Choice("reduction", {"none", "add"}) == "add" ? ScatterAdd(x, axis, indices, values)
                                                         : Scatter(x, axis, indices, values);
}

Tensor WrittenAtCoordinates(const Call& c) {
  const Tensor& x = c[0];
  const Tensor places = Index(Reshape(Arange(x.Size(), c.device), x.shape()), Coordinates(c[1], 0));
  Require(places.shape() == c[2].shape(), "its updates must have the shape {}, got {}",
          places.shape(), c[2].shape());
  const auto flat = [](const Tensor& t) { return Reshape(t, {t.Size()}); };
  return Reshape(Written(c, 0, flat(x), flat(places), flat(c[2])), x.shape());
}

// For an op whose output's shape depends on values.
Tensor PlacesOf(const Tensor& x) {
  if (IsDry(*x.device())) throw NeedsValues();  // NOLINT(*-exception-baseclass)
  return Nonzero(x);
}

Tensor Compressed(const Call& c) {
  const Tensor kept = FlattenAxes(PlacesOf(c[1]));
  if (c.Find("axis") != nullptr) return IndexSelect(c[0], c.Int("axis"), kept);
  return IndexSelect(Reshape(c[0], {c[0].Size()}), 0, kept);
}

Tensor OneHots(const Call& c) {
  const int64_t depth = c.Whole(1);
  Require(depth > 0, "its depth must be above 0, got {}", depth);
  const size_t axis = AxisOf(c.Int("axis", -1), c[0].nDim() + 1);
  const Tensor labels = Unsqueeze(c[0].AsType(kInt64), axis);
  const Tensor hot = Equal(Where(Less(labels, 0), labels + depth, labels),
                           Along(Arange(depth, c.device), axis, labels.nDim()));
  return Where(hot, Index(c[2], {1}), Index(c[2], {0})).AsType(c[2].data_type());
}

Tensors Largest(const Call& c) {
  const double k = c.Number(1, static_cast<double>(c.Int("k")));
  Require(k >= 0 && k <= static_cast<double>(c[0].shape(c.Axis(-1))),
          "it cannot take {} of {} values", k, c[0].shape(c.Axis(-1)));
  const auto [values, places] =
      TopK(c[0], static_cast<size_t>(k), SignedAxis(c, -1), c.Int("largest", 1) != 0);
  return {values, places};
}

Tensor Hardmax(const Call& c) {
  const size_t axis = c.Axis(c.opset < 13 ? 1 : -1);
  const Tensor x = c.opset < 13 ? FlattenAxes(c[0], static_cast<int64_t>(axis)) : c[0];
  const Tensor hot =
      Equal(ArgMax(x, axis, kKeepAxes), Along(Arange(x.shape(axis), c.device), axis, x.nDim()));
  return Reshape(hot.AsType(x.data_type()), c[0].shape());
}

// The loss of each label, or their sum or weighted mean.
Tensor LossOf(const Call& c, const Tensor& log_probabilities) {
  const Tensor counts = c.Find("ignore_index") != nullptr ? NotEqual(c[1], c.Int("ignore_index"))
                                                          : Full(c[1].shape(), 1, c.device, kBool);
  const Tensor labels = Where(counts, c[1], 0);
  Tensor weights = counts.AsType(log_probabilities.data_type());
  if (c.Has(2)) weights = weights * IndexSelect(c[2], 0, labels);
  Tensor losses =
      Where(counts, -Squeeze(Gather(log_probabilities, 1, Unsqueeze(labels, 1)), 1) * weights, 0);
  const std::string_view reduction = c.Choice("reduction", {"mean", "sum", "none"});
  if (reduction == "none") return losses;
  return reduction == "sum" ? Sum(losses, {}) : Sum(losses, {}) / Sum(weights, {});
}

Tensors CrossEntropy(const Call& c) {
  const Tensor log_probabilities = LogSoftmax(c[0], 1);
  return {LossOf(c, log_probabilities), log_probabilities};
}

// clang-format off
constexpr auto kIndexOps = std::to_array<Op>({
    {"Gather", SINGA_ONNX(Gathered(c)), "axis", "xs"},
    {"GatherElements", SINGA_ONNX(Gather(c[0], c.Int("axis"), c[1])), "axis", "xs"},
    {"GatherND", SINGA_ONNX(Index(c[0], Coordinates(c[1], c.Int("batch_dims")))), "batch_dims", "xs"},
    {"Scatter", SINGA_ONNX(Scatter(c[0], c.Int("axis"), c[1], c[2])), "axis", "xsx"},
    {"ScatterElements", SINGA_ONNX(Written(c, c.Int("axis"), c[0], c[1], c[2])), "axis reduction", "xsx"},
    {"ScatterND", SINGA_ONNX(WrittenAtCoordinates(c)), "reduction", "xsx"},
    {"Compress", SINGA_ONNX(Compressed(c)), "axis", "xs"},
    {"NonZero", SINGA_ONNX(Transpose(PlacesOf(c[0]))), "", "s"},
    {"OneHot", SINGA_ONNX(OneHots(c)), "axis", "sss"},
    {"TopK", Largest, "axis k largest sorted", "xS", 2},
    {"Hardmax", SINGA_ONNX(Hardmax(c)), "axis"},
    {"NegativeLogLikelihoodLoss", SINGA_ONNX(LossOf(c, c[0])), "ignore_index reduction", "xsS"},
    {"SoftmaxCrossEntropyLoss", CrossEntropy, "ignore_index reduction", "xsS", 2},
});
// clang-format on

}  // namespace

std::span<const Op> IndexOps() { return kIndexOps; }

}  // namespace singa::onnx
