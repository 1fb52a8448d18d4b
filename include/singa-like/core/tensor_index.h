// Making, arranging and indexing tensors. All of these take any type and can be differentiated, to
// any order. A negative axis counts from the end, and so does a negative index.
#pragma once

#include <optional>
#include <utility>
#include <variant>
#include <vector>

#include "singa-like/core/tensor_math.h"

namespace singa {

Tensor Full(const Shape& shape, const Operand& number, std::shared_ptr<Device> device = nullptr,
            DataType type = kFloat32);
inline Tensor FullLike(const Tensor& x, const Operand& number) {
  return Full(x.shape(), number, x.device(), x.data_type());
}
/// 0, 1, ... count − 1.
Tensor Arange(size_t count, std::shared_ptr<Device> device = nullptr, DataType type = kInt64);

// Views, which share x's memory.

/// Reshape, where one size may be −1 for what is left.
Tensor ReshapeTo(const Tensor& x, const std::vector<int64_t>& sizes);
/// Joins the axes from `first` to `last` into one; a view if it can.
Tensor FlattenAxes(const Tensor& x, int64_t first = 0, int64_t last = -1);
/// Drops those of the axes that have the size 1.
Tensor Squeeze(const Tensor& x, const Axes& axes = {});
/// Adds axes of size 1, which are counted in the result.
Tensor Unsqueeze(const Tensor& x, const Axes& axes);
/// Axis i of the result is axis axes[i] of x.
Tensor Permute(const Tensor& x, const Axes& axes);
Tensor SwapAxes(const Tensor& x, int64_t first, int64_t second);
/// Broadcast, where a size of −1 keeps that of x.
Tensor Expand(const Tensor& x, const std::vector<int64_t>& sizes);
/// The elements whose places along two axes are equal, as a new last axis.
Tensor Diagonal(const Tensor& x, int64_t first = 0, int64_t second = 1);
/// Consecutive pieces of these lengths along an axis.
std::vector<Tensor> SplitOn(const Tensor& x, const std::vector<size_t>& lengths, int64_t axis);

// Copies.

/// ConcatOn, for parts that are promoted.
Tensor Concatenate(const std::vector<Tensor>& parts, int64_t axis = 0);
/// Joins tensors of one shape along a new axis.
Tensor Stack(const std::vector<Tensor>& parts, int64_t axis = 0);
/// x repeated so many times along each of its last axes.
Tensor Tile(const Tensor& x, const std::vector<size_t>& times);
Tensor Flip(const Tensor& x, const Axes& axes);
/// Each matrix of the last two axes, with zeros above, or below, a diagonal.
Tensor Tril(const Tensor& x, int64_t diagonal = 0);
Tensor Triu(const Tensor& x, int64_t diagonal = 0);

enum class PadMode { kConstant, kReflect, kReplicate, kCircular };
/// `amounts` holds what to add before and after the last axis, then the axis before it, and so on.
/// A negative amount cuts.
Tensor Pad(const Tensor& x, const std::vector<int64_t>& amounts, PadMode mode = PadMode::kConstant,
           const Operand& value = 0);

/// The k largest, or smallest, values along an axis in order, and their places as int64. Of equal
/// values the first comes first, and NaN is the largest.
std::pair<Tensor, Tensor> TopK(const Tensor& x, size_t k, int64_t axis = -1, bool largest = true);
std::pair<Tensor, Tensor> Sort(const Tensor& x, int64_t axis = -1, bool descending = false);

// Indexing. Indices are int32 or int64, on x's device or the host. One that is outside its axis is
// an IndexError; in a step that a GPU has recorded, it reads NaN and writes nothing.

/// The slices of x at `indices` along an axis, which the axes of `indices` replace.
Tensor IndexSelect(const Tensor& x, int64_t axis, const Tensor& indices);
/// y[i, j, k] = x[i, indices[i, j, k], k] for axis 1, and likewise for the others.
Tensor Gather(const Tensor& x, int64_t axis, const Tensor& indices);
/// x with values[i, j, k] written to [i, indices[i, j, k], k]. The last of equal indices wins.
Tensor Scatter(const Tensor& x, int64_t axis, const Tensor& indices, const Operand& values);
/// The same, but it adds. It does so in the order of the indices, so results repeat bit for bit.
Tensor ScatterAdd(const Tensor& x, int64_t axis, const Tensor& indices, const Operand& values);
/// x with slice i of `values` added to slice indices[i], in order.
Tensor IndexAdd(const Tensor& x, int64_t axis, const Tensor& indices, const Tensor& values);
/// The places of the elements that are not 0, as int64 [count, axes]. It waits for the device.
Tensor Nonzero(const Tensor& x);
/// int64 [..., classes] with a 1 at each label.
Tensor OneHot(const Tensor& labels, size_t classes);

/// Python's begin:end:step.
struct Range {
  std::optional<int64_t> begin = {}, end = {};
  int64_t step = 1;
};
struct NewAxis {};
struct Ellipsis {};
/// One item between NumPy's brackets. A tensor holds indices, or is a mask as AsMask takes it.
using IndexKey = std::variant<int64_t, Range, NewAxis, Ellipsis, Tensor>;

/// NumPy's x[keys...]: Index(x, {Range{}, 0}) is x[:, 0]. It is a view unless a key is a tensor or
/// has a negative step.
Tensor Index(const Tensor& x, const std::vector<IndexKey>& keys);
/// NumPy's x[keys...] = values.
void IndexAssign(Tensor* x, const std::vector<IndexKey>& keys, const Operand& values);

}  // namespace singa
