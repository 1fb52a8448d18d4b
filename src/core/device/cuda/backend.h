#pragma once

#include <climits>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "core/device/backend.h"
#include "core/device/cuda/process_exit.h"
#include "core/device/cuda/status.h"

namespace singa::cuda {

class Blas;
class Communicator;
class Convolutions;
class Staging;

/// One GPU, with one stream that all threads share in turn. This class's own file has the memory
/// and the recording; the other files of this folder each define some of the operations.
class CudaBackend : public Backend {
 public:
  CudaBackend(int index, const DeviceOptions& options);
  ~CudaBackend() override;

  static int DeviceCount();
  static std::string Describe(int index);
  /// Throws if the GPU is older than all that this build is for. It starts no context there.
  static void RequireArchitecture(int index);

  const std::string& name() const override { return name_; }
  std::string description() const override;
  bool is_host() const override { return false; }
  size_t available_bytes() override;
  bool takes_bfloat16() const override { return options_.precision == Precision::kBfloat16; }
  void lock() override;
  void unlock() override { mutex_.unlock(); }

  void* Allocate(size_t bytes) override;
  void Free(void* memory, size_t bytes) noexcept override;
  void Upload(const void* host, void* memory, size_t bytes) override;
  void Download(const void* memory, void* host, size_t bytes) override;
  void Synchronize() override;
  bool can_record() const override { return true; }
  std::unique_ptr<Recording> Record(const std::function<void()>& work) override;

  std::string link_identity() override;
  std::string NewLinkToken() override;
  std::unique_ptr<DeviceLink> Link(const std::string& token, size_t rank, size_t size) override;

  void Copy(const Tensor& x, Tensor& out) override;
  void Fill(const void* value, Tensor& out) override;
  void Map(MapOp op, const Operand& x, const Operand& y, double a, double b, Tensor& out) override;
  void Random(Distribution distribution, double a, double b, const RandomKey& key, uint64_t first,
              Tensor& out) override;
  void MapIntegers(MapOp op, const Operand& x, const Operand& y, Tensor& out,
                   Tensor& overflowed) override;
  void Select(const Tensor& mask, const Tensor& x, const Tensor& y, Tensor& out) override;
  void Gather(const Tensor& x, const Tensor& indices, Tensor& out) override;
  void Scatter(const Tensor& values, const Tensor& indices, bool add, Tensor& out) override;
  void Count(Tensor& out) override;
  void SortRows(const Tensor& x, bool descending, Tensor& places) override;
  void Reduce(ReduceOp op, const AxisSplit& split, const Tensor& x, Tensor& out) override;
  void MatMul(double alpha, const Tensor& a, const Tensor& b, const Tensor& bias, double beta,
              Tensor& c) override;
  void MatMulBatch(const Tensor& a, const Tensor& b, Tensor& c) override;
  void MatMulAndFinish(const Tensor& a, const Tensor& b, const Epilogue& epilogue,
                       Tensor& c) override;
  void SparseProduct(const Tensor& rows, const Tensor& weight, const Tensor& start,
                     Tensor& y) override;
  void SparseWeightGradient(const Tensor& rows, const Tensor& dy, Tensor& dweight) override;

  void Convolve(const Geometry& g, const Tensor& x, const FilterBank& filters,
                const Epilogue& epilogue, Tensor& y) override;
  void ConvolveInputGradient(const Geometry& g, const Tensor& dy, const Tensor& weight,
                             Tensor& dx) override;
  void ConvolveWeightGradient(const Geometry& g, const Tensor& x, const Tensor& dy,
                              Tensor& dweight) override;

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

  void StepCell(const Tensor& from_state, CellStep& step, Tensor& h) override;
  void StepCellGradient(const CellStep& step, const Tensor& dh, CellGradients& gradients) override;

  void SoftMax(const Tensor& x, bool logarithm, Tensor& y) override;
  void SoftMaxGradient(const Tensor& y, const Tensor& dy, Tensor& dx) override;
  void ComputeLoss(const LossSpec& spec, const Tensor& x, const Tensor& target, Tensor& losses,
                   Tensor& gradient) override;
  void ComputeHits(const Tensor& x, const Tensor& labels, size_t top_k, Tensor& hits) override;
  void Tally(const Tensor& losses, const Tensor& hits, const Tensor& counted,
             Tensor& totals) override;
  void Update(const UpdateSettings& settings, std::span<UpdateItem> items, const Tensor& clock,
              const Tensor& halted) override;

  cudaStream_t stream() const {
    RequireRuntime();
    return stream_.get();
  }
  /// The blocks of a kernel that this GPU runs at once.
  size_t ResidentBlocks(const void* kernel, unsigned threads) const;
  /// cuDNN counts a tensor's elements in an int.
  virtual size_t max_convolution_size() const { return INT_MAX; }

 private:
  class NcclLink;

  /// As in __CUDA_ARCH__: 900 for sm_90.
  static int OldestArchitecture();
  /// Fails if this build has no code that the current GPU runs.
  static cudaError_t FindKernels();
  /// Uploads a few bytes as a kernel's argument, and declines more.
  bool UploadByKernel(const void* host, void* memory, size_t bytes) const;
  /// Pool for a window that is the whole image, whose pixels the threads share out.
  void PoolWhole(const Geometry& g, bool maximum, const Tensor& x, Tensor& y, Tensor& choice) const;
  /// Applies an epilogue to the sums of a convolution or a product, in one pass.
  void Finish(const Epilogue& epilogue, Tensor& y) const;
  void RequireNotRecording(const char* action) const;
  /// Throws if a sum over the link has failed, so that nobody takes what it left for a result.
  void RequireSoundSums() const;
  /// Goes before a wait in CUDA, which a sum that lacks a process would hold for ever. It returns
  /// once no sum is left, or `query` says that what is waited for is done; without a link, at once.
  void AwaitSums(const std::function<cudaError_t()>& query) const;
  /// The same for calls that may wait for the whole GPU. A failure aborts the sums.
  void AwaitSumsOrTheirFailure() const noexcept;
  // The libraries are slow to start, so that waits for their first use.
  Blas& blas();
  Convolutions& convolutions();

  int index_;
  std::string name_;
  DeviceOptions options_;
  size_t multiprocessors_ = 0;
  mutable std::map<std::pair<const void*, unsigned>, size_t> resident_blocks_;

  std::recursive_mutex mutex_;
  bool recording_ = false;

  Owned<cudaStream_t, cudaStreamDestroy> stream_;
  std::shared_ptr<Staging> staging_;
  std::shared_ptr<Blas> blas_;
  std::shared_ptr<Convolutions> convolutions_;
  std::weak_ptr<Communicator> communicator_;
};

}  // namespace singa::cuda
