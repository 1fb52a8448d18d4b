#pragma once

#include <iosfwd>
#include <memory>
#include <vector>

#include "singa-like/core/data_type.h"
#include "singa-like/core/device.h"
#include "singa-like/core/error.h"
#include "singa-like/core/shape.h"

namespace singa {

class Block;
class TensorMemory;
namespace autograd {
struct Node;
}

/// A shape, strides and a data type over a shared block of a device's memory.
///
/// Copying a Tensor shares the block; Clone copies it. Whatever the strides, elements are counted
/// in row-major order of the shape (NCHW for images). Members that return Tensor& rebind this
/// handle and leave its copies as they were; the free functions return a new handle instead.
///
/// A handle may also be tracked for automatic differentiation; see autograd.h.
class Tensor {
 public:
  /// No tensor at all: empty(), with no elements and no device.
  Tensor() = default;
  // These five are not inline, since thousands of places would each have their code.
  Tensor(const Tensor& other);
  Tensor(Tensor&& other) noexcept;
  Tensor& operator=(const Tensor& other);
  Tensor& operator=(Tensor&& other) noexcept;
  ~Tensor();
  /// Row-major zeros, on the default CPU device unless one is given.
  explicit Tensor(const Shape& shape, DataType type = kFloat32);
  Tensor(const Shape& shape, std::shared_ptr<Device> device, DataType type = kFloat32);

  /// A copy of `values`, which must fill the shape.
  template <Element T>
  static Tensor From(const Shape& shape, const std::vector<T>& values,
                     std::shared_ptr<Device> device = nullptr) {
    Tensor tensor = Uninitialized(shape, std::move(device), kDataTypeOf<T>);
    Require(values.size() == tensor.Size(), "{} values do not fill the shape {}", values.size(),
            shape);
    if constexpr (std::is_same_v<T, bool>) {  // A vector<bool> is no array.
      tensor.CopyDataFromHostPtr(std::vector<uint8_t>(values.begin(), values.end()).data(),
                                 values.size());
    } else {
      tensor.CopyDataFromHostPtr(values.data(), values.size());
    }
    return tensor;
  }
  /// A tensor whose values are yet to be written. `strides` must leave no gaps; none is row-major.
  static Tensor Uninitialized(const Shape& shape, std::shared_ptr<Device> device, DataType type,
                              Strides strides = {});
  /// The same with the shape, device, type and order in memory of `other`.
  static Tensor UninitializedLike(const Tensor& other);
  /// A view of host memory that is not ours, without a copy. `owner` keeps it alive for as long as
  /// any view does. Writes that go round the tensor do not raise its version.
  static Tensor Wrap(void* first, const Shape& shape, const Strides& strides, DataType type,
                     std::shared_ptr<void> owner);

  bool empty() const { return block_ == nullptr; }
  const Shape& shape() const { return shape_; }
  size_t shape(size_t axis) const;
  const Strides& stride() const { return strides_; }
  size_t nDim() const { return shape_.size(); }
  size_t Size() const { return size_; }
  size_t MemSize() const { return size_ * SizeOf(type_); }
  DataType data_type() const { return type_; }
  const std::shared_ptr<Device>& device() const;
  /// Whether it is row-major without gaps.
  bool is_contiguous() const;
  /// Whether it is laid out as `strides` say. Axes of size 1 do not matter.
  bool has_strides(const Strides& strides) const;
  bool SharesMemoryWith(const Tensor& other) const { return block_ && block_ == other.block_; }
  /// Rises with every write to the block, through whichever tensor.
  uint64_t version() const;

  /// The elements in row-major host memory. Throws for another type, layout or device.
  template <Element T>
  const T* data() const {
    RequireHostArray(kDataTypeOf<T>);
    return static_cast<const T*>(address());
  }
  /// The same for writing. Ask again for each round of writes: this call raises the version.
  template <Element T>
  T* mutable_data() {
    RequireHostArray(kDataTypeOf<T>);
    return static_cast<T*>(mutable_address());
  }
  /// The elements converted to T, from any layout and device.
  template <Element T>
  std::vector<T> ToVector() const {
    if constexpr (std::is_same_v<T, bool>) {
      const std::vector<uint8_t> bytes = AsType(kBool).ToVector<uint8_t>();
      return {bytes.begin(), bytes.end()};
    } else {
      std::vector<T> values(size_);
      GetValue(values.data(), size_);
      return values;
    }
  }
  /// The only element.
  double Item() const;
  /// Reads the first `count` elements, converted to T.
  template <Element T>
  void GetValue(T* values, size_t count) const {
    Read(values, kDataTypeOf<T>, count);
  }

  /// Writes `count` elements from the one at `offset` on, converted to this tensor's type.
  template <Element T>
  void CopyDataFromHostPtr(const T* values, size_t count, size_t offset = 0) {
    Write(values, kDataTypeOf<T>, count, offset);
  }
  /// Writes the elements of `source`, which has as many, from any layout, type and device.
  void CopyData(const Tensor& source);
  void SetValue(double value);

  /// A copy with the same order in memory, on this device unless another is given.
  Tensor Clone(std::shared_ptr<Device> device = nullptr) const;
  /// These values in another type, or on another device: this tensor if nothing changes. Conversion
  /// to an integer rounds towards 0 and saturates, and NaN gives 0. All but 0 is true.
  [[nodiscard]] Tensor AsType(DataType type) const;
  [[nodiscard]] Tensor To(const std::shared_ptr<Device>& device) const;

