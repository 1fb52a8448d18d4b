// Algorithms come from cuDNN's heuristics and never from timing, and only deterministic ones are
// taken, so that results repeat.
#include "core/device/cuda/convolution_plan.h"

#include <algorithm>
#include <array>
#include <climits>
#include <utility>

#include "core/memory.h"
#include "singa-like/core/error.h"
#include "singa-like/core/log.h"

namespace singa::cuda {
namespace {

constexpr size_t kWorkspaceLimit = size_t{1} << 30;

int AsInt(size_t size) {
  Require(size <= INT_MAX, "convolution: cuDNN takes sizes below 2^31, got {}", size);
  return static_cast<int>(size);
}

// cuDNN 9 tells the GPU's memory from the host's, numbers statuses by kind and explains them.
#if CUDNN_MAJOR >= 9
constexpr cudnnStatus_t kGpuIsFull = CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED;
bool IsRefusal(cudnnStatus_t status) {
  return CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED;
}
std::string CauseOf(cudnnStatus_t status) {
  std::array<char, 1024> detail = {};
  cudnnGetLastErrorString(detail.data(), detail.size());
  return fmt::format(fmt::runtime(detail[0] != 0 ? "{} ({})" : "{}"), cudnnGetErrorString(status),
                     detail.data());
}
#else
constexpr cudnnStatus_t kGpuIsFull = CUDNN_STATUS_ALLOC_FAILED;
bool IsRefusal(cudnnStatus_t status) { return status == CUDNN_STATUS_NOT_SUPPORTED; }
std::string CauseOf(cudnnStatus_t status) { return cudnnGetErrorString(status); }
#endif

struct AlgorithmKinds {
  /// These are deterministic and serve the most shapes, so they are the last resort.
  std::vector<int> general;
  /// Winograd's method and the FFT, which round more than the direct sum.
  std::vector<int> transforming;
  /// Its error has been reported near 1e-2, which is more than any of our precisions allows.
  int inexact;
};

AlgorithmKinds KindsFor(Direction direction) {
  if (direction == Direction::kForward) {
    return {{CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM,
             CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM},
            {CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD, CUDNN_CONVOLUTION_FWD_ALGO_FFT,
             CUDNN_CONVOLUTION_FWD_ALGO_FFT_TILING},
            CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD_NONFUSED};
  }
  if (direction == Direction::kInputGradient) {
    return {{CUDNN_CONVOLUTION_BWD_DATA_ALGO_1},
            {CUDNN_CONVOLUTION_BWD_DATA_ALGO_WINOGRAD, CUDNN_CONVOLUTION_BWD_DATA_ALGO_FFT,
             CUDNN_CONVOLUTION_BWD_DATA_ALGO_FFT_TILING},
            CUDNN_CONVOLUTION_BWD_DATA_ALGO_WINOGRAD_NONFUSED};
  }
  return {{CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1},
          {CUDNN_CONVOLUTION_BWD_FILTER_ALGO_WINOGRAD, CUDNN_CONVOLUTION_BWD_FILTER_ALGO_FFT,
           CUDNN_CONVOLUTION_BWD_FILTER_ALGO_FFT_TILING},
          CUDNN_CONVOLUTION_BWD_FILTER_ALGO_WINOGRAD_NONFUSED};
}

}  // namespace

void Check(cudnnStatus_t status, const char* call) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  cudaGetLastError();
  if (status == kGpuIsFull) FailForMemory(call);
  Fail(call, CauseOf(status));
}

ConvolutionPlan::ConvolutionPlan(cudnnHandle_t handle, const Geometry& g, Direction direction,
                                 const ConvolutionForm& form)
    : direction_(direction),
      form_(form),
      subject_(fmt::format("a {}x{} convolution of {}", g.kernel_h, g.kernel_w,
                           ToString({g.batch, g.channels, g.height, g.width}))) {
  Describe(g);
  std::string cause;
  for (Algorithm algorithm : Ranked(handle)) {
    SINGA_CHECKED(cudnnSetConvolutionMathType, convolution_.get(), algorithm.math);
    if (const auto status = QueryWorkspace(handle, algorithm); status != CUDNN_STATUS_SUCCESS) {
      cause = CauseOf(status);
    } else if (algorithm.workspace_bytes > kWorkspaceLimit) {
      cause = fmt::format("it needs more than {} MiB; try a smaller batch", kWorkspaceLimit >> 20);
    } else if (std::ranges::count(algorithms_, algorithm) == 0) {
      algorithms_.push_back(algorithm);
    }
  }
  if (algorithms_.empty())
    throw Error(fmt::format("cuDNN has no deterministic algorithm for {}: {}", subject_, cause));
}

