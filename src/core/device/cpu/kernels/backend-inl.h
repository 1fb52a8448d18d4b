// The CPU's back end for one instruction set. Each .cc file of this folder defines some members.
#if defined(SINGA_BACKEND_INL_H) == defined(HWY_TARGET_TOGGLE)  // Once for each instruction set.
#ifdef SINGA_BACKEND_INL_H
#undef SINGA_BACKEND_INL_H
#else
#define SINGA_BACKEND_INL_H
#endif

#include "core/device/cpu/kernels/vec-inl.h"
#include "core/device/cpu/sample_kernels.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {

template <class T>
MapKernel<T> FindMapKernel(MapOp op);

class VectorBackend final : public HostBackend {
 public:
  /// `limit` is ONEDNN_MAX_CPU_ISA in upper case.
  VectorBackend(const DeviceOptions& options, const std::string& limit);

  void Copy(const Tensor& x, Tensor& out) override;
  void Fill(const void* value, Tensor& out) override;
  void Map(MapOp op, const Operand& x, const Operand& y, double a, double b, Tensor& out) override;
  void MapIntegers(MapOp op, const Operand& x, const Operand& y, Tensor& out,
                   Tensor& overflowed) override;
  void Select(const Tensor& mask, const Tensor& x, const Tensor& y, Tensor& out) override;
  void Reduce(ReduceOp op, const AxisSplit& split, const Tensor& x, Tensor& out) override;
  void MatMul(double alpha, const Tensor& a, const Tensor& b, const Tensor& bias, double beta,
              Tensor& c) override;
  void MatMulBatch(const Tensor& a, const Tensor& b, Tensor& c) override;
  void SparseProduct(const Tensor& rows, const Tensor& weight, const Tensor& start,
                     Tensor& y) override;
  void SparseWeightGradient(const Tensor& rows, const Tensor& dy, Tensor& dweight) override;
  SampleKernels sample_kernels() const override;

  void Convolve(const Geometry& g, const Tensor& x, const FilterBank& filters,
                const Epilogue& epilogue, Tensor& y) override;
  void ConvolveInputGradient(const Geometry& g, const Tensor& dy, const Tensor& weight,
                             Tensor& dx) override;
  void ConvolveWeightGradient(const Geometry& g, const Tensor& x, const Tensor& dy,
                              Tensor& dweight) override;
  void ConvolveGradients(const Geometry& g, const Tensor& x, const Tensor& dy, const Tensor& weight,
                         Tensor& dx, Tensor& dweight) override;

  void ConvolveInt8(const Geometry& g, const Tensor& x, ByteScale input, const FilterBank& filters,
                    const Int8Epilogue& epilogue, Tensor& y) override;
  void PoolBytes(const Geometry& g, const Tensor& x, Tensor& y) override;
  void MatMulCompact(const Tensor& a, const Tensor& weight, const Tensor& scale, const Tensor& bias,
                     Tensor& c) override;

  void Pool(const Geometry& g, bool maximum, const Tensor& x, Tensor& y, Tensor& choice) override;
  void PoolGradient(const Geometry& g, const Tensor& dy, const Tensor& choice, Tensor& dx) override;

  void ChannelMoments(const Tensor& x, Moments& moments) override;
  void Normalize(const Normalization& norm, const Tensor& x, const Tensor& residual,
                 Tensor& y) override;
  void NormalizeGradientSums(const Normalization& norm, const Tensor& x, const Tensor& dy,
                             const Tensor& y, Tensor& masked, NormalizationSums& sums) override;
  void NormalizeGradient(const Normalization& norm, const Tensor& x, const Tensor& dy,
                         const NormalizationSums& sums, size_t count, Tensor& dx) override;
  void NormalizeAndPool(const Normalization& norm, const Geometry& g, const Tensor& x, Tensor& y,
                        Tensor& choice, Tensor& chosen) override;
  void NormalizeAndPoolGradient(const Normalization& norm, const Geometry& g, const Tensor& x,
                                const Tensor& dy, const Tensor& choice,
                                const NormalizationSums& sums, size_t count, Tensor& dx) override;

  void NormalizeRows(const RowNorm& norm, const Tensor& x, const Tensor& scale, const Tensor& bias,
                     Tensor& y) override;
  void NormalizeRowsGradient(const RowNorm& norm, const Tensor& x, const Tensor& scale,
                             const Tensor& dy, Tensor& dx, Tensor& sums) override;
  void NormalizeGroups(const GroupSplit& norm, const Tensor& x, const Tensor& scale,
                       const Tensor& bias, Tensor& y) override;
  void NormalizeGroupsGradient(const GroupSplit& norm, const Tensor& x, const Tensor& scale,
                               const Tensor& dy, Tensor& dx, Tensor& sums) override;

  void Resample(const Tensor& x, const Tensor& places, const Tensor& weights, Tensor& y) override;
  void ResampleGradient(const Tensor& dy, const Tensor& places, const Tensor& weights,
                        Tensor& dx) override;

  void Attend(const AttentionOptions& options, const Attended& operands, Tensor& y,
              Tensor& notes) override;
  void AttendGradient(const AttentionOptions& options, const Attended& operands, const Tensor& y,
                      const Tensor& notes, const Tensor& dy, Attended& gradients) override;
  void Rotate(const Tensor& x, const Tensor& cosines, const Tensor& sines, Tensor& y) override;

  void StepCell(const Tensor& from_state, CellStep& step, Tensor& h) override;
  void RunCells(const Tensor& weight, const Tensor& bias, CellRun& run) override;
  void StepCellGradient(const CellStep& step, const Tensor& dh, CellGradients& gradients) override;

  void SoftMax(const Tensor& x, bool logarithm, Tensor& y) override;
  void SoftMaxGradient(const Tensor& y, const Tensor& dy, Tensor& dx) override;
  void ComputeLoss(const LossSpec& spec, const Tensor& x, const Tensor& target, Tensor& losses,
                   Tensor& gradient) override;
  void ComputeHits(const Tensor& x, const Tensor& labels, size_t top_k, Tensor& hits) override;

  void Update(const UpdateSettings& settings, std::span<UpdateItem> items, const Tensor& clock,
              const Tensor& halted) override;

 private:
  /// Calls work(way) with the way to convolve that suits the shape.
  template <class Work>
  void WithConvolution(const Geometry& g, DataType type, const Work& work);

  /// Pool, for the average of each whole image.
  void AverageImages(const Tensor& x, Tensor& y) const;

  // MatMulCompact for each kind of weight.
  void MatMulHalves(const Tensor& a, const Tensor& weight, const Tensor& bias, Tensor& c) const;
  void MatMulInt8(const Tensor& a, const Tensor& weight, const Tensor& scale, const Tensor& bias,
                  Tensor& c) const;
  Int8SampleKernels int8_sample_kernels() const;

  bool pairs_;  // Whether products may round their operands to bfloat16.
  bool vnni_;   // Whether integer products use VNNI's instructions.
};

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
