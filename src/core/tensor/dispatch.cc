#include "core/tensor/dispatch.h"

#include <algorithm>

#include "core/element_types.h"
#include "core/tensor/layout.h"

namespace singa {

void RequireSameDevice(const char* op, std::initializer_list<Argument> arguments) {
  const Argument& first = *arguments.begin();
  for (const Argument& other : arguments) {
    if (other.tensor.empty()) {
      Require(other.optional, "{}: {} is an empty tensor", op, other.name);
      continue;
    }
    Require(!IsTracked(other.tensor),
            "{}: this form has no derivative, but {} requires a gradient; detach it (Detach)", op,
            other.name);
    const Device& a = *first.tensor.device();
    const Device& b = *other.tensor.device();
    if (&a == &b) continue;
    Require(SameMemorySpace(a, b), "{}: {} is on {} but {} is on {}{}; move one with ToDevice", op,
            first.name, a.name(), other.name, a.name() == b.name() ? "another Device for " : "",
            b.name());
  }
}

void RequireAlike(const char* op, std::initializer_list<Argument> arguments) {
  RequireSameDevice(op, arguments);
  const Argument& first = *arguments.begin();
  for (const Argument& other : arguments) {
    if (other.tensor.empty() || other.tensor.data_type() == first.tensor.data_type()) continue;
    Reject("{}: {} is {} but {} is {}; convert one with AsType", op, first.name,
           Name(first.tensor.data_type()), other.name, Name(other.tensor.data_type()));
  }
}

void RequireFloating(const char* op, std::initializer_list<Argument> arguments) {
  RequireAlike(op, arguments);
  const Argument& first = *arguments.begin();
  Require(IsComputing(first.tensor.data_type()),
          "{}: {} must be float32 or float64, got {}; convert it with AsType", op, first.name,
          Name(first.tensor.data_type()));
}

void RequireImages(const char* op, std::initializer_list<Argument> arguments) {
  const Tensor& x = arguments.begin()->tensor;
  const bool narrow = !x.empty() && x.data_type() == kBfloat16 && TakesBfloat16(*x.device());
  narrow ? RequireAlike(op, arguments) : RequireFloating(op, arguments);
}

void RequireBeside(const char* op, std::initializer_list<Argument> arguments) {
  const Argument& images = *arguments.begin();
  if (images.tensor.data_type() != kBfloat16) return RequireAlike(op, arguments);
  RequireSameDevice(op, arguments);
  for (const Argument& other : std::span(arguments).subspan(1)) {
    Require(other.tensor.empty() || other.tensor.data_type() == kFloat32,
            "{}: {} is bfloat16, so {} must be float32, but it is {}", op, images.name, other.name,
            Name(other.tensor.data_type()));
  }
}

void RequireShape(const char* op, const Argument& argument, const Shape& shape) {
  if (argument.optional && argument.tensor.empty()) return;
  Require(argument.tensor.shape() == shape, "{}: {} must have the shape {}, got {}", op,
          argument.name, shape, argument.tensor.shape());
}

void RequireWritable(const char* op, const Tensor* out) {
  Require(out != nullptr && !out->empty(), "{}: the destination is an empty tensor", op);
  Require(!IsBroadcast(*out), "{}: cannot write to a broadcast view; Clone it first", op);
  Require(!IsTracked(*out),
          "{}: cannot write to a tensor that requires a gradient; detach it (Detach), or write "
          "without recording (NoGrad)",
          op);
}

void Overwrite(const char* op, Tensor* out, size_t own_handles,
               const std::function<Tensor()>& compute) {
  if (out->is_leaf() || IsBroadcast(*out)) RequireWritable(op, out);
  Require(TensorAccess::HandleCount(*out) <= 1 + own_handles && !TensorAccess::IsWrapped(*out),
          "{}: this write in place cannot be differentiated, because the tensor shares its memory "
          "with a view, an array or a value that a derivative needs; compute a new tensor instead, "
          "as in y[i] = y[i] + x, write to a copy, or detach the operands (Detach)",
          op);
  *out = WithStrides(compute().To(out->device()).AsType(out->data_type()), DenseStrides(*out));
}

size_t AxisIn(int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  Require(-count <= axis && axis < count, "a tensor with {} axes has no axis {}", rank, axis);
  return axis < 0 ? axis + count : axis;
}

std::vector<size_t> Axes::In(size_t rank) const {
  std::vector<size_t> axes;
  for (size_t axis = 0; all_ && axis < rank; ++axis) axes.push_back(axis);
  for (const int64_t given : axes_) {
    if (rank == 0 && (given == 0 || given == -1)) continue;  // As in PyTorch.
    const size_t axis = AxisIn(given, rank);
    Require(std::ranges::count(axes, axis) == 0, "axis {} is named twice", axis);
    axes.push_back(axis);
  }
  return axes;
}

Shape AroundAxis(const Shape& shape, size_t axis) {
  const auto at = shape.begin() + static_cast<ptrdiff_t>(axis);
  return {Product({shape.begin(), at}), *at, Product({at + 1, shape.end()})};
}

Tensor TransposeBack(const Tensor& x, const std::vector<size_t>& order) {
  std::vector<size_t> back(order.size());
  for (size_t i = 0; i < order.size(); ++i) back[order[i]] = i;
  return Transpose(x, back);
}

Tensor SliceAt(const Tensor& x, size_t i) {
  return x.View(SampleShape(x.shape()), SampleShape(x.stride()), i * x.stride()[0]);
}

Tensor ForChannels(const Tensor& vector, const Tensor& x) {
  Shape shape(x.nDim() - 1, 1);
  shape[0] = vector.Size();
  return vector.empty() ? vector : Reshape(vector, shape);
}

}  // namespace singa