void ConvolutionPlan::Describe(const Geometry& g) {
  const cudnnDataType_t type = form_.type;
  const cudnnTensorFormat_t format = form_.layout;
  SINGA_CHECKED(cudnnCreateTensorDescriptor, Into(x_));
  SINGA_CHECKED(cudnnCreateTensorDescriptor, Into(y_));
  SINGA_CHECKED(cudnnCreateFilterDescriptor, Into(weight_));
  SINGA_CHECKED(cudnnCreateConvolutionDescriptor, Into(convolution_));
  SINGA_CHECKED(cudnnSetTensor4dDescriptor, x_.get(), format, type, AsInt(g.batch),
                AsInt(g.channels), AsInt(g.height), AsInt(g.width));
  SINGA_CHECKED(cudnnSetTensor4dDescriptor, y_.get(), format, type, AsInt(g.batch),
                AsInt(g.out_channels), AsInt(g.out_height), AsInt(g.out_width));
  SINGA_CHECKED(cudnnSetFilter4dDescriptor, weight_.get(), type, format, AsInt(g.out_channels),
                AsInt(g.channels / g.groups), AsInt(g.kernel_h), AsInt(g.kernel_w));
  SINGA_CHECKED(cudnnSetConvolution2dDescriptor, convolution_.get(), AsInt(g.pad_h), AsInt(g.pad_w),
                AsInt(g.stride_h), AsInt(g.stride_w), AsInt(g.dilation_h), AsInt(g.dilation_w),
                CUDNN_CROSS_CORRELATION, type == CUDNN_DATA_DOUBLE ? type : CUDNN_DATA_FLOAT);
  SINGA_CHECKED(cudnnSetConvolutionGroupCount, convolution_.get(), AsInt(g.groups));
  SINGA_CHECKED(cudnnSetConvolutionMathType, convolution_.get(), form_.math);
}

// The fastest first, and last the algorithms that serve the most shapes.
std::vector<ConvolutionPlan::Algorithm> ConvolutionPlan::Ranked(cudnnHandle_t handle) const {
  const AlgorithmKinds kinds = KindsFor(direction_);
  const bool may_round = form_.math == CUDNN_TENSOR_OP_MATH;
  std::vector<Algorithm> ranked;
  const auto ask = [&]<class Result>(Result, auto query, auto... descriptors) {
    std::array<Result, 2 * CUDNN_CONVOLUTION_FWD_ALGO_COUNT> results = {};
    int count = 0;
    const cudnnStatus_t status =
        query(handle, descriptors..., static_cast<int>(results.size()), &count, results.data());
    if (IsRefusal(status)) return;  // The general algorithms may still serve.
    Check(status, "cuDNN's choice of algorithm");
    for (int i = 0; i < count; ++i) {
      const Result& result = results[i];
      const int id = result.algo;
      // ALLOW_CONVERSION would round float32 to float16.
      const bool exact_enough = result.mathType != CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION &&
                                (result.mathType != CUDNN_TENSOR_OP_MATH || may_round) &&
                                id != kinds.inexact &&
                                (!form_.direct || std::ranges::count(kinds.transforming, id) == 0);
      if (result.status == CUDNN_STATUS_SUCCESS && result.determinism == CUDNN_DETERMINISTIC &&
          exact_enough) {
        ranked.push_back({id, may_round ? result.mathType : form_.math});
      }
    }
  };
  if (direction_ == Direction::kForward) {
    ask(cudnnConvolutionFwdAlgoPerf_t{}, cudnnGetConvolutionForwardAlgorithm_v7, x_.get(),
        weight_.get(), convolution_.get(), y_.get());
  } else if (direction_ == Direction::kInputGradient) {
    ask(cudnnConvolutionBwdDataAlgoPerf_t{}, cudnnGetConvolutionBackwardDataAlgorithm_v7,
        weight_.get(), y_.get(), convolution_.get(), x_.get());
  } else {
    ask(cudnnConvolutionBwdFilterAlgoPerf_t{}, cudnnGetConvolutionBackwardFilterAlgorithm_v7,
        x_.get(), y_.get(), convolution_.get(), weight_.get());
  }
  for (const int id : kinds.general) ranked.push_back({id, form_.math});
  if (may_round) {  // Some small shapes have no kernel for tensor cores.
    for (const int id : kinds.general) ranked.push_back({id, CUDNN_DEFAULT_MATH});
  }
  return ranked;
}

