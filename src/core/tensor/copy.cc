// Every way in which elements get from one place to another.

#include <cstring>

#include "core/device/conversion.h"
#include "core/device/dry_device.h"
#include "core/element_types.h"
#include "core/tensor/dispatch.h"
#include "core/tensor/layout.h"
#include "singa-like/core/tensor.h"

namespace singa {
namespace {

// Between memory spaces go plain bytes: both tensors are dense, and alike in type and layout.
void Transfer(const Tensor& from, Tensor& to) {
  if (from.device()->is_host()) {
    Run("upload", to,
        [&](Backend& b) { b.Upload(from.address(), to.mutable_address(), to.MemSize()); });
  } else if (IsDry(*from.device())) {
    to.CopyData(Tensor(to.shape(), to.data_type()));
  } else if (to.device()->is_host()) {
    Run("download", from,
        [&](Backend& b) { b.Download(from.address(), to.mutable_address(), to.MemSize()); });
  } else {
    Transfer(from.ToHost(), to);
  }
}

// Elements [begin, begin + count) as a vector; a view if x is contiguous.
Tensor ElementRange(const Tensor& x, size_t begin, size_t count) {
  return Contiguous(x).View({count}, {1}, begin);
}

void FillWith(const Operand& number, Tensor* out) {
  RequireWritable("SetValue", out);
  if (IsTracing())
    return NotedWrite(out, Full(out->shape(), number, out->device(), out->data_type()));
  VisitNumbers(out->data_type(), [&]<class T>(T) {
    const T value = number.is_integer ? Convert<T>(number.integer) : Convert<T>(number.number);
    Run("fill", *out, [&](Backend& backend) { backend.Fill(&value, *out); });
  });
}

// The derivative need not move or convert, for the backward pass does that.
Tensor CopyOf(const char* name, const Tensor& x, std::shared_ptr<Device> device, DataType type) {
  if (IsTracing()) return Noted({"Copy", {x}}, [&] { return CopyOf(name, x, device, type); });
  Operation op(name, {x});
  Tensor copy = Tensor::Uninitialized(x.shape(), std::move(device), type, DenseStrides(x));
  copy.CopyData(x);
  return op.Result(std::move(copy), std::identity());
}

void RequireRange(const char* role, const Tensor& x, size_t offset, size_t count) {
  Require(offset <= x.Size() && count <= x.Size() - offset,
          "cannot copy {} elements at offset {}: the {} has {}", count, offset, role, x.Size());
}

}  // namespace

void Tensor::CopyData(const Tensor& source) {
  Require(source.size_ == size_, "CopyData: the source has {} elements, {}, but this tensor {}, {}",
          source.size_, source.shape_, size_, shape_);
  if (size_ == 0) return;
  if (IsTracing()) return NotedWrite(this, source);
  if (IsTracked(source) && IsFloating(type_))
    return Overwrite("CopyData", this, 0, [&] { return singa::Reshape(source, shape_).Clone(); });
  RequireWritable("CopyData", this);
  if (source.type_ != type_ && (source.type_ == kFeature || type_ == kFeature))
    internal::RejectType(kFeature);
  Tensor x = singa::Reshape(source.Detach(), shape_);
  if (!SameMemorySpace(*x.device(), *device())) {
    if (!IsDense(x)) x = x.Clone();
    if (x.type_ == type_ && has_strides(x.strides_)) return Transfer(x, *this);
    x = x.Clone(device());
  }
  x = SafeToRead(x, *this);
  Run("copy", *this, [&](Backend& backend) { backend.Copy(x, *this); });
}

void Tensor::SetValue(double value) { FillWith(value, this); }

Tensor Full(const Shape& shape, const Operand& number, std::shared_ptr<Device> device,
            DataType type) {
  Require(!number.is_tensor, "Full: expected a number, got a tensor");
  if (IsTracing())
    return Noted({"Full", {}, {.number = number}},
                 [&] { return Full(shape, number, device, type); });
  Tensor full = Tensor::Uninitialized(shape, std::move(device), type);
  FillWith(number, &full);
  return full;
}

Tensor Tensor::Clone(std::shared_ptr<Device> device) const {
  if (empty()) return {};
  if (!device) device = this->device();
  return CopyOf("Clone", *this, std::move(device), type_);
}

Tensor Tensor::AsType(DataType type) const {
  return empty() || type == type_ ? *this : CopyOf("AsType", *this, device(), type);
}

Tensor Tensor::To(const std::shared_ptr<Device>& device) const {
  Require(device != nullptr, "cannot move a tensor to a null device");
  return device == this->device() ? *this : Clone(device);
}

void Tensor::Read(void* values, DataType type, size_t count) const {
  if (IsTracing()) return NotedAccess(*this, false, [&] { Read(values, type, count); });
  RequireRange("tensor", *this, 0, count);
  if (count == 0) return;
  const Tensor x = ElementRange(Detach(), 0, count).AsType(type);
  if (IsDry(*device())) std::memset(values, 0, x.MemSize());
  Run("download", x, [&](Backend& backend) { backend.Download(x.address(), values, x.MemSize()); });
}

void Tensor::Write(const void* values, DataType type, size_t count, size_t offset) {
  RequireRange("tensor", *this, offset, count);
  if (IsTracing()) return NotedAccess(*this, true, [&] { Write(values, type, count, offset); });
  if (count == 0) return;
  Require(values != nullptr, "CopyDataFromHostPtr: the pointer is null");
  RequireWritable("CopyDataFromHostPtr", this);
  const bool direct = type == type_ && is_contiguous();
  Tensor x = direct ? ElementRange(*this, offset, count) : Uninitialized({count}, device(), type);
  Run("upload", x, [&](Backend& b) { b.Upload(values, x.mutable_address(), x.MemSize()); });
  if (!direct) CopyDataToFrom(this, x, count, offset);
}

void CopyDataToFrom(Tensor* destination, const Tensor& source, size_t count,
                    size_t destination_offset, size_t source_offset) {
  RequireWritable("CopyDataToFrom", destination);
  RequireRange("destination", *destination, destination_offset, count);
  RequireRange("source", source, source_offset, count);
  if (count == 0) return;
  Require(!IsTracked(source),
          "CopyDataToFrom has no derivative; use IndexAssign, or detach the source (Detach)");
  const Tensor x = count == source.Size() ? source : ElementRange(source, source_offset, count);
  if (count == destination->Size()) return destination->CopyData(x);
  const Tensor row_major = Contiguous(*destination);
  ElementRange(row_major, destination_offset, count).CopyData(x);
  if (!row_major.SharesMemoryWith(*destination)) destination->CopyData(row_major);
}

}  // namespace singa
