#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "core/device/device_link.h"
#include "core/device/filter_bank.h"
#include "core/device/op_types.h"
#include "core/tensor/norm_ops.h"
#include "core/tensor/recurrent_ops.h"
#include "core/tensor/training_ops.h"
#include "singa-like/core/nn_ops.h"
#include "singa-like/core/random.h"
#include "singa-like/core/tensor_math.h"

namespace singa {

/// Queued work that was recorded once and can be run again, on the same addresses.
class Recording {
 public:
  virtual ~Recording() = default;
  virtual void Replay() = 0;
};

/// What a kind of device implements. Op functions (core/tensor) check the arguments, bring them
/// into the layout stated here, allocate the results and deal with empty work. So every tensor here
/// has elements, unless it is optional and empty(). Images are channels-last, all else is
/// row-major, and the floating tensors of a call share one type, unless a comment says otherwise.
///
/// Operations run in the order of their calls and may return before they are done. Scratch memory
/// is a tensor of the call's own. Their meanings stand with the op functions.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual const std::string& name() const = 0;
  virtual std::string description() const = 0;
  virtual bool is_host() const = 0;
  virtual size_t available_bytes() = 0;

  /// Called around each of the calls below, and may nest: a back end that serves one thread at a
  /// time locks here.
  virtual void lock() {}
  virtual void unlock() {}

  /// Memory aligned to 256 bytes, or null when there is none.
  virtual void* Allocate(size_t bytes) = 0;
  virtual void Free(void* memory, size_t bytes) noexcept = 0;
  /// For memory checkers: the allocator has lent this part of a segment to a tensor, or has it
  /// back.
  virtual void NoteLent(void* /*memory*/, size_t /*bytes*/) {}
  virtual void NoteReturned(void* /*memory*/, size_t /*bytes*/) noexcept {}
  /// `host` may be reused on return.
  virtual void Upload(const void* host, void* memory, size_t bytes) = 0;
  virtual void Download(const void* memory, void* host, size_t bytes) = 0;
  virtual void Synchronize() = 0;

  /// Whether replaying saves time on this device.
  virtual bool can_record() const { return false; }
  /// Records the operations that `work` calls, without running them. It may neither allocate from
  /// the system nor touch the host's memory.
  virtual std::unique_ptr<Recording> Record(const std::function<void()>& /*work*/) { return {}; }

  /// What tells this device from every other, on any machine. Empty if it cannot be linked.
  virtual std::string link_identity() { return {}; }
  /// One process makes a token, and with that all `size` of them call Link at once.
  virtual std::string NewLinkToken() { return {}; }
  virtual std::unique_ptr<DeviceLink> Link(const std::string& /*token*/, size_t /*rank*/,
                                           size_t /*size*/) {
    return {};
  }

  // These take any strides, and operands of the shape of `out`. Copy and Fill take any types.
  virtual void Copy(const Tensor& x, Tensor& out) = 0;
  virtual void Fill(double value, Tensor& out) = 0;
  virtual void Map(MapOp op, const Operand& x, const Operand& y, double a, double b,
                   Tensor& out) = 0;

  /// The first element has the index `first`.
  virtual void Random(Distribution distribution, double a, double b, const RandomKey& key,
                      uint64_t first, Tensor& out) = 0;
  /// x is of any type. The rows are valid.
  virtual void GatherRows(const Tensor& x, const Tensor& rows, Tensor& out) = 0;
  /// x and out are read as their memory lies.
  virtual void Reduce(ReduceOp op, const AxisSplit& split, const Tensor& x, Tensor& out) = 0;
  /// c = alpha·a·b + beta·c + bias. a and b are row-major or column-major, and c is row-major; the
  /// other stride of each is at least the length of that axis. With a bias, beta is 0.
  virtual void MatMul(double alpha, const Tensor& a, const Tensor& b, const Tensor& bias,
                      double beta, Tensor& c) = 0;
  /// c = a·b with an epilogue, for a c without gaps. A back end may decline by returning false.
  virtual bool MatMulAndFinish(const Tensor& /*a*/, const Tensor& /*b*/,
                               const Epilogue& /*epilogue*/, Tensor& /*c*/) {
    return false;
  }
  /// See core/tensor/sparse_ops.h. On the host the indices are valid.
  virtual void SparseProduct(const Tensor& rows, const Tensor& weight, const Tensor& start,
                             Tensor& y) = 0;
  virtual void SparseWeightGradient(const Tensor& rows, const Tensor& dy, Tensor& dweight) = 0;

