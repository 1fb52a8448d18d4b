#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "core/device/device_link.h"
#include "core/device/filter_bank.h"
#include "core/device/int8_types.h"
#include "core/device/op_types.h"
#include "core/element_types.h"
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

/// The operands of attention, or their gradients.
struct Attended {
  Tensor q, k, v;
};

/// What a kind of device implements. Op functions (core/tensor) check the arguments, bring them
/// into the layout stated here, allocate the results and deal with empty work. So every tensor here
/// has elements, unless it is optional and empty(). Images are channels-last, all else is
/// row-major, and the floating tensors of a call share one type, unless a comment says otherwise.
///
/// Operations run in the order of their calls and may return before they are done. Scratch memory
/// is a tensor of the call's own. Their meanings stand with the op functions.
///
/// Eleven core operations are required. Every other one has a default, beside its op function,
/// which composes it of those. A back end overrides it with a fused kernel, and may still call the
/// default for a case that it declines.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual const std::string& name() const = 0;
  virtual std::string description() const = 0;
  virtual bool is_host() const = 0;
  /// A dry device only counts memory, and none of its operations is ever called.
  virtual bool is_dry() const { return false; }
  virtual size_t available_bytes() = 0;
  /// Whether a net keeps its images in bfloat16 from layer to layer. Map, convolution, batch norm
  /// and pooling then take those, with weights, vectors and a pooling's choice in float32.
  virtual bool takes_bfloat16() const { return false; }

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

  /// Calls work(item) for each of [0, count), in any order. On the CPU each runs on one thread with
  /// all the operations that it calls, so that what passes between them stays in that core's cache.
  virtual void ForEachAlone(size_t count, const std::function<void(size_t)>& work) {
    for (size_t item = 0; item < count; ++item) work(item);
  }
  /// How many of those run at once, or 0 if working in small pieces does not pay.
  virtual size_t cores() const { return 0; }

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

  // The core. Its first five take any strides, and operands of the shape of `out`.

  /// Between any two types of numbers, or within any type.
  virtual void Copy(const Tensor& x, Tensor& out) = 0;
  /// `value` holds the bytes of one element.
  virtual void Fill(const void* value, Tensor& out) = 0;
  virtual void Map(MapOp op, const Operand& x, const Operand& y, double a, double b,
                   Tensor& out) = 0;
  /// Map for int64, where HasIntegerForm(op). A result that does not fit saturates, and sets the
  /// one kBool of `overflowed`.
  virtual void MapIntegers(MapOp op, const Operand& x, const Operand& y, Tensor& out,
                           Tensor& overflowed) = 0;
  /// out = mask ? x : y, for a kBool mask and any type.
  virtual void Select(const Tensor& mask, const Tensor& x, const Tensor& y, Tensor& out) = 0;
  /// The first element has the index `first`.
  virtual void Random(Distribution distribution, double a, double b, const RandomKey& key,
                      uint64_t first, Tensor& out) = 0;
  /// x and out are read as their memory lies.
  virtual void Reduce(ReduceOp op, const AxisSplit& split, const Tensor& x, Tensor& out) = 0;
  /// c = alpha·a·b + beta·c + bias. a and b are row-major or column-major, and c is row-major; the
  /// other stride of each is at least the length of that axis. With a bias, beta is 0.
  virtual void MatMul(double alpha, const Tensor& a, const Tensor& b, const Tensor& bias,
                      double beta, Tensor& c) = 0;
  /// out[o, j, i] = x[o, indices[o, j, i], i], for any type. The indices are int64 with any
  /// strides, and on the host they are valid.
  virtual void Gather(const Tensor& x, const Tensor& indices, Tensor& out) = 0;
  /// The reverse, in the order of j. It writes values of any type, or adds floating ones.
  virtual void Scatter(const Tensor& values, const Tensor& indices, bool add, Tensor& out) = 0;
  /// For each row of a floating or int64 matrix, the places of its first values in SortsBefore's
  /// order. `places` is int64, and may have fewer columns.
  virtual void SortRows(const Tensor& x, bool descending, Tensor& places) = 0;

  // The optional operations.

  /// 0, 1, 2 and so on, into a float64 vector.
  virtual void Count(Tensor& out);
  /// Running sums along the middle axis of [outer, length, inner].
  virtual void CumSum(const Tensor& x, Tensor& out);
  /// c[i] = a[i]·b[i], for matrices as MatMul takes them.
  virtual void MatMulBatch(const Tensor& a, const Tensor& b, Tensor& c);
  /// c = a·b with an epilogue that has no function, for a c without gaps.
  virtual void MatMulAndFinish(const Tensor& a, const Tensor& b, const Epilogue& epilogue,
                               Tensor& c);
  /// See core/tensor/sparse_ops.h. On the host the indices are valid.
  virtual void SparseProduct(const Tensor& rows, const Tensor& weight, const Tensor& start,
                             Tensor& y);
  virtual void SparseWeightGradient(const Tensor& rows, const Tensor& dy, Tensor& dweight);

  // Weights are channels-last too.
  virtual void Convolve(const Geometry& g, const Tensor& x, const FilterBank& filters,
                        const Epilogue& epilogue, Tensor& y);
  virtual void ConvolveInputGradient(const Geometry& g, const Tensor& dy, const Tensor& weight,
                                     Tensor& dx);
  virtual void ConvolveWeightGradient(const Geometry& g, const Tensor& x, const Tensor& dy,
                                      Tensor& dweight);
  virtual void ConvolveGradients(const Geometry& g, const Tensor& x, const Tensor& dy,
                                 const Tensor& weight, Tensor& dx, Tensor& dweight);

  // See core/tensor/int8_ops.h.
  virtual void ConvolveInt8(const Geometry& g, const Tensor& x, ByteScale input,
                            const FilterBank& filters, const Int8Epilogue& epilogue, Tensor& y);
  virtual void PoolBytes(const Geometry& g, const Tensor& x, Tensor& y);
  virtual void MatMulCompact(const Tensor& a, const Tensor& weight, const Tensor& scale,
                             const Tensor& bias, Tensor& c);

  /// `choice`, if not empty, is like y and receives row·kernel_w + column within the window.
  virtual void Pool(const Geometry& g, bool maximum, const Tensor& x, Tensor& y, Tensor& choice);
  /// An empty `choice` stands for the average.
  virtual void PoolGradient(const Geometry& g, const Tensor& dy, const Tensor& choice, Tensor& dx);

  virtual void ChannelMoments(const Tensor& x, Moments& moments);
  virtual void Normalize(const Normalization& norm, const Tensor& x, const Tensor& residual,
                         Tensor& y);
  /// `y` and `masked` are both empty or both given.
  virtual void NormalizeGradientSums(const Normalization& norm, const Tensor& x, const Tensor& dy,
                                     const Tensor& y, Tensor& masked, NormalizationSums& sums);
  virtual void NormalizeGradient(const Normalization& norm, const Tensor& x, const Tensor& dy,
                                 const NormalizationSums& sums, size_t count, Tensor& dx);
  /// See core/tensor/pooling_ops.h. `choice` and `chosen` are both empty or both like y.
  virtual void NormalizeAndPool(const Normalization& norm, const Geometry& g, const Tensor& x,
                                Tensor& y, Tensor& choice, Tensor& chosen);
  virtual void NormalizeAndPoolGradient(const Normalization& norm, const Geometry& g,
                                        const Tensor& x, const Tensor& dy, const Tensor& choice,
                                        const NormalizationSums& sums, size_t count, Tensor& dx);

  /// Of each row of a matrix. `scale` and `bias` may be empty.
  virtual void NormalizeRows(const RowNorm& norm, const Tensor& x, const Tensor& scale,
                             const Tensor& bias, Tensor& y);
  /// `sums` [2, width] receives the gradients of the scale and of the bias.
  virtual void NormalizeRowsGradient(const RowNorm& norm, const Tensor& x, const Tensor& scale,
                                     const Tensor& dy, Tensor& dx, Tensor& sums);
  /// The same for groups of the channels of images. The scale and the bias are given.
  virtual void NormalizeGroups(const GroupSplit& norm, const Tensor& x, const Tensor& scale,
                               const Tensor& bias, Tensor& y);
  virtual void NormalizeGroupsGradient(const GroupSplit& norm, const Tensor& x, const Tensor& scale,
                                       const Tensor& dy, Tensor& dx, Tensor& sums);

  /// y[o, j, i] = Σₜ weights[j, t]·x[o, places[j, t], i], for valid int64 places.
  virtual void Resample(const Tensor& x, const Tensor& places, const Tensor& weights, Tensor& y);
  virtual void ResampleGradient(const Tensor& dy, const Tensor& places, const Tensor& weights,
                                Tensor& dx);

  /// The options have a scale, and their masks are int32. In q, k and v only the last axis need be
  /// unbroken. `notes` [N, heads, queries] holds whatever the back end wants for AttendGradient.
  virtual void Attend(const AttentionOptions& options, const Attended& operands, Tensor& y,
                      Tensor& notes);
  virtual void AttendGradient(const AttentionOptions& options, const Attended& operands,
                              const Tensor& y, const Tensor& notes, const Tensor& dy,
                              Attended& gradients);
  /// `cosines` and `sines` are [tokens, size/2].
  virtual void Rotate(const Tensor& x, const Tensor& cosines, const Tensor& sines, Tensor& y);

  virtual void StepCell(const Tensor& from_state, CellStep& step, Tensor& h);
  virtual void RunCells(const Tensor& weight, const Tensor& bias, CellRun& run);
  virtual void StepCellGradient(const CellStep& step, const Tensor& dh, CellGradients& gradients);

  /// Over axis 1, which is innermost.
  virtual void SoftMax(const Tensor& x, bool logarithm, Tensor& y);
  virtual void SoftMaxGradient(const Tensor& y, const Tensor& dy, Tensor& dx);

  /// `gradient` may be x itself.
  virtual void ComputeLoss(const LossSpec& spec, const Tensor& x, const Tensor& target,
                           Tensor& losses, Tensor& gradient);
  virtual void ComputeHits(const Tensor& x, const Tensor& labels, size_t top_k, Tensor& hits);
  virtual void Tally(const Tensor& losses, const Tensor& hits, const Tensor& counted,
                     Tensor& totals);
  /// Each item's tensors are laid out alike, and no two items share memory.
  virtual void Update(const UpdateSettings& settings, std::span<UpdateItem> items,
                      const Tensor& clock, const Tensor& halted);
};

/// A device's parts, which are the library's own.
struct DeviceAccess {
  static Backend& BackendOf(const Device& device) { return *device.backend_; }
  static const std::shared_ptr<Allocator>& AllocatorOf(const Device& device) {
    return device.allocator_;
  }
  static Profiler& ProfilerOf(const Device& device) { return *device.profiler_; }
};

struct TwoWords {
  uint64_t first, second;
};

/// Calls visit(Word{}) with a type that can carry an element of `type`, for kernels that only move
/// values.
template <class Visitor>
void VisitWords(DataType type, const Visitor& visit) {
  const size_t size = SizeOf(type);
  if (size == 1) return visit(uint8_t{});
  if (size == 2) return visit(uint16_t{});
  if (size == 4) return visit(uint32_t{});
  size == 8 ? visit(uint64_t{}) : visit(TwoWords{});
}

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
