// NumPy's indexing. Whole numbers and ranges choose a view, and tensors then gather from that.
#include <algorithm>
#include <numeric>

#include "core/tensor/dispatch.h"
#include "core/tensor/gather.h"
#include "core/tensor/promotion.h"
#include "core/tensor/selection.h"

namespace singa {
namespace {

template <class... Args>
void RequireIndex(bool condition, internal::Message<Args...> message, const Args&... args) {
  if (!condition) throw IndexError(fmt::format(message, internal::Printable(args)...));
}

bool IsMask(const Tensor& key) { return KindOf(key.data_type()) != TypeKind::kSigned; }

size_t AxesTakenBy(const IndexKey& key) {
  if (const auto* tensor = std::get_if<Tensor>(&key)) return IsMask(*tensor) ? tensor->nDim() : 1;
  return std::holds_alternative<int64_t>(key) || std::holds_alternative<Range>(key) ? 1 : 0;
}

/// What some keys pick from tensors of one shape.
class Picking {
 public:
  Picking(const Tensor& x, const std::vector<IndexKey>& keys) : x_(x), first_(x.nDim()) {
    size_t taken = 0;
    size_t ellipses = 0;
    for (const IndexKey& key : keys) {
      taken += AxesTakenBy(key);
      ellipses += std::holds_alternative<Ellipsis>(key) ? 1 : 0;
    }
    RequireIndex(taken <= x.nDim(), "too many indices: {} for the shape {}", taken, x.shape());
    RequireIndex(ellipses <= 1, "there may be only one ellipsis among the indices");

    // Beside a tensor, whole numbers count as index tensors too. If those are not all neighbours,
    // their axes go to the front.
    size_t runs = 0;
    bool in_run = false;
    for (const IndexKey& key : keys) {
      const bool picks =
          std::holds_alternative<Tensor>(key) || std::holds_alternative<int64_t>(key);
      if (picks && !in_run) place_ = runs++ == 0 ? view_.size() : 0;
      in_run = picks;
      if (const auto* index = std::get_if<int64_t>(&key)) Take(*index);
      if (const auto* range = std::get_if<Range>(&key)) Take(*range);
      if (const auto* tensor = std::get_if<Tensor>(&key)) Take(*tensor);
      if (std::holds_alternative<NewAxis>(key)) AddAxis();
      for (size_t i = taken; std::holds_alternative<Ellipsis>(key) && i < x.nDim(); ++i)
        Take(Range{});
    }
    while (next_ < x.nDim()) Take(Range{});
  }

  /// Gives the view, with the axes of negative steps still in rising order.
  Selector selector() const {
    return [view = view_, first = first_](const Tensor& x) {
      Shape shape;
      Strides strides;
      for (const ViewAxis& axis : view) {
        shape.push_back(axis.size);
        strides.push_back(axis.step == 0 ? 1 : axis.step * x.stride()[axis.source]);
      }
      return x.View(shape, strides,
                    std::inner_product(first.begin(), first.end(), x.stride().begin(), size_t{0}));
    };
  }
  Tensor ViewOf(const Tensor& x) const {
    if (IsTracing()) return Noted({"Index", {x}, {noted_}}, [&] { return ViewOf(x); });
    const auto is_whole = [&](const ViewAxis& axis, size_t size) {
      return axis.size == size && axis.step == 1;
    };
    return std::ranges::equal(view_, x.shape(), is_whole) ? x : Selected("Index", x, selector());
  }

  Tensor Read(Tensor view) const {
    if (picked_.empty() && reversed_.empty()) return view;
    Tensor ordered = Reversed(view);
    if (picked_.empty()) return ordered;
    return Reshape(TakeAlong(Folded(Transpose(ordered, Order())), 1, FlattenAxes(places_)),
                   ResultShape());
  }

  /// The view's new values.
  Tensor Write(const Tensor& view, Tensor values) const {
    const Shape shape = picked_.empty() ? view.shape() : ResultShape();
    while (values.nDim() > shape.size() && values.shape(0) == 1) values = Squeeze(values, 0);
    values = Broadcast(values, shape);
    if (picked_.empty()) return Reversed(values);
    const std::vector<size_t> order = Order();
    const Tensor arranged = Transpose(Reversed(view), order);
    const Tensor folded = Folded(arranged);
    const Tensor written =
        ScatterMiddle(folded, Places(),
                      Reshape(values, {folded.shape(0), places_.Size(), folded.shape(2)}), false);
    return Reversed(TransposeBack(Reshape(written, arranged.shape()), order));
  }

 private:
  struct ViewAxis {
    size_t size, source, step;  // A new axis has the step 0.
  };

  void NoteKey(int64_t begin, int64_t end, int64_t step) {
    if (IsTracing()) noted_.insert(noted_.end(), {begin, end, step});
  }

  void AddAxis() {
    NoteKey(0, 0, kNewAxis);
    view_.push_back({1, 0, 0});
  }

  void Take(int64_t index) {
    const auto size = static_cast<int64_t>(x_.shape(next_));
    RequireIndex(-size <= index && index < size, "index {} is outside axis {}, of size {}", index,
                 next_, size);
    NoteKey(index, index == -1 ? INT64_MAX : index + 1, kOnePlace);
    first_[next_++] = index < 0 ? index + size : index;
  }

