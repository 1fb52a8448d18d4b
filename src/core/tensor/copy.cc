// Every way in which elements get from one place to another.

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

void RequireRange(const char* role, const Tensor& x, size_t offset, size_t count) {
  Require(offset <= x.Size() && count <= x.Size() - offset,
          "cannot copy {} elements at offset {}: the {} has {}", count, offset, role, x.Size());
}

}  // namespace

void Tensor::CopyData(const Tensor& source) {
  Require(source.size_ == size_, "CopyData: the source has {} elements, {}, but this tensor {}, {}",
          source.size_, source.shape_, size_, shape_);
  if (size_ == 0) return;
  RequireWritable("CopyData", this);
  Tensor x = singa::Reshape(source, shape_);
  if (!SameMemorySpace(*x.device(), *device())) {
    if (!IsDense(x)) x = x.Clone();
    if (x.type_ == type_ && has_strides(x.strides_)) return Transfer(x, *this);
    x = x.Clone(device());
  }
  x = SafeToRead(x, *this);
  Run("copy", *this, [&](Backend& backend) { backend.Copy(x, *this); });
}

void Tensor::SetValue(double value) {
  RequireWritable("SetValue", this);
  Run("fill", *this, [&](Backend& backend) { backend.Fill(value, *this); });
}

Tensor Tensor::Clone(std::shared_ptr<Device> device) const {
  if (empty()) return {};
  if (!device) device = this->device();
  Tensor copy = Uninitialized(shape_, std::move(device), type_, DenseStrides(*this));
  copy.CopyData(*this);
  return copy;
}

Tensor Tensor::AsType(DataType type) const {
  if (empty() || type == type_) return *this;
  Tensor converted = Uninitialized(shape_, device(), type, DenseStrides(*this));
  converted.CopyData(*this);
  return converted;
}

Tensor Tensor::To(const std::shared_ptr<Device>& device) const {
  Require(device != nullptr, "cannot move a tensor to a null device");
  return device == this->device() ? *this : Clone(device);
}

void Tensor::Read(void* values, DataType type, size_t count) const {
  RequireRange("tensor", *this, 0, count);
  if (count == 0) return;
  const Tensor x = ElementRange(*this, 0, count).AsType(type);
  Run("download", x, [&](Backend& backend) { backend.Download(x.address(), values, x.MemSize()); });
}

void Tensor::Write(const void* values, DataType type, size_t count, size_t offset) {
  RequireRange("tensor", *this, offset, count);
  if (count == 0) return;
  Require(values != nullptr, "CopyDataFromHostPtr: the pointer is null");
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
  const Tensor x = count == source.Size() ? source : ElementRange(source, source_offset, count);
  if (count == destination->Size()) return destination->CopyData(x);
  const Tensor row_major = Contiguous(*destination);
  ElementRange(row_major, destination_offset, count).CopyData(x);
  if (!row_major.SharesMemoryWith(*destination)) destination->CopyData(row_major);
}

Tensor GatherRows(const Tensor& x, const Tensor& rows) {
  RequireSameDevice("GatherRows", {{"x", x}, {"rows", rows}});
  Require(rows.data_type() == kInt && rows.nDim() == 1,
          "GatherRows: rows must be a vector of int32, got {} of {}", rows.shape(),
          Name(rows.data_type()));
  const Tensor indices = Contiguous(rows);
  Tensor out = NewResult(x, WithBatch(rows.Size(), SampleShape(x.shape())));
  if (indices.device()->is_host()) {
    for (const int32_t row : std::span(indices.data<int32_t>(), indices.Size())) {
      Require(row >= 0 && static_cast<size_t>(row) < x.shape(0),
              "GatherRows: there is no row {} among {}", row, x.shape(0));
    }
  }
  const Tensor source = Contiguous(x);
  Run("gather rows", out, [&](Backend& backend) { backend.GatherRows(source, indices, out); });
  return out;
}

}  // namespace singa
