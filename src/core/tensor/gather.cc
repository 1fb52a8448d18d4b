#include "core/tensor/gather.h"

#include <span>

#include "core/element_types.h"
#include "core/tensor/dispatch.h"
#include "core/tensor/integers.h"
#include "core/tensor/promotion.h"

namespace singa {
namespace {

// The part of x that `indices` cover along the other axes.
std::vector<IndexKey> CoveredBy(const char* op, const Tensor& x, size_t axis,
                                const Tensor& indices) {
  bool fits = indices.nDim() == x.nDim();
  std::vector<IndexKey> keys(x.nDim(), Range{});
  for (size_t other = 0; other < x.nDim() && fits; ++other) {
    if (other == axis) continue;
    fits = indices.shape(other) <= x.shape(other);
    keys[other] = Range{0, indices.shape(other)};
  }
  Require(fits,
          "{}: the indices need as many axes as {}, and no longer ones but for axis {}, got {}", op,
          x.shape(), axis, indices.shape());
  return keys;
}

Tensor ScatterAlong(const char* op, const Tensor& x, int64_t given, const Tensor& indices,
                    const Operand& values, bool add) {
  const size_t axis = AxisIn(given, x.nDim());
  const std::vector<IndexKey> covered = CoveredBy(op, x, axis, indices);
  Tensor source = AsTensor(values, x.data_type(), x.device());
  for (size_t i = 0; source.nDim() == indices.nDim() && i < source.nDim(); ++i) {
    if (source.shape(i) > indices.shape(i)) source = SliceOn(source, 0, indices.shape(i), i);
  }
  const Shape around = AroundAxis(indices.shape(), axis);
  const Tensor part = Index(x, covered);
  Tensor changed = Reshape(ScatterMiddle(Reshape(part, AroundAxis(part.shape(), axis)),
                                         Reshape(ValidIndices(indices, x.shape(axis), x), around),
                                         Reshape(Broadcast(source, indices.shape()), around), add),
                           part.shape());
  if (part.shape() == x.shape()) return changed;
  Tensor whole = x.Clone();
  IndexAssign(&whole, covered, changed);
  return whole;
}

}  // namespace

Tensor ValidIndices(const Tensor& indices, size_t length, const Tensor& x) {
  const TypeKind kind = KindOf(indices.data_type());
  if (indices.empty() ||
      (indices.Size() > 0 && kind != TypeKind::kSigned && kind != TypeKind::kUnsigned))
    throw IndexError(fmt::format("indices must be integers, got {}",
                                 indices.empty() ? "none" : Name(indices.data_type())));
  Tensor wide = indices.AsType(kInt64);
  bool from_end = wide.Size() > 0;
  if (wide.Size() > 0 && CanRead(wide)) {
    const auto [low, high] = RangeOf(wide);
    const auto size = static_cast<double>(length);
    if (low < -size || high >= size)
      throw IndexError(fmt::format("index {:.0f} is outside an axis of size {}",
                                   low < -size ? low : high, length));
    from_end = low < 0;
  }
  if (from_end) wide = Where(wide < 0, wide + length, wide);
  return SameMemorySpace(*wide.device(), *x.device()) ? wide : wide.To(x.device());
}

Tensor GatherMiddle(const Tensor& x, const Tensor& indices) {
  Operation op("Gather", {x});
  RequireSameDevice("Gather", {{"x", x}, {"the indices", indices}});
  Tensor y = NewResult(x, {x.shape(0), indices.shape(1), x.shape(2)});
  Run("gather", y,
      [&](Backend& backend) { backend.Gather(Contiguous(x), Broadcast(indices, y.shape()), y); });
  return op.Result(y, [indices = op.Save(indices), shape = x.shape()](const Tensor& dy) {
    return ScatterMiddle(Repeated(0, shape, dy), *indices, dy, true);
  });
}

Tensor ScatterMiddle(const Tensor& x, const Tensor& indices, const Tensor& values, bool add) {
  const DataType type = x.data_type();
  if (IsTracing()) {
    return Noted({"Scatter", {x, Broadcast(indices, values.shape()), values}, {IntsOf(1, add)}},
                 [&] { return ScatterMiddle(x, indices, values, add); });
  }
  if (add && !IsComputing(type)) {
    if (IsFloating(type))
      return ScatterMiddle(x.AsType(kFloat32), indices, values.AsType(kFloat32), add).AsType(type);
    const Tensor sums = ExactSums(values, values.shape(1), [&](const Tensor& wide) {
      return ScatterMiddle(Repeated(0, x.shape(), wide), indices, wide, add);
    });
    return AsTypeChecked(x.AsType(kInt64) + sums, type);
  }
  Operation op("Scatter", {x, values});
  RequireSameDevice("Scatter", {{"x", x}, {"the indices", indices}, {"the values", values}});
  Tensor y = NewResult(x, x.shape());
  y.CopyData(x);
  Run("scatter", values, [&](Backend& backend) {
    backend.Scatter(Contiguous(values), Broadcast(indices, values.shape()), add, y);
  });
  return op.Result(
      y, [add, saved = op.Save(indices), shape = values.shape()](const Tensor& dy, size_t input) {
        const Tensor indices = *saved;
        if (add) return input == 0 ? dy : GatherMiddle(dy, indices);
        if (input == 0) return ScatterMiddle(dy, indices, Repeated(0, shape, dy), false);
        // A value that a later one has overwritten has no effect.
        const Tensor turns =
            Broadcast(Reshape(Arange(shape[1], dy.device()), {1, shape[1], 1}), indices.shape());
        const Tensor last =
            ScatterMiddle(Repeated(0, {indices.shape(0), dy.shape(1), indices.shape(2)}, turns),
                          indices, turns, false);
        return Where(GatherMiddle(last, indices) == turns, GatherMiddle(dy, indices), 0);
      });
}

Tensor TakeAlong(const Tensor& x, size_t axis, const Tensor& indices) {
  if (IsTracing())
    return Noted({"Take", {x, indices}, {IntsOf(axis)}},
                 [&] { return TakeAlong(x, axis, indices); });
  Shape shape = x.shape();
  const auto at = shape.erase(shape.begin() + static_cast<ptrdiff_t>(axis));
  shape.insert(at, indices.shape().begin(), indices.shape().end());
  return Reshape(GatherMiddle(Reshape(x, AroundAxis(x.shape(), axis)),
                              Reshape(indices, {1, indices.Size(), 1})),
                 shape);
}

Tensor IndexSelect(const Tensor& x, int64_t axis, const Tensor& indices) {
  if (IsTracing())
    return Noted({"Take", {x, indices}, {{axis}}}, [&] { return IndexSelect(x, axis, indices); });
  const size_t along = AxisIn(axis, x.nDim());
  return TakeAlong(x, along, ValidIndices(indices, x.shape(along), x));
}

Tensor GatherRows(const Tensor& x, const Tensor& rows) {
  RequireSameDevice("GatherRows", {{"x", x.Detach()}, {"rows", rows}});
  Require(rows.data_type() == kInt && rows.nDim() == 1,
          "GatherRows: rows must be a vector of int32, got {} of {}", rows.shape(),
          Name(rows.data_type()));
  const size_t count = x.shape(0);
  const Tensor indices = Contiguous(rows.AsType(kInt64));
  if (indices.device()->is_host() && CanRead(indices)) {
    for (const int64_t row : std::span(indices.data<int64_t>(), indices.Size()))
      Require(static_cast<size_t>(row) < count, "GatherRows: there is no row {} among {}", row,
              count);
  }
  return TakeAlong(x, 0, indices);
}

Tensor Gather(const Tensor& x, int64_t axis, const Tensor& indices) {
  if (IsTracing())
    return Noted({"Gather", {x, indices}, {{axis}}}, [&] { return Gather(x, axis, indices); });
  const size_t along = AxisIn(axis, x.nDim());
  const Tensor part = Index(x, CoveredBy("Gather", x, along, indices));
  const Tensor places =
      Reshape(ValidIndices(indices, x.shape(along), x), AroundAxis(indices.shape(), along));
  return Reshape(GatherMiddle(Reshape(part, AroundAxis(part.shape(), along)), places),
                 indices.shape());
}

Tensor Scatter(const Tensor& x, int64_t axis, const Tensor& indices, const Operand& values) {
  return ScatterAlong("Scatter", x, axis, indices, values, false);
}

Tensor ScatterAdd(const Tensor& x, int64_t axis, const Tensor& indices, const Operand& values) {
  return ScatterAlong("ScatterAdd", x, axis, indices, values, true);
}

Tensor IndexAdd(const Tensor& x, int64_t axis, const Tensor& indices, const Tensor& values) {
  const size_t along = AxisIn(axis, x.nDim());
  Shape shape = x.shape();
  shape[along] = indices.Size();
  RequireShape("IndexAdd", {"the values", values}, shape);
  const Tensor places = Reshape(ValidIndices(indices, x.shape(along), x), {1, indices.Size(), 1});
  return Reshape(
      ScatterMiddle(Reshape(x, AroundAxis(x.shape(), along)), places,
                    Reshape(AsTypeChecked(values, x.data_type()), AroundAxis(shape, along)), true),
      x.shape());
}

// Each element that counts goes to the slot of its rank, from 1, and all others to slot 0.
Tensor Nonzero(const Tensor& x) {
  const size_t size = x.Size();
  const Tensor counts = Reshape(x.AsType(kBool), {1, size, 1}).AsType(kFloat64);
  const auto found = Sum<size_t>(counts);
  const Tensor all = Reshape(Arange(size, x.device()), {1, size, 1});
  const Tensor slots = ScatterMiddle(Repeated(0, {1, found + 1, 1}, all),
                                     (CumSum(counts, 1) * counts).AsType(kInt64), all, false);
  Tensor places = Reshape(SliceOn(slots, 1, found + 1, 1), {found, 1});
  if (x.nDim() == 1) return places;
  const auto row = [&](const Shape& sizes) {
    return Tensor::From({sizes.size()}, std::vector<int64_t>(sizes.begin(), sizes.end()),
                        x.device());
  };
  return Map(MapOp::kRemainder, Map(MapOp::kFloorDivide, places, row(RowMajorStrides(x.shape()))),
             row(x.shape()));
}

Tensor OneHot(const Tensor& labels, size_t classes) {
  const Tensor valid = ValidIndices(labels, classes, labels);
  if (labels.Size() > 0 && CanRead(labels) && RangeOf(labels).first < 0)
    throw IndexError("OneHot: a label is negative");
  return Unsqueeze(valid, -1) == Arange(classes, labels.device());
}

}  // namespace singa