  Tensor& ToDevice(const std::shared_ptr<Device>& device) { return *this = To(device); }
  Tensor& ToHost();
  Tensor& Contiguous();
  Tensor& Reshape(const Shape& shape);
  /// Becomes new zeros with the shape, device and type of `other`.
  Tensor& ResetLike(const Tensor& other);
  // A const handle cannot be rebound, so these return a new one.
  [[nodiscard]] Tensor ToHost() const { return Tensor(*this).ToHost(); }
  [[nodiscard]] Tensor Contiguous() const { return Tensor(*this).Contiguous(); }
  [[nodiscard]] Tensor Reshape(const Shape& shape) const { return Tensor(*this).Reshape(shape); }

  /// Whether operations on this handle are recorded, so that Backward and Grad can reach it.
  bool requires_grad() const { return node_ != nullptr; }
  /// Makes this handle, and the copies taken from it later, a leaf whose gradient is wanted.
  Tensor& set_requires_grad(bool wanted = true);
  /// Whether it is not the result of a recorded operation.
  bool is_leaf() const;
  /// The sum of the gradients that Backward has found for a leaf, or an empty tensor.
  Tensor grad() const;
  /// Replaces that sum. An empty tensor drops it.
  void set_grad(const Tensor& gradient) const;
  /// Has Backward keep the gradient of a result too.
  Tensor& RetainGrad();
  /// The same memory, without its history: no gradient flows through the result.
  [[nodiscard]] Tensor Detach() const;

  /// Another view of the block, from `offset` elements after this one's first. It is checked to
  /// stay inside the block. It has no derivative, so it refuses a tensor that is being tracked.
  Tensor View(const Shape& shape, const Strides& strides, size_t offset = 0) const;

  /// The first element in the device's memory, for kernels. The second form raises the version.
  const void* address() const;
  void* mutable_address();

  // SINGA's remaining members, which only call the above and the free functions.

  size_t size() const { return Size(); }
  size_t n_dim() const { return nDim(); }
  size_t mem_size() const { return MemSize(); }
  template <Element T>
  void get_value(T* values, size_t count) const {
    GetValue(values, count);
  }
  /// It is defined in tensor_compat.h.
  TensorMemory block() const;
  /// Whether its axes lie in memory in another order than in its shape.
  bool transpose() const;
  /// The L1 or L2 norm, divided by the number of elements.
  float L1() const;
  float L2() const;
  float l1() const { return L1(); }
  float l2() const { return L2(); }
  /// Reshape if the number of elements stays, and otherwise new zeros of its device and type.
  Tensor& Resize(const Shape& shape);
  Tensor& ToType(DataType type) { return *this = AsType(type); }
  Tensor& Transpose();
  Tensor& Transpose(const std::vector<size_t>& axes);
  /// Transpose, for a matrix.
  Tensor& T();
  [[nodiscard]] Tensor T() const { return Tensor(*this).T(); }
  /// To the shape that its own and `shape` have in common.
  Tensor& Broadcast(const Shape& shape);
  /// NumPy's repeat, with one count or one for each place along the axis, which may be Noaxis.
  Tensor Repeat(const std::vector<size_t>& repeats, int axis,
                const std::shared_ptr<Device>& device = nullptr) const;
  /// Writes source.Repeat(repeats, axis).
  void RepeatData(const std::vector<size_t>& repeats, int axis, int /*total*/,
                  const Tensor& source) {
    CopyData(source.Repeat(repeats, axis));
  }

 private:
  friend struct TensorAccess;

  void RequireHostArray(DataType type) const;
  void Read(void* values, DataType type, size_t count) const;
  void Write(const void* values, DataType type, size_t count, size_t offset);

  std::shared_ptr<Block> block_;
  Shape shape_;
  Strides strides_;
  size_t offset_ = 0;
  size_t size_ = 0;
  DataType type_ = kFloat32;
  uint32_t output_ = 0;  // Which of the node's outputs this is.
  std::shared_ptr<autograd::Node> node_;
};

// Views share the block. Where "if it can" stands, they copy otherwise.

/// The same elements in another shape; a view if it can.
Tensor Reshape(const Tensor& x, const Shape& shape);
/// x in row-major memory, channels-last memory or the given strides; x itself if it can.
Tensor Contiguous(const Tensor& x);
Tensor ChannelsLast(const Tensor& x);
Tensor WithStrides(const Tensor& x, const Strides& strides);
/// Axis i of the result is axis axes[i] of x. Without `axes` their order is reversed.
Tensor Transpose(const Tensor& x, const std::vector<size_t>& axes);
Tensor Transpose(const Tensor& x);
/// Positions [begin, end) along an axis.
Tensor SliceOn(const Tensor& x, size_t begin, size_t end, size_t axis);
inline Tensor SliceRows(const Tensor& x, size_t begin, size_t end) {
  return SliceOn(x, begin, end, 0);
}
/// x repeated to `shape` by NumPy's rule.
Tensor Broadcast(const Tensor& x, const Shape& shape);

/// Copies `count` elements between any two tensors.
void CopyDataToFrom(Tensor* destination, const Tensor& source, size_t count,
                    size_t destination_offset = 0, size_t source_offset = 0);

/// Prints the values, with the middle of long axes left out, then the shape, type and device.
std::ostream& operator<<(std::ostream& out, const Tensor& tensor);

}  // namespace singa
