// Embeddings, masks and positions.
#include "core/tensor/token_ops.h"

#include <cmath>

#include "core/tensor/dispatch.h"
#include "core/tensor/gather.h"
#include "core/tensor/integers.h"

namespace singa {
namespace {

void RequireNumberedTexts(const Tensor& mask) {
  const std::vector<double> marks = mask.ToVector<double>();
  const size_t length = mask.shape(1);
  double text = 0;
  for (size_t i = 0; i < marks.size(); ++i) {
    if (i % length == 0) text = 0;
    Require(marks[i] == 0 || marks[i] == text || marks[i] == text + 1,
            "row {} of the mask has {} at token {}; a mask has 1 for a token and 0 for padding, or "
            "it numbers the texts of a row 1, 2, 3 and so on",
            (i / length) + 1, marks[i], (i % length) + 1);
    text = std::max(text, marks[i]);
  }
}

std::vector<Tensor> RotatedHalves(const Tensor& x, const Rotation& rotation) {
  const size_t half = rotation.cosines.shape(1);
  const Tensor first = SliceOn(x, 0, half, 3);
  const Tensor second = SliceOn(x, half, 2 * half, 3);
  const Tensor cos = Unsqueeze(rotation.cosines, 1);
  const Tensor sin = Unsqueeze(rotation.sines, 1);
  return {first * cos - second * sin, second * cos + first * sin};
}

}  // namespace

Tensor ValidIds(const Tensor& ids, const Tensor& table) {
  Require(table.nDim() == 2, "an embedding's table is [vocabulary, width], got {}", table.shape());
  Require(!ids.empty(), "the ids are an empty tensor");
  const Tensor whole = At("the tensor of ids", [&] { return AsExactly(ids, kInt64); });
  if (whole.Size() > 0 && CanRead(whole)) {
    const auto [low, high] = RangeOf(whole);
    const size_t count = table.shape(0);
    if (low < 0 || high >= static_cast<double>(count)) {
      throw IndexError(
          fmt::format("the id {:.0f} is out of range; a vocabulary of {} has the ids 0 to {}",
                      low < 0 ? low : high, count, static_cast<int64_t>(count) - 1));
    }
  }
  return SameMemorySpace(*whole.device(), *table.device()) ? whole : whole.To(table.device());
}

Tensor Embed(const Tensor& ids, const Tensor& table) {
  return TakeAlong(table, 0, ValidIds(ids, table));
}

void AddToRows(const Tensor& ids, const Tensor& rows, Tensor* table) {
  RequireWritable("AddToRows", table);
  RequireFloating("AddToRows", {{"the table", *table}, {"the rows", rows}});
  Require(table->is_contiguous(), "AddToRows: the table must be row-major");
  const Tensor values = Contiguous(Reshape(rows, {1, ids.Size(), table->shape(1)}));
  const Tensor places = Broadcast(Reshape(ids, {1, ids.Size(), 1}), values.shape());
  Tensor out = Unsqueeze(*table, 0);
  Run("scatter", values, [&](Backend& backend) { backend.Scatter(values, places, true, out); });
}

Tensor ValidMask(const Tensor& mask, const Tensor& x) {
  if (mask.empty()) return {};
  const Shape tokens = {x.shape(0), x.shape(1)};
  Require(mask.shape() == tokens, "the mask needs one value for each token, {}, got {}", tokens,
          mask.shape());
  if (CanRead(mask)) RequireNumberedTexts(mask.Detach());
  return Contiguous(mask.Detach().AsType(kInt).To(x.device()));
}

void RequireUnbrokenTexts(const Tensor& mask) {
  if (!CanRead(mask)) return;
  const std::vector<int32_t> marks = mask.ToVector<int32_t>();
  int32_t text = 0;
  for (size_t i = 0; i < marks.size(); ++i) {
    if (i % mask.shape(1) == 0) text = 0;
    Require(
        marks[i] == 0 || marks[i] != text || marks[i - 1] != 0,
        "row {} of the mask has padding within a text, which rotary positions would count; move "
        "it to the text's start or end",
        (i / mask.shape(1)) + 1);
    text = std::max(text, marks[i]);
  }
}

void RequirePairedTexts(const Tensor& query_mask, const Tensor& key_mask) {
  if (!CanRead(query_mask) || query_mask.Size() == 0 || key_mask.Size() == 0) return;
  const auto asking = Max(query_mask, 1).ToVector<int32_t>();
  const auto offered = Max(key_mask, 1).ToVector<int32_t>();
  for (size_t row = 0; row < asking.size(); ++row) {
    Require(
        offered.at(row) == 0 || asking[row] <= offered[row],
        "row {} packs {} texts, but its second sequence only {}; each text attends to the one with "
        "its own number",
        row + 1, asking[row], offered[row]);
  }
}

// The tokens before this one, less those of earlier texts.
Tensor PositionsIn(const Tensor& mask) {
  const Tensor real = (mask != 0).AsType(kFloat64);
  const Tensor lengths =
      ScatterAdd(Repeated(0, {mask.shape(0), mask.shape(1) + 1}, real), 1, mask, real);
  const Tensor earlier = Gather(CumSum(lengths, 1) - lengths, 1, mask);
  return ((CumSum(real, 1) - 1 - earlier) * real).AsType(kInt64);
}

Packing PackTexts(const Tensor& mask) {
  const std::vector<int32_t> marks = mask.ToVector<int32_t>();
  std::vector<int64_t> places;
  std::vector<int32_t> texts;
  int32_t earlier = 0;  // The texts of the rows before this one.
  int32_t count = 0;
  for (size_t i = 0; i < marks.size(); ++i) {
    if (i % mask.shape(1) == 0) earlier = count;
    if (marks[i] == 0) continue;
    places.push_back(static_cast<int64_t>(i));
    count = std::max(count, texts.emplace_back(earlier + marks[i]));
  }
  if (places.empty()) return {};
  return {Tensor::From({places.size()}, places, mask.device()),
          Tensor::From({1, texts.size()}, texts, mask.device())};
}

void Backend::Rotate(const Tensor& x, const Tensor& cosines, const Tensor& sines, Tensor& y) {
  const std::vector<Tensor> halves = RotatedHalves(x, {cosines, sines});
  for (size_t i = 0; Tensor & half : SplitOn(y, Shape(2, cosines.shape(1)), 3))
    half.CopyData(halves[i++]);
}

// The angles are float64, so that a late position is as exact as an early one.
Rotation RotationFor(const Tensor& x, size_t first, double base) {
  RequireFloating("RotatePositions", {{"x", x.Detach()}});
  Require(x.nDim() == 4 && x.shape(3) % 2 == 0,
          "RotatePositions: expected [N, tokens, heads, size] with an even size, got {}",
          x.shape());
  Require(base > 0, "RotatePositions: the base must be above 0, got {}", base);
  const size_t half = x.shape(3) / 2;
  const Tensor speeds =
      Exp(Arange(half, x.device(), kFloat64) * (-std::log(base) / static_cast<double>(half)));
  const Tensor angles = Unsqueeze(Arange(x.shape(1), x.device(), kFloat64) + first, 1) * speeds;
  return {Contiguous(Map(MapOp::kCos, angles).AsType(x.data_type())),
          Contiguous(Map(MapOp::kSin, angles).AsType(x.data_type()))};
}

Tensor Rotated(const Tensor& x, const Rotation& rotation) {
  if (IsTracing()) return Concatenate(RotatedHalves(x, rotation), 3);
  Operation op("RotatePositions", {x});
  Tensor y = NewResult(x, x.shape());
  Run("rotary positions", y,
      [&](Backend& b) { b.Rotate(Contiguous(x), rotation.cosines, rotation.sines, y); });
  return op.Result(
      y, [=](const Tensor& dy) { return Rotated(dy, {rotation.cosines, -rotation.sines}); });
}

Tensor RotatePositions(const Tensor& x, size_t first, double base) {
  return Rotated(x, RotationFor(x, first, base));
}

}  // namespace singa
