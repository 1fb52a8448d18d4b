// Changes of shape, and joining, repeating and padding.
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/tensor/dispatch.h"
#include "core/tensor/gather.h"
#include "core/tensor/promotion.h"
#include "core/tensor/selection.h"
#include "core/varying_axes.h"
#include "singa-like/core/tensor_compat.h"

namespace singa {
namespace {

std::string SizesText(const std::vector<int64_t>& sizes) {
  return fmt::format("[{}]", fmt::join(sizes, ", "));
}

// How far each column of x's matrices lies to the right of the diagonal.
Tensor DiagonalOffsets(const char* op, const Tensor& x) {
  Require(x.nDim() >= 2, "{}: expected matrices, got the shape {}", op, x.shape());
  const auto count = [&](size_t from_end) {
    return Arange(x.shape(x.nDim() - from_end), x.device(), kFloat64);
  };
  return count(1) - Unsqueeze(count(2), 1);
}

Tensor PadAxis(const Tensor& x, size_t axis, int64_t before, int64_t after, PadMode mode) {
  const auto size = static_cast<int64_t>(x.shape(axis));
  const int64_t most = mode == PadMode::kReflect                 ? size - 1
                       : mode == PadMode::kCircular || size == 0 ? size
                                                                 : INT64_MAX;
  Require(std::max(before, after) <= most,
          "Pad: this mode can add at most {} to each end of axis {} of {}", most, axis, x.shape());
  const Tensor places = Arange(size + before + after, x.device()) - before;
  if (mode == PadMode::kCircular) {  // It wraps what is left after any cut.
    const int64_t first = std::max<int64_t>(-before, 0);
    const int64_t kept = size - first + std::min<int64_t>(after, 0);
    Require(kept > 0 || places.Size() == 0, "Pad: nothing is left of axis {} of {} to wrap", axis,
            x.shape());
    return TakeAlong(x, axis, Map(MapOp::kRemainder, places - first, kept) + first);
  }
  return TakeAlong(x, axis,
                   mode == PadMode::kReflect ? (size - 1) - Abs((size - 1) - Abs(places))
                                             : Minimum(Maximum(places, 0), size - 1));
}

}  // namespace

Tensor ReshapeTo(const Tensor& x, const std::vector<int64_t>& sizes) {
  Shape shape(sizes.begin(), sizes.end());
  bool fits = std::ranges::count(sizes, -1) <= 1 &&
              std::ranges::all_of(sizes, [](int64_t size) { return size >= -1; });
  if (fits && Varies(shape)) {
    const size_t rest = Product(WithVarying(shape, 1));
    fits = rest > 0;
    if (fits) shape = WithVarying(shape, x.Size() / rest);
  }
  if (!fits || Product(shape) != x.Size())
    Reject("cannot reshape {} to {}", x.shape(), SizesText(sizes));
  return Reshape(x, shape);
}

Tensor FlattenAxes(const Tensor& x, int64_t first, int64_t last) {
  if (x.nDim() == 0) return Reshape(x, {1});
  Shape shape = x.shape();
  const auto begin = shape.begin() + static_cast<ptrdiff_t>(AxisIn(first, x.nDim()));
  const auto end = shape.begin() + static_cast<ptrdiff_t>(AxisIn(last, x.nDim())) + 1;
  Require(begin < end, "FlattenAxes: axis {} comes after axis {}", first, last);
  *begin = Product({begin, end});
  shape.erase(begin + 1, end);
  return Reshape(x, shape);
}

Tensor Squeeze(const Tensor& x, const Axes& axes) {
  const std::vector<size_t> chosen = axes.In(x.nDim());
  Shape shape;
  for (size_t axis = 0; axis < x.nDim(); ++axis) {
    if (x.shape(axis) != 1 || std::ranges::count(chosen, axis) == 0) shape.push_back(x.shape(axis));
  }
  return Reshape(x, shape);
}

Tensor Unsqueeze(const Tensor& x, const Axes& axes) {
  std::vector<size_t> added = axes.In(x.nDim() + axes.size());
  Require(!axes.all(), "Unsqueeze: needs the new axes");
  std::ranges::sort(added);
  Shape shape = x.shape();
  for (const size_t axis : added) shape.insert(shape.begin() + static_cast<ptrdiff_t>(axis), 1);
  return Reshape(x, shape);
}

Tensor Permute(const Tensor& x, const Axes& axes) { return Transpose(x, axes.In(x.nDim())); }

Tensor SwapAxes(const Tensor& x, int64_t first, int64_t second) {
  std::vector<size_t> order = Axes().In(x.nDim());
  std::swap(order[AxisIn(first, x.nDim())], order[AxisIn(second, x.nDim())]);
  return Transpose(x, order);
}

Tensor Expand(const Tensor& x, const std::vector<int64_t>& sizes) {
  Shape shape(sizes.begin(), sizes.end());
  for (size_t i = 0; i < sizes.size(); ++i) {
    const size_t from_end = sizes.size() - i;
    if (sizes[i] >= 0) continue;
    if (sizes[i] != -1 || from_end > x.nDim())
      Reject("cannot expand {} to {}", x.shape(), SizesText(sizes));
    shape[i] = x.shape(x.nDim() - from_end);
  }
  return Broadcast(x, shape);
}

Tensor Diagonal(const Tensor& x, int64_t first, int64_t second) {
  Require(x.nDim() >= 2, "Diagonal: expected two axes or more, got the shape {}", x.shape());
  const std::vector<size_t> pair = Axes({first, second}).In(x.nDim());
  if (IsTracing()) {  // Every so many elements of the two axes, once they are joined.
    std::vector<size_t> order = Axes().In(x.nDim());
    std::erase_if(order, [&](size_t axis) { return std::ranges::count(pair, axis) > 0; });
    order.insert(order.end(), pair.begin(), pair.end());
    const auto columns = static_cast<int64_t>(x.shape(pair.at(1)));
    return Index(FlattenAxes(Transpose(x, order), -2),
                 {Ellipsis{}, Range{0, columns * columns, columns + 1}});
  }
  return Selected("Diagonal", x, [a = pair.at(0), b = pair.at(1)](const Tensor& t) {
    Shape shape;
    Strides strides;
    for (size_t axis = 0; axis < t.nDim(); ++axis) {
      if (axis == a || axis == b) continue;
      shape.push_back(t.shape(axis));
      strides.push_back(t.stride()[axis]);
    }
    shape.push_back(std::min(t.shape(a), t.shape(b)));
    strides.push_back(t.stride()[a] + t.stride()[b]);
    return t.View(shape, strides);
  });
}

// One node for all pieces, so that the backward pass joins their gradients only once.
std::vector<Tensor> SplitOn(const Tensor& x, const std::vector<size_t>& lengths, int64_t axis) {
  const size_t along = AxisIn(axis, x.nDim());
  Require(std::reduce(lengths.begin(), lengths.end()) == x.shape(along),
          "SplitOn: the lengths {} do not add up to axis {} of {}", lengths, along, x.shape());
  Operation op("SplitOn", {x});
  std::vector<Tensor> pieces;
  pieces.reserve(lengths.size());
  for (size_t begin = 0; const size_t length : lengths) {
    pieces.push_back(SliceOn(x, begin, begin + length, along));
    begin += length;
  }
  return op.Results(pieces, [along](const std::vector<Tensor>& dy, const auto& /*wanted*/) {
    return std::vector{ConcatOn(dy, static_cast<int>(along))};
  });
}

Tensor ConcatOn(const std::vector<Tensor>& parts, int axis) {
  Require(!parts.empty(), "ConcatOn needs at least one tensor");
  if (IsTracing()) return Noted({"Concat", parts, {{axis}}}, [&] { return ConcatOn(parts, axis); });
  Operation op("ConcatOn", parts);
  const size_t along = AxisIn(axis, parts[0].nDim());
  Shape shape = parts[0].shape();
  std::vector<size_t> lengths;
  size_t length = 0;
  for (const Tensor& part : parts) {
    RequireAlike("ConcatOn", {{"the first tensor", parts[0]}, {"another", part}});
    shape[along] = lengths.emplace_back(part.nDim() == shape.size() ? part.shape(along) : 0);
    Require(part.shape() == shape, "ConcatOn: shapes may differ only on axis {}, got {} and {}",
            along, parts[0].shape(), part.shape());
    Require(!__builtin_add_overflow(length, shape[along], &length),
            "ConcatOn: the result is too long");
  }
  shape[along] = length;
  const bool channels_last =
      shape.size() > 2 && parts[0].stride()[1] == 1 && !parts[0].is_contiguous();
  const Tensor joined = channels_last ? NewImage(parts[0], shape) : NewResult(parts[0], shape);
  for (size_t i = 0; Tensor & piece : SplitOn(joined, lengths, axis)) piece.CopyData(parts[i++]);
  return op.Result(
      joined, [lengths, axis](const std::vector<Tensor>& dy, const std::vector<bool>& /*wanted*/) {
        return SplitOn(dy[0], lengths, axis);
      });
}

Tensor Concatenate(const std::vector<Tensor>& parts, int64_t axis) {
  Require(!parts.empty(), "expected at least one tensor to join");
  return ConcatOn(Promoted(parts), static_cast<int>(AxisIn(axis, parts[0].nDim())));
}

Tensor Stack(const std::vector<Tensor>& parts, int64_t axis) {
  std::vector<Tensor> slices;
  for (const Tensor& part : parts) {
    RequireShape("Stack", {"each tensor", part}, parts[0].shape());
    slices.push_back(Unsqueeze(part, axis));
  }
  return Concatenate(slices, axis);
}

Tensor Tile(const Tensor& x, const std::vector<size_t>& times) {
  Tensor tiled = x;
  while (tiled.nDim() < times.size()) tiled = Unsqueeze(tiled, 0);
  for (size_t i = 0; i < times.size(); ++i) {
    const size_t axis = tiled.nDim() - times.size() + i;
    Shape shape = tiled.shape();
    const Shape around = AroundAxis(shape, axis);
    const size_t rest = around[1] * around[2];
    shape[axis] = Product({shape[axis], times[i]});
    tiled = Reshape(
        Contiguous(Broadcast(Reshape(tiled, {around[0], 1, rest}), {around[0], times[i], rest})),
        shape);
  }
  return tiled.SharesMemoryWith(x) ? tiled.Clone() : tiled;
}

Tensor Flip(const Tensor& x, const Axes& axes) {
  Tensor flipped = x;
  for (const size_t axis : axes.In(x.nDim())) {
    const auto size = static_cast<double>(x.shape(axis));
    flipped = TakeAlong(flipped, axis,
                        ((size - 1) - Arange(x.shape(axis), x.device(), kFloat64)).AsType(kInt64));
  }
  return flipped.SharesMemoryWith(x) ? x.Clone() : flipped;
}

Tensor Tril(const Tensor& x, int64_t diagonal) {
  return Where(DiagonalOffsets("Tril", x) <= diagonal, x, Repeated(0, {}, x));
}
Tensor Triu(const Tensor& x, int64_t diagonal) {
  return Where(DiagonalOffsets("Triu", x) >= diagonal, x, Repeated(0, {}, x));
}

Tensor Pad(const Tensor& x, const std::vector<int64_t>& amounts, PadMode mode,
           const Operand& value) {
  if (amounts.size() % 2 != 0 || amounts.size() / 2 > x.nDim())
    Reject("Pad: expected two amounts for each of the last axes of {}, got {}", x.shape(),
           SizesText(amounts));
  if (IsTracing() && mode == PadMode::kConstant) {
    return Noted({"Pad", {x, AsTensor(value, x.data_type(), x.device())}, {amounts}},
                 [&] { return Pad(x, amounts, mode, value); });
  }
  Tensor kept = x;
  Shape shape = x.shape();
  std::vector<IndexKey> interior(x.nDim(), Range{});
  for (size_t i = 0; i < amounts.size(); i += 2) {
    const size_t axis = x.nDim() - 1 - (i / 2);
    const auto size = static_cast<int64_t>(shape[axis]);
    const int64_t before = amounts[i];
    const int64_t after = amounts[i + 1];
    const int64_t begin = -std::clamp<int64_t>(before, -size - 1, 0);
    const int64_t end = size + std::min<int64_t>(after, 0);
    if (begin > end || std::max(before, after) > INT32_MAX)
      Reject("Pad: cannot pad {} by {}", x.shape(), SizesText(amounts));
    shape[axis] = size + before + after;
    if (mode != PadMode::kConstant) {
      kept = PadAxis(kept, axis, before, after, mode);
    } else if (end - begin < size) {
      kept = SliceOn(kept, begin, end, axis);
    }
    interior[axis] = Range{before + begin, before + end};
  }
  if (mode != PadMode::kConstant) return kept;
  return Replaced(
      "Pad", Broadcast(AsTensor(value, x.data_type(), x.device()), shape),
      [interior](const Tensor& t) { return Index(t, interior); }, kept);
}

}  // namespace singa
