// Ops that make tensors or rearrange them.
#include <algorithm>
#include <array>

#include "model/onnx/op.h"

namespace singa::onnx {
namespace {

Shape SizesOf(const Ints& list) {
  for (const int64_t size : list) Require(size >= 0, "an axis cannot have the size {}", size);
  return {list.begin(), list.end()};
}

// As Python bounds a slice's ends.
int64_t WithinAxis(int64_t position, size_t length) {
  const auto count = static_cast<int64_t>(length);
  return std::clamp<int64_t>(position < 0 ? position + count : position, 0, count);
}

Tensor ShapeOf(const Call& c) {
  const Shape& shape = c.inputs[0].tensor.shape();
  const int64_t begin = WithinAxis(c.Int("start"), shape.size());
  const int64_t end = std::max(begin, WithinAxis(c.Int("end", INT64_MAX), shape.size()));
  const Ints sizes(shape.begin() + begin, shape.begin() + end);
  return Tensor::From({sizes.size()}, sizes, c.host);
}

Tensor Reshaped(const Call& c) {
  const Tensor& x = c[0];
  Ints sizes = c.List(1);
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (sizes[i] == 0 && c.Int("allowzero") == 0) sizes[i] = static_cast<int64_t>(x.shape(i));
  }
  // Shuffled channels stay last in memory, where convolutions want them.
  if (x.nDim() == 5 && sizes.size() == 4 && x.stride()[4] > 1 && x.Size() > 0 &&
      std::cmp_equal(sizes[2], x.shape(3)) && std::cmp_equal(sizes[3], x.shape(4)) &&
      std::cmp_equal(sizes[0], x.shape(0))) {
    return Permute(ReshapeTo(Permute(x, {0, 3, 4, 1, 2}), {sizes[0], sizes[2], sizes[3], sizes[1]}),
                   {0, 3, 1, 2});
  }
  return ReshapeTo(x, sizes);
}

Tensor Flattened(const Call& c) {
  const Shape shape = c[0].shape();
  const auto cut = shape.begin() +
                   static_cast<ptrdiff_t>(
                       std::cmp_equal(c.Int("axis", 1), shape.size()) ? shape.size() : c.Axis(1));
  return Reshape(c[0], {Product({shape.begin(), cut}), Product({cut, shape.end()})});
}

Tensor Squeezed(const Call& c) {
  const Ints axes = c.List(1, "axes");
  for (const int64_t axis : axes) {
    Require(c[0].shape(AxisOf(axis, c[0].nDim())) == 1, "axis {} of {} is not of size 1", axis,
            c[0].shape());
  }
  return axes.empty() ? Squeeze(c[0]) : Squeeze(c[0], axes);
}

Tensor Transposed(const Call& c) {
  const Ints order = c.Attribute("perm");
  return order.empty() ? Transpose(c[0]) : Permute(c[0], order);
}

Tensor Joined(const Call& c) {
  const Tensors parts = c.All();
  return Concatenate(parts, c.Int("axis", 1)).AsType(parts[0].data_type());
}

Tensors Pieces(const Call& c) {
  const size_t axis = c.Axis(0);
  Shape lengths = SizesOf(c.List(1, "split"));
  const size_t count = std::max(c.node.output_size(), 1);
  const size_t whole = c[0].shape(axis);
  const size_t each = (whole + count - 1) / count;
  if (lengths.empty()) {
    for (size_t i = 0; i < count; ++i)
      lengths.push_back(std::min(each, whole - std::min(whole, i * each)));
  }
  Require(lengths.size() == count, "it has {} outputs, but {} lengths", count, lengths.size());
  return SplitOn(c[0], lengths, static_cast<int64_t>(axis));
}

// The axes that an op lists, or all of the first `count`.
Shape AxesOr(const Ints& listed, size_t count, size_t rank) {
  Shape axes(listed.empty() ? count : listed.size());
  for (size_t i = 0; i < axes.size(); ++i)
    axes[i] = AxisOf(listed.empty() ? static_cast<int64_t>(i) : listed[i], rank);
  return axes;
}

Tensor Sliced(const Call& c) {
  const Tensor& x = c[0];
  const Ints starts = c.List(1, "starts");
  const Ints ends = c.List(2, "ends");
  const Shape axes = AxesOr(c.List(3, "axes"), starts.size(), x.nDim());
  const Ints steps = c.Has(4) ? c.List(4) : Ints(starts.size(), 1);
  Require(
      ends.size() == starts.size() && axes.size() == starts.size() && steps.size() == starts.size(),
      "its starts, ends, axes and steps differ in length");
  std::vector<IndexKey> keys(x.nDim(), Range{});
  for (size_t i = 0; i < axes.size(); ++i) {
    const auto length = static_cast<int64_t>(x.shape(axes[i]));
    // Going backwards, Python would give nothing from before the axis.
    keys[axes[i]] =
        Range{std::clamp(starts[i], -length, length), std::clamp(ends[i], -length - 1, length),
              std::clamp(steps[i], -length - 1, length + 1)};
  }
  return Index(x, keys);
}

Tensor WithPads(const Call& c) {
  const Tensor& x = c[0];
  const Ints given = c.List(1, "pads");
  const Shape axes = AxesOr(c.List(3), x.nDim(), x.nDim());
  Require(given.size() == 2 * axes.size(), "{} axes need {} pads, got {}", axes.size(),
          2 * axes.size(), given.size());
  Ints amounts(2 * x.nDim());
  for (size_t i = 0; i < axes.size(); ++i) {
    amounts[axes[i]] = given[i];
    amounts[axes[i] + x.nDim()] = given[i + axes.size()];
  }
  const std::string_view mode = c.Choice("mode", {"constant", "reflect", "edge", "wrap"});
  if (mode == "constant" && c.Has(2) && x.data_type() == kInt64)
    return Padded(x, 0, amounts, c.Whole(2));
  if (mode == "constant") return Padded(x, 0, amounts, c.Number(2, c.Real("value", 0)));
  for (const int64_t amount : amounts) c.Loop(std::max<int64_t>(amount, 0) / 64);
  return Padded(x, 0, amounts, 0,
                mode == "reflect" ? PadMode::kReflect
                : mode == "edge"  ? PadMode::kReplicate
                                  : PadMode::kCircular);
}

Tensor CroppedOrPadded(const Call& c) {
  const Tensor& x = c[0];
  const Shape sizes = SizesOf(c.List(1));
  const Shape axes = AxesOr(c.Attribute("axes"), x.nDim(), x.nDim());
  Require(sizes.size() == axes.size(), "{} axes need as many sizes, got {}", axes.size(), sizes);
  Ints amounts(2 * x.nDim());
  for (size_t i = 0; i < axes.size(); ++i) {
    const auto more = static_cast<int64_t>(sizes[i] - x.shape(axes[i]));
    amounts[axes[i]] = more / 2;
    amounts[axes[i] + x.nDim()] = more - (more / 2);
  }
  return Padded(x, 0, amounts);
}

Tensor Filled(const Call& c) {
  const AttributeProto* value = c.Find("value");
  const Tensor one = value != nullptr ? Reshape(Decoded(value->t()), {}) : Full({}, 0);
  return Broadcast(one.To(c.device), SizesOf(c.List(0)));
}

Tensor Steps(const Call& c) {
  const double count = std::ceil((c.Number(1, 0) - c.Number(0, 0)) / c.Number(2, 1));
  Require(count < 0x1p53, "the range has no end");
  const Tensor start = Reshape(c[0], {});
  const Tensor places =
      Arange(static_cast<size_t>(std::max(count, 0.0)), c.device, start.data_type());
  return Arithmetic(MapOp::kAdd, Arithmetic(MapOp::kMultiply, places, Reshape(c[2], {})), start);
}

Tensor Eye(const Call& c) {
  const Tensor rows = Unsqueeze(Arange(c[0].shape(0), c.device), 1);
  const Tensor ones = Equal(Arange(c[0].shape(1), c.device) - rows, c.Int("k"));
  return ones.AsType(Working(TypeFor(c.Int("dtype")).value_or(c[0].data_type())));
}

int64_t BlockSize(const Call& c) {
  const int64_t block = c.Int("blocksize");
  Require(c[0].nDim() == 4 && block > 0 && block <= INT32_MAX,
          "it needs images and a blocksize above 0");
  return block;
}

Tensor DepthToSpace(const Call& c) {
  const int64_t b = BlockSize(c);
  const Shape shape = c[0].shape();
  const Ints n(shape.begin(), shape.end());
  const int64_t depth = n[1] / (b * b);
  const Tensor blocks =
      c.Choice("mode", {"DCR", "CRD"}) == "DCR"
          ? Permute(ReshapeTo(c[0], {n[0], b, b, depth, n[2], n[3]}), {0, 3, 4, 1, 5, 2})
          : Permute(ReshapeTo(c[0], {n[0], depth, b, b, n[2], n[3]}), {0, 1, 4, 2, 5, 3});
  return FlattenAxes(FlattenAxes(blocks, 4, 5), 2, 3);
}

Tensor SpaceToDepth(const Call& c) {
  const int64_t b = BlockSize(c);
  const Shape shape = c[0].shape();
  const Ints n(shape.begin(), shape.end());
  return FlattenAxes(
      Permute(ReshapeTo(c[0], {n[0], n[1], n[2] / b, b, n[3] / b, b}), {0, 3, 5, 1, 2, 4}), 1, 3);
}

Tensor Triangle(const Call& c) {
  const int64_t diagonal = c.Has(1) ? c.Whole(1) : 0;
  return c.Int("upper", 1) != 0 ? Triu(c[0], diagonal) : Tril(c[0], diagonal);
}

// clang-format off
constexpr auto kShapeOps = std::to_array<Op>({
    {"Shape", SINGA_ONNX(ShapeOf(c)), "start end"},
    {"Size", SINGA_ONNX(Full({}, c.inputs[0].tensor.Size(), c.host, kInt64))},
    {"Reshape", SINGA_ONNX(Reshaped(c)), "allowzero", "xs"},
    {"Flatten", SINGA_ONNX(Flattened(c)), "axis"},
    {"Squeeze", SINGA_ONNX(Squeezed(c)), "axes", "xS"},
    {"Unsqueeze", SINGA_ONNX(Unsqueeze(c[0], c.List(1, "axes"))), "axes", "xS"},
    {"Transpose", SINGA_ONNX(Transposed(c)), "perm"},
    {"Concat", SINGA_ONNX(Joined(c)), "axis", "x*"},
    {"Split", Pieces, "axis split num_outputs", "xS", INT32_MAX},
    {"Slice", SINGA_ONNX(Sliced(c)), "starts ends axes", "xSSSS"},
    {"Expand", SINGA_ONNX(Broadcast(c[0], BroadcastShape(c[0].shape(), SizesOf(c.List(1))))), "", "xs"},
    {"Tile", SINGA_ONNX(Tile(c[0], SizesOf(c.List(1)))), "", "xs"},
    {"Pad", SINGA_ONNX(WithPads(c)), "mode pads value", "xSSS"},
    {"CenterCropPad", SINGA_ONNX(CroppedOrPadded(c)), "axes", "xs"},
    {"ConstantOfShape", SINGA_ONNX(Filled(c)), "value", "s"},
    {"Range", SINGA_ONNX(Steps(c)), "stash_type", "sss"},
    {"EyeLike", SINGA_ONNX(Eye(c)), "dtype k"},
    {"DepthToSpace", SINGA_ONNX(DepthToSpace(c)), "blocksize mode"},
    {"SpaceToDepth", SINGA_ONNX(SpaceToDepth(c)), "blocksize"},
    {"Trilu", SINGA_ONNX(Triangle(c)), "upper", "xS"},
});
// clang-format on

}  // namespace

std::span<const Op> ShapeOps() { return kShapeOps; }

}  // namespace singa::onnx