cudnnStatus_t ConvolutionPlan::QueryWorkspace(cudnnHandle_t handle, Algorithm& algorithm) const {
  if (direction_ == Direction::kForward) {
    return cudnnGetConvolutionForwardWorkspaceSize(
        handle, x_.get(), weight_.get(), convolution_.get(), y_.get(),
        static_cast<cudnnConvolutionFwdAlgo_t>(algorithm.id), &algorithm.workspace_bytes);
  }
  if (direction_ == Direction::kInputGradient) {
    return cudnnGetConvolutionBackwardDataWorkspaceSize(
        handle, weight_.get(), y_.get(), convolution_.get(), x_.get(),
        static_cast<cudnnConvolutionBwdDataAlgo_t>(algorithm.id), &algorithm.workspace_bytes);
  }
  return cudnnGetConvolutionBackwardFilterWorkspaceSize(
      handle, x_.get(), y_.get(), convolution_.get(), weight_.get(),
      static_cast<cudnnConvolutionBwdFilterAlgo_t>(algorithm.id), &algorithm.workspace_bytes);
}

cudnnStatus_t ConvolutionPlan::Try(cudnnHandle_t handle, const Algorithm& algorithm,
                                   const Operands& operands, bool add) const {
  static constexpr std::array<float, 2> kFloats = {0, 1};
  static constexpr std::array<double, 2> kDoubles = {0, 1};
  const auto scalar = [&](bool one) -> const void* {
    return form_.type == CUDNN_DATA_DOUBLE ? static_cast<const void*>(&kDoubles[one])
                                           : &kFloats[one];
  };
  SINGA_CHECKED(cudnnSetConvolutionMathType, convolution_.get(), algorithm.math);
  const size_t bytes = algorithm.workspace_bytes;
  void* workspace = nullptr;
  try {
    workspace = operands.workspace(bytes);
  } catch (const OutOfMemory&) {
    if (&algorithm == &algorithms_.back()) throw;
    return kGpuIsFull;  // A later one may need less.
  }
  if (direction_ == Direction::kForward) {
    return cudnnConvolutionForward(handle, scalar(true), x_.get(), operands.x, weight_.get(),
                                   operands.weight, convolution_.get(),
                                   static_cast<cudnnConvolutionFwdAlgo_t>(algorithm.id), workspace,
                                   bytes, scalar(add), y_.get(), operands.y);
  }
  if (direction_ == Direction::kInputGradient) {
    return cudnnConvolutionBackwardData(handle, scalar(true), weight_.get(), operands.weight,
                                        y_.get(), operands.y, convolution_.get(),
                                        static_cast<cudnnConvolutionBwdDataAlgo_t>(algorithm.id),
                                        workspace, bytes, scalar(add), x_.get(), operands.x);
  }
  return cudnnConvolutionBackwardFilter(
      handle, scalar(true), x_.get(), operands.x, y_.get(), operands.y, convolution_.get(),
      static_cast<cudnnConvolutionBwdFilterAlgo_t>(algorithm.id), workspace, bytes, scalar(add),
      weight_.get(), operands.weight);
}

void ConvolutionPlan::Run(cudnnHandle_t handle, const Operands& operands, bool add) const {
  std::string first_cause;
  for (size_t i = chosen_;; ++i) {
    const cudnnStatus_t status = Try(handle, algorithms_[i], operands, add);
    if (status == CUDNN_STATUS_SUCCESS) {
      if (std::exchange(chosen_, i) == i) return;
      return Warn(
          fmt::format("cuDNN's first choice of algorithm for {} failed with {}. The next "
                      "one runs instead, which may be slower and round differently",
                      subject_, first_cause));
    }
    // A run that was not refused outright may have added a part of its result.
    if (i + 1 == algorithms_.size() || (add && !IsRefusal(status))) Check(status, subject_.c_str());
    if (i == chosen_) first_cause = CauseOf(status);
    cudaGetLastError();
  }
}

}  // namespace singa::cuda
