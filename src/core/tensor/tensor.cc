#include "singa-like/core/tensor.h"

#include <algorithm>
#include <utility>

#include "core/tensor/block.h"
#include "core/tensor/dispatch.h"
#include "core/tensor/layout.h"
#include "singa-like/core/platform.h"

namespace singa {
namespace {

void RequireRank(const Shape& shape, const Strides& strides) {
  Require(shape.size() <= kMaxRank, "a tensor has at most {} axes, got the shape {}", kMaxRank,
          shape);
  Require(strides.size() == shape.size(), "the strides {} do not fit the shape {}", strides, shape);
}

}  // namespace

Tensor::Tensor(const Tensor& other) = default;
Tensor::Tensor(Tensor&& other) noexcept = default;
Tensor& Tensor::operator=(const Tensor& other) = default;
Tensor& Tensor::operator=(Tensor&& other) noexcept = default;
Tensor::~Tensor() = default;

Tensor::Tensor(const Shape& shape, DataType type) : Tensor(shape, nullptr, type) {}

Tensor::Tensor(const Shape& shape, std::shared_ptr<Device> device, DataType type)
    : Tensor(Uninitialized(shape, std::move(device), type)) {
  const TwoWords zero = {};
  const Untraced constant;
  Run("fill", *this, [&](Backend& backend) { backend.Fill(&zero, *this); });
}

Tensor Tensor::Uninitialized(const Shape& shape, std::shared_ptr<Device> device, DataType type,
                             Strides strides) {
  const bool row_major = strides.empty();
  Tensor tensor;
  tensor.shape_ = shape;
  tensor.strides_ = row_major ? RowMajorStrides(shape) : std::move(strides);
  tensor.size_ = Product(shape);
  tensor.type_ = type;
  RequireRank(shape, tensor.strides_);
  Require(row_major || IsDense(tensor), "the strides {} leave gaps in the shape {}",
          tensor.strides_, shape);
  size_t bytes = 0;
  Require(!__builtin_mul_overflow(tensor.size_, SizeOf(type), &bytes), "the shape {} is too large",
          shape);
  if (!device) device = Platform::GetDefaultDevice();
  tensor.block_ = std::make_shared<Block>(std::move(device), bytes);
  return tensor;
}

Tensor Tensor::Wrap(void* first, const Shape& shape, const Strides& strides, DataType type,
                    std::shared_ptr<void> owner) {
  if (Product(shape) == 0) return Tensor(shape, type);
  Require(strides.size() == shape.size(), "Wrap: the strides {} do not fit the shape {}", strides,
          shape);
  Require(first != nullptr &&
              reinterpret_cast<uintptr_t>(first) % std::min(SizeOf(type), alignof(TwoWords)) == 0,
          "Wrap: the memory must be aligned for {}", Name(type));
  size_t count = 1;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    count += Product({shape[axis] - 1, strides[axis]});
  Tensor whole;
  whole.block_ = std::make_shared<Block>(Platform::GetDefaultDevice(), first,
                                         Product({count, SizeOf(type)}), std::move(owner));
  whole.type_ = type;
  return whole.View(shape, strides);
}

Tensor TensorAccess::Lend(const Tensor& x, std::shared_ptr<Device> device) {
  Tensor lent = x.Detach();
  lent.block_ = std::make_shared<Block>(std::move(device), x.block_->mutable_memory(),
                                        x.block_->bytes(), x.block_);
  return lent;
}

Tensor TensorAccess::Alias(Tensor x) {
  const std::shared_ptr<Block> block = x.block_;
  x.block_ = std::make_shared<Block>(block->device(), const_cast<std::byte*>(block->memory()),
                                     block->bytes(), block);
  return x;
}

Tensor Tensor::UninitializedLike(const Tensor& other) {
  return NewResult(other, other.shape_, DenseStrides(other));
}

size_t Tensor::shape(size_t axis) const {
  Require(axis < shape_.size(), "the shape {} has no axis {}", shape_, axis);
  return shape_[axis];
}

const std::shared_ptr<Device>& Tensor::device() const {
  static const std::shared_ptr<Device> none;
  return block_ ? block_->device() : none;
}

bool Tensor::is_contiguous() const { return has_strides(RowMajorStrides(shape_)); }

bool Tensor::has_strides(const Strides& strides) const {
  if (strides.size() != shape_.size()) return false;
  for (size_t axis = 0; axis < shape_.size() && size_ > 0; ++axis) {
    if (shape_[axis] != 1 && strides_[axis] != strides[axis]) return false;
  }
  return true;
}

uint64_t Tensor::version() const { return block_ ? block_->version() : 0; }

const void* Tensor::address() const {
  if (IsTracing()) Tracer::Active()->Expose(*this, false);
  return block_ ? block_->memory() + offset_ * SizeOf(type_) : nullptr;
}

void* Tensor::mutable_address() {
  if (IsTracing()) Tracer::Active()->Expose(*this, true);
  return block_ ? block_->mutable_memory() + offset_ * SizeOf(type_) : nullptr;
}

void Tensor::RequireHostArray(DataType type) const {
  Require(!empty(), "data: the tensor is empty");
  Require(!IsTracked(*this),
          "data: no gradient would flow through a pointer; detach the tensor (Detach)");
  Require(type == type_, "data: the tensor holds {}, not {}; convert it with AsType", Name(type_),
          Name(type));
  Require(
      device()->is_host() && is_contiguous(),
      "data: needs row-major host memory, but this tensor is {}; use ToHost() and Contiguous(), "
      "or ToVector()",
      device()->is_host() ? "laid out otherwise" : device()->name());
}

double Tensor::Item() const {
  Require(size_ == 1, "Item: needs one element, got the shape {}", shape_);
  return ToVector<double>()[0];
}

Tensor Tensor::View(const Shape& shape, const Strides& strides, size_t offset) const {
  Require(!empty(), "cannot take a view of an empty tensor");
  Require(!IsTracked(*this),
          "View has no derivative; use Reshape or Index, or detach the tensor (Detach)");
  RequireRank(shape, strides);
  Tensor view;
  view.block_ = block_;
  view.offset_ = offset_;
  view.type_ = type_;
  view.shape_ = shape;
  view.strides_ = strides;
  view.size_ = Product(shape);
  if (view.size_ == 0) return view;

  bool overflow = __builtin_add_overflow(offset_, offset, &view.offset_);
  size_t last = view.offset_;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    size_t reach = 0;
    overflow |= __builtin_mul_overflow(shape[axis] - 1, strides[axis], &reach);
    overflow |= __builtin_add_overflow(last, reach, &last);
  }
  Require(!overflow && last < block_->bytes() / SizeOf(type_),
          "a view of shape {} and strides {} at {} leaves its tensor's memory", shape, strides,
          offset);
  return view;
}

bool TensorAccess::IsWrapped(const Tensor& x) { return x.block_ && x.block_->is_wrapped(); }

Tensor TensorAccess::Reinterpret(const Tensor& x, DataType type) {
  const size_t parts = SizeOf(x.type_) / SizeOf(type);
  Tensor view = x.Detach();
  view.shape_.push_back(parts);
  view.strides_ = RowMajorStrides(view.shape_);
  view.offset_ *= parts;
  view.size_ *= parts;
  view.type_ = type;
  return view;
}

Tensor& Tensor::ToHost() {
  return empty() || device()->is_host() ? *this : ToDevice(Platform::GetDefaultDevice());
}

Tensor& Tensor::Contiguous() { return *this = singa::Contiguous(*this); }

Tensor& Tensor::Reshape(const Shape& shape) { return *this = singa::Reshape(*this, shape); }

Tensor& Tensor::ResetLike(const Tensor& other) {
  return *this = other.empty() ? Tensor() : Tensor(other.shape_, other.device(), other.type_);
}

}  // namespace singa