  // Weights are channels-last too.
  virtual void Convolve(const Geometry& geometry, const Tensor& x, const FilterBank& filters,
                        const Epilogue& epilogue, Tensor& y) = 0;
  virtual void ConvolveInputGradient(const Geometry& geometry, const Tensor& dy,
                                     const Tensor& weight, Tensor& dx) = 0;
  virtual void ConvolveWeightGradient(const Geometry& geometry, const Tensor& x, const Tensor& dy,
                                      Tensor& dweight) = 0;
  virtual void ConvolveGradients(const Geometry& geometry, const Tensor& x, const Tensor& dy,
                                 const Tensor& weight, Tensor& dx, Tensor& dweight) {
    ConvolveWeightGradient(geometry, x, dy, dweight);
    ConvolveInputGradient(geometry, dy, weight, dx);
  }

  /// `choice`, if not empty, is like y and receives row·kernel_w + column within the window.
  virtual void Pool(const Geometry& geometry, bool maximum, const Tensor& x, Tensor& y,
                    Tensor& choice) = 0;
  /// An empty `choice` stands for the average.
  virtual void PoolGradient(const Geometry& geometry, const Tensor& dy, const Tensor& choice,
                            Tensor& dx) = 0;

  virtual void ChannelMoments(const Tensor& x, Moments& moments) = 0;
  virtual void Normalize(const Normalization& norm, const Tensor& x, const Tensor& residual,
                         Tensor& y) = 0;
  /// `y` and `masked` are both empty or both given.
  virtual void NormalizeGradientSums(const Normalization& norm, const Tensor& x, const Tensor& dy,
                                     const Tensor& y, Tensor& masked, NormalizationSums& sums) = 0;
  virtual void NormalizeGradient(const Normalization& norm, const Tensor& x, const Tensor& dy,
                                 const NormalizationSums& sums, size_t count, Tensor& dx) = 0;
  /// See core/tensor/pooling_ops.h. `choice` and `chosen` are both empty or both like y.
  virtual void NormalizeAndPool(const Normalization& norm, const Geometry& geometry,
                                const Tensor& x, Tensor& y, Tensor& choice, Tensor& chosen) = 0;
  virtual void NormalizeAndPoolGradient(const Normalization& norm, const Geometry& geometry,
                                        const Tensor& x, const Tensor& dy, const Tensor& choice,
                                        const NormalizationSums& sums, size_t count,
                                        Tensor& dx) = 0;

  virtual void StepCell(const Tensor& from_state, CellStep& step, Tensor& h) = 0;
  virtual void StepCellGradient(const CellStep& step, const Tensor& dh,
                                CellGradients& gradients) = 0;

  /// Over axis 1, which is innermost.
  virtual void SoftMax(const Tensor& x, Tensor& y) = 0;
  virtual void SoftMaxGradient(const Tensor& y, const Tensor& dy, Tensor& dx) = 0;

  virtual void ComputeLoss(const LossSpec& spec, const Tensor& x, const Tensor& target,
                           Tensor& losses, Tensor& gradient) = 0;
  virtual void ComputeHits(const Tensor& x, const Tensor& labels, size_t top_k, Tensor& hits) = 0;
  virtual void Tally(const Tensor& losses, const Tensor& hits, const Tensor& counted,
                     Tensor& totals) = 0;
  /// Each item's tensors are laid out alike, and no two items share memory.
  virtual void Update(const UpdateSettings& settings, std::span<UpdateItem> items,
                      const Tensor& clock, const Tensor& halted) = 0;
};

/// A device's parts, which are the library's own.
struct DeviceAccess {
  static Backend& BackendOf(const Device& device) { return *device.backend_; }
  static const std::shared_ptr<Allocator>& AllocatorOf(const Device& device) {
    return device.allocator_;
  }
  static Profiler& ProfilerOf(const Device& device) { return *device.profiler_; }
};

/// A kernel's view of a tensor that it reads, or writes. Null for an empty one.
template <class T>
const T* In(const Tensor& x) {
  return static_cast<const T*>(x.address());
}
template <class T>
T* Out(Tensor& x) {
  return static_cast<T*>(x.mutable_address());
}

}  // namespace singa