  void Take(const Range& range) {
    Require(range.step != 0, "the step of a slice cannot be 0");
    const auto size = static_cast<int64_t>(x_.shape(next_));
    const bool rising = range.step > 0;
    const int64_t step = std::abs(std::clamp(range.step, -size - 1, size + 1));
    const int64_t low = rising ? 0 : -1;
    const auto bound = [&](const std::optional<int64_t>& given, bool at_end) {
      if (!given) return at_end ? size + low : low;
      return std::clamp(*given < 0 ? *given + size : *given, low, size + low);
    };
    const int64_t begin = bound(range.begin, !rising);
    const int64_t distance = (bound(range.end, rising) - begin) * (rising ? 1 : -1);
    const int64_t count = distance > 0 ? ((distance - 1) / step) + 1 : 0;
    if (!rising && count > 1) reversed_.push_back(view_.size());
    first_[next_] = count == 0 ? 0 : rising ? begin : begin - ((count - 1) * step);
    if (rising) {
      NoteKey(range.begin.value_or(0), range.end.value_or(INT64_MAX), range.step);
    } else {
      NoteKey(static_cast<int64_t>(first_[next_]), count == 0 ? 0 : begin + 1, step);
    }
    view_.push_back({static_cast<size_t>(count), next_++, static_cast<size_t>(step)});
  }

  // All picked axes count as one, along which `places_` are the indices.
  void Take(const Tensor& key) {
    Shape sizes;
    for (size_t i = 0; i < AxesTakenBy(key); ++i) {
      sizes.push_back(x_.shape(next_));
      picked_.push_back(view_.size());
      Take(Range{});
    }
    if (sizes.empty()) {  // True or False adds an axis.
      picked_.push_back(view_.size());
      AddAxis();
    }
    Tensor indices = key;
    if (IsMask(key)) {
      const Tensor mask = AsMask(key);
      RequireIndex(key.shape() == sizes, "a mask of the shape {} does not match the axes {}",
                   key.shape(), sizes);
      indices = Squeeze(Nonzero(Reshape(mask, {mask.Size()})), 1);
    }
    indices = ValidIndices(indices, Product(sizes), x_);
    try {
      const bool unchecked = !places_.empty() && !CanRead(indices);
      places_ = places_.empty() ? indices : places_ * Product(sizes) + indices;
      // An index beyond its axis must not reach into the next row.
      if (unchecked)
        places_ =
            Where(LogicalAnd(LessEqual(0, indices), Less(indices, Product(sizes))), places_, -1);
    } catch (const InputError& error) {
      throw IndexError(fmt::format("the index tensors do not go together: {}", error.what()));
    }
  }

  Tensor Reversed(const Tensor& view) const {
    return reversed_.empty() ? view : Flip(view, reversed_);
  }
  Tensor Places() const { return Reshape(places_, {1, places_.Size(), 1}); }

  /// The view's axes, with the picked ones together at their place.
  std::vector<size_t> Order() const {
    std::vector<size_t> order;
    for (size_t axis = 0; axis < view_.size(); ++axis) {
      if (std::ranges::count(picked_, axis) == 0) order.push_back(axis);
    }
    order.insert(order.begin() + static_cast<ptrdiff_t>(place_), picked_.begin(), picked_.end());
    return order;
  }

  Tensor Folded(const Tensor& arranged) const {
    Shape around = {1, 1, 1};
    for (size_t i = 0; i < arranged.nDim(); ++i)
      around[i < place_ ? 0 : i < place_ + picked_.size() ? 1 : 2] *= arranged.shape(i);
    return Reshape(arranged, around);
  }

  Shape ResultShape() const {
    Shape shape;
    for (const size_t axis : Order()) {
      if (axis == picked_[0])
        shape.insert(shape.end(), places_.shape().begin(), places_.shape().end());
      if (std::ranges::count(picked_, axis) == 0) shape.push_back(view_[axis].size);
    }
    return shape;
  }

  const Tensor& x_;
  size_t next_ = 0;            // The axis of x that the next key is for.
  std::vector<size_t> first_;  // The view's first element, along each axis of x.
  std::vector<ViewAxis> view_;
  std::vector<size_t> reversed_, picked_;  // Axes of the view.
  size_t place_ = 0;
  Tensor places_;
  std::vector<int64_t> noted_;  // The view, for a trace.
};

}  // namespace

Tensor Index(const Tensor& x, const std::vector<IndexKey>& keys) {
  const Picking picking(x, keys);
  return picking.Read(picking.ViewOf(x));
}

void IndexAssign(Tensor* x, const std::vector<IndexKey>& keys, const Operand& values) {
  Require(x != nullptr && !x->empty(), "IndexAssign: the destination is an empty tensor");
  const Tensor* mask = keys.size() == 1 ? std::get_if<Tensor>(keys.data()) : nullptr;
  if (IsTracing() && mask != nullptr && IsMask(*mask) && values.tensor.nDim() == 0) {
    Shape shape = mask->shape();  // One number needs no count of the places.
    shape.resize(x->nDim(), 1);
    return x->CopyData(
        Where(Reshape(*mask, shape), AsTensor(values, x->data_type(), x->device()), *x));
  }
  const Picking picking(*x, keys);
  Tensor given = AsTensor(values, x->data_type(), x->device());
  // Two tensors around one array do not know that they overlap.
  if (given.device() != x->device() || TensorAccess::IsWrapped(given) ||
      TensorAccess::IsWrapped(*x))
    given = given.Clone(x->device());
  if (!IsTracked(*x) && !IsTracked(given)) {
    Tensor view = picking.ViewOf(*x);
    return view.CopyData(picking.Write(view, given));
  }
  const size_t own =
      (values.tensor.SharesMemoryWith(*x) ? 1 : 0) + (given.SharesMemoryWith(*x) ? 1 : 0);
  Overwrite("IndexAssign", x, own, [&] {
    return Replaced("IndexAssign", *x, picking.selector(),
                    picking.Write(picking.ViewOf(*x), given));
  });
}

}  // namespace singa
