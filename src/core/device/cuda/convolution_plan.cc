// Algorithms come from cuDNN's heuristics and never from timing, and only deterministic ones are
// taken, so that results repeat.
#include "core/device/cuda/convolution_plan.h"

#include <array>
#include <climits>
#include <initializer_list>

#include "singa-like/core/error.h"

namespace singa::cuda {
namespace {

constexpr size_t kWorkspaceLimit = size_t{1} << 30;

int AsInt(size_t size) {
  Require(size <= INT_MAX, "convolution: cuDNN takes sizes below 2^31, got {}", size);
  return static_cast<int>(size);
}

}  // namespace

void Check(cudnnStatus_t status, const char* call) {
  if (status == CUDNN_STATUS_ALLOC_FAILED) FailForMemory(call);
  if (status != CUDNN_STATUS_SUCCESS) Fail(call, cudnnGetErrorString(status));
}

ConvolutionPlan::ConvolutionPlan(cudnnHandle_t handle, const Geometry& g, Direction direction,
                                 cudnnDataType_t type, Precision precision)
    : direction_(direction), type_(type) {
  Describe(g);
  // cuDNN's default lets float32 run as TF32.
  const cudnnMathType_t math = type == CUDNN_DATA_DOUBLE         ? CUDNN_DEFAULT_MATH
                               : precision == Precision::kStrict ? CUDNN_FMA_MATH
                                                                 : CUDNN_TENSOR_OP_MATH;
  SINGA_CHECKED(cudnnSetConvolutionMathType, convolution_.get(), math);
  for (const Candidate& candidate : Candidates(handle, math)) {
    algorithm_ = candidate.algorithm;
    SINGA_CHECKED(cudnnSetConvolutionMathType, convolution_.get(), candidate.math);
    if (QueryWorkspace(handle) == CUDNN_STATUS_SUCCESS && workspace_bytes_ <= kWorkspaceLimit)
      return;
  }
  throw Error(
      fmt::format("cuDNN has no deterministic algorithm within {} MiB for a {}x{} convolution of "
                  "{}; try a smaller batch",
                  kWorkspaceLimit >> 20, g.kernel_h, g.kernel_w,
                  ToString({g.batch, g.channels, g.height, g.width})));
}

void ConvolutionPlan::Describe(const Geometry& g) {
  const bool doubles = type_ == CUDNN_DATA_DOUBLE;
  const cudnnTensorFormat_t format = doubles ? CUDNN_TENSOR_NCHW : CUDNN_TENSOR_NHWC;
  SINGA_CHECKED(cudnnCreateTensorDescriptor, Into(x_));
  SINGA_CHECKED(cudnnCreateTensorDescriptor, Into(y_));
  SINGA_CHECKED(cudnnCreateFilterDescriptor, Into(weight_));
  SINGA_CHECKED(cudnnCreateConvolutionDescriptor, Into(convolution_));
  SINGA_CHECKED(cudnnSetTensor4dDescriptor, x_.get(), format, type_, AsInt(g.batch),
                AsInt(g.channels), AsInt(g.height), AsInt(g.width));
  SINGA_CHECKED(cudnnSetTensor4dDescriptor, y_.get(), format, type_, AsInt(g.batch),
                AsInt(g.out_channels), AsInt(g.out_height), AsInt(g.out_width));
  SINGA_CHECKED(cudnnSetFilter4dDescriptor, weight_.get(), type_, format, AsInt(g.out_channels),
                AsInt(g.channels / g.groups), AsInt(g.kernel_h), AsInt(g.kernel_w));
  SINGA_CHECKED(cudnnSetConvolution2dDescriptor, convolution_.get(), AsInt(g.pad_h), AsInt(g.pad_w),
                AsInt(g.stride_h), AsInt(g.stride_w), AsInt(g.dilation_h), AsInt(g.dilation_w),
                CUDNN_CROSS_CORRELATION, doubles ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT);
  SINGA_CHECKED(cudnnSetConvolutionGroupCount, convolution_.get(), AsInt(g.groups));
}

// The fastest first, and last the algorithms that serve the most shapes.
std::vector<ConvolutionPlan::Candidate> ConvolutionPlan::Candidates(cudnnHandle_t handle,
                                                                    cudnnMathType_t math) const {
  std::vector<Candidate> candidates;
  const auto ask = [&]<class Result>(Result, std::initializer_list<int> general, auto query,
                                     auto... descriptors) {
    std::array<Result, 2 * CUDNN_CONVOLUTION_FWD_ALGO_COUNT> results = {};
    int count = 0;
    Check(query(handle, descriptors..., static_cast<int>(results.size()), &count, results.data()),
          "cuDNN's choice of algorithm");
    for (int i = 0; i < count; ++i) {
      const Result& result = results[i];
      // ALLOW_CONVERSION would round float32 to float16.
      const bool allowed =
          result.mathType != CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION &&
          (result.mathType != CUDNN_TENSOR_OP_MATH || math == CUDNN_TENSOR_OP_MATH);
      if (result.status == CUDNN_STATUS_SUCCESS && result.determinism == CUDNN_DETERMINISTIC &&
          allowed) {
        candidates.push_back({result.algo, math == CUDNN_TENSOR_OP_MATH ? result.mathType : math});
      }
    }
    for (const int algorithm : general) candidates.push_back({algorithm, math});
  };
  if (direction_ == Direction::kForward) {
    ask(cudnnConvolutionFwdAlgoPerf_t{},
        {CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM,
         CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM},
        cudnnGetConvolutionForwardAlgorithm_v7, x_.get(), weight_.get(), convolution_.get(),
        y_.get());
  } else if (direction_ == Direction::kInputGradient) {
    ask(cudnnConvolutionBwdDataAlgoPerf_t{}, {CUDNN_CONVOLUTION_BWD_DATA_ALGO_1},
        cudnnGetConvolutionBackwardDataAlgorithm_v7, weight_.get(), y_.get(), convolution_.get(),
        x_.get());
  } else {
    ask(cudnnConvolutionBwdFilterAlgoPerf_t{}, {CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1},
        cudnnGetConvolutionBackwardFilterAlgorithm_v7, x_.get(), y_.get(), convolution_.get(),
        weight_.get());
  }
  return candidates;
}

cudnnStatus_t ConvolutionPlan::QueryWorkspace(cudnnHandle_t handle) {
  if (direction_ == Direction::kForward) {
    return cudnnGetConvolutionForwardWorkspaceSize(
        handle, x_.get(), weight_.get(), convolution_.get(), y_.get(),
        static_cast<cudnnConvolutionFwdAlgo_t>(algorithm_), &workspace_bytes_);
  }
  if (direction_ == Direction::kInputGradient) {
    return cudnnGetConvolutionBackwardDataWorkspaceSize(
        handle, weight_.get(), y_.get(), convolution_.get(), x_.get(),
        static_cast<cudnnConvolutionBwdDataAlgo_t>(algorithm_), &workspace_bytes_);
  }
  return cudnnGetConvolutionBackwardFilterWorkspaceSize(
      handle, x_.get(), y_.get(), convolution_.get(), weight_.get(),
      static_cast<cudnnConvolutionBwdFilterAlgo_t>(algorithm_), &workspace_bytes_);
}

void ConvolutionPlan::Run(cudnnHandle_t handle, void* x, void* weight, void* y, void* workspace,
                          bool add) const {
  static constexpr std::array<float, 2> kFloats = {0, 1};
  static constexpr std::array<double, 2> kDoubles = {0, 1};
  const auto scalar = [&](bool one) -> const void* {
    return type_ == CUDNN_DATA_DOUBLE ? static_cast<const void*>(&kDoubles[one]) : &kFloats[one];
  };
  if (direction_ == Direction::kForward) {
    SINGA_CHECKED(cudnnConvolutionForward, handle, scalar(true), x_.get(), x, weight_.get(), weight,
                  convolution_.get(), static_cast<cudnnConvolutionFwdAlgo_t>(algorithm_), workspace,
                  workspace_bytes_, scalar(add), y_.get(), y);
  } else if (direction_ == Direction::kInputGradient) {
    SINGA_CHECKED(cudnnConvolutionBackwardData, handle, scalar(true), weight_.get(), weight,
                  y_.get(), y, convolution_.get(),
                  static_cast<cudnnConvolutionBwdDataAlgo_t>(algorithm_), workspace,
                  workspace_bytes_, scalar(add), x_.get(), x);
  } else {
    SINGA_CHECKED(cudnnConvolutionBackwardFilter, handle, scalar(true), x_.get(), x, y_.get(), y,
                  convolution_.get(), static_cast<cudnnConvolutionBwdFilterAlgo_t>(algorithm_),
                  workspace, workspace_bytes_, scalar(add), weight_.get(), weight);
  }
}

}  // namespace singa::cuda
