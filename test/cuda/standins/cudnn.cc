// The calls of cuDNN that need a GPU. Those for descriptors are the real library's.
#include <cstring>
#include <utility>

#include "convolution.h"
#include "gpu_memory.h"
#include "stream.h"

using namespace singa::standin;

struct cudnnContext : Resource {
  Stream* stream = nullptr;
};

namespace {

/// cuDNN's algorithms for one direction, by what the back end must know of them.
struct Algorithms {
  int not_deterministic, unsupported, greedy, inexact, winograd, sound, spare;
};
constexpr int kNone = -1;
constexpr std::array<Algorithms, 3> kAlgorithms = {{
    {CUDNN_CONVOLUTION_BWD_DATA_ALGO_0, CUDNN_CONVOLUTION_BWD_DATA_ALGO_FFT_TILING,
     CUDNN_CONVOLUTION_BWD_DATA_ALGO_FFT, CUDNN_CONVOLUTION_BWD_DATA_ALGO_WINOGRAD_NONFUSED,
     CUDNN_CONVOLUTION_BWD_DATA_ALGO_WINOGRAD, CUDNN_CONVOLUTION_BWD_DATA_ALGO_1, kNone},
    {CUDNN_CONVOLUTION_BWD_FILTER_ALGO_0, CUDNN_CONVOLUTION_BWD_FILTER_ALGO_WINOGRAD,
     CUDNN_CONVOLUTION_BWD_FILTER_ALGO_FFT, CUDNN_CONVOLUTION_BWD_FILTER_ALGO_WINOGRAD_NONFUSED,
     kNone, CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1, kNone},
    {kNone, CUDNN_CONVOLUTION_FWD_ALGO_DIRECT, CUDNN_CONVOLUTION_FWD_ALGO_FFT,
     CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD_NONFUSED, CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD,
     CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM, CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM},
}};  // By the Role that is computed.

thread_local const char* last_cause = "";

template <class Body>
cudnnStatus_t DnnCall(const Body& body) {
#if CUDNN_MAJOR >= 9
  constexpr auto kGpuIsFull = CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED;
#else
  constexpr auto kGpuIsFull = CUDNN_STATUS_ALLOC_FAILED;
#endif
  return Call(CUDNN_STATUS_EXECUTION_FAILED, kGpuIsFull, body);
}

// It ranks first all that the back end must skip.
template <class Result>
cudnnStatus_t Rank(Role role, const Convolution& convolution, int room, int* count,
                   Result* results) {
  return DnnCall([&] {
    if (!convolution.valid()) return CUDNN_STATUS_BAD_PARAM;
    const Algorithms& all = kAlgorithms[role];
    *count = 0;
    const auto offer = [&](int algorithm, cudnnMathType_t math) {
      if (*count == room || algorithm == kNone) return;
      Result& result = results[(*count)++] = {};
      result.algo = static_cast<decltype(result.algo)>(algorithm);
      result.status =
          algorithm == all.unsupported ? CUDNN_STATUS_NOT_SUPPORTED : CUDNN_STATUS_SUCCESS;
      result.determinism =
          algorithm == all.not_deterministic ? CUDNN_NON_DETERMINISTIC : CUDNN_DETERMINISTIC;
      result.mathType = math;
    };
    for (const int algorithm : {all.not_deterministic, all.unsupported, all.greedy})
      offer(algorithm, CUDNN_DEFAULT_MATH);
    if (convolution.suits_winograd()) {
      for (const int algorithm : {all.inexact, all.winograd}) offer(algorithm, CUDNN_DEFAULT_MATH);
    }
    for (const cudnnMathType_t math :
         {CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION, CUDNN_TENSOR_OP_MATH, CUDNN_DEFAULT_MATH}) {
      offer(all.sound, math);
    }
    return CUDNN_STATUS_SUCCESS;
  });
}

// As in cuDNN, it depends on the math type.
size_t WorkspaceBytes(Role role, const Convolution& convolution, int algorithm) {
  return algorithm == kAlgorithms[role].greedy
             ? size_t{1} << 40
             : 100 * static_cast<size_t>(convolution.math()) + 16 * static_cast<size_t>(algorithm);
}

// A failure only rules an algorithm out, so none is injected here.
cudnnStatus_t Workspace(Role role, const Convolution& convolution, int algorithm, size_t* bytes) {
  *bytes = WorkspaceBytes(role, convolution, algorithm);
  return convolution.valid() ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_BAD_PARAM;
}

struct Request {
  Role result;
  int algorithm;
  const void *x, *weight, *y, *alpha, *beta;
  void* workspace;
  size_t workspace_bytes;
};

cudnnStatus_t Convolve(cudnnHandle_t handle, const Convolution& convolution, const Request& r) {
  return DnnCall([&] {
    if (!convolution.valid() || handle->stream == nullptr) return CUDNN_STATUS_BAD_PARAM;
    const Algorithms& all = kAlgorithms[r.result];
    const bool transforms = r.algorithm == all.inexact || r.algorithm == all.winograd;
    const bool runs = transforms ? convolution.suits_winograd()
                                 : r.algorithm == all.sound || r.algorithm == all.spare;
    if (!runs || convolution.math() == CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION) {
      return CUDNN_STATUS_NOT_SUPPORTED;
    }
    if (machine.settings.failing_convolutions > 0) {
      --machine.settings.failing_convolutions;
      last_cause = "the engine gave up";
      return static_cast<cudnnStatus_t>(machine.settings.convolution_status);
    }
    const double error = r.algorithm == all.inexact ? 0x1p-7 : transforms ? 0x1p-22 : 0;
    if (r.workspace_bytes < WorkspaceBytes(r.result, convolution, r.algorithm) ||
        !IsOnGpu(r.workspace, r.workspace_bytes)) {
      return CUDNN_STATUS_BAD_PARAM;
    }
    const std::array memory = {const_cast<void*>(r.x), const_cast<void*>(r.weight),
                               const_cast<void*>(r.y)};
    for (const Role role : {kInput, kWeight, kOutput}) {
      if (reinterpret_cast<uintptr_t>(memory[role]) % 16 != 0 ||
          !IsOnGpu(memory[role], convolution.bytes(role))) {
        return CUDNN_STATUS_BAD_PARAM;
      }
    }
    const Format scalars =
        convolution.format() == Format::kFloat64 ? Format::kFloat64 : Format::kFloat32;
    ++machine.counts.launches;
    const cudaError_t queued = handle->stream->Add(
        [=, alpha = Read(r.alpha, scalars, 0), beta = Read(r.beta, scalars, 0)] {
          std::memset(r.workspace, 0xFF, r.workspace_bytes);
          convolution.Run(r.result, memory, alpha * (1 + error), beta);
        });
    return queued == cudaSuccess ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_EXECUTION_FAILED;
  });
}

}  // namespace

#if CUDNN_MAJOR >= 9
void cudnnGetLastErrorString(char* message, size_t room) {
  std::snprintf(message, room, "%s", std::exchange(last_cause, ""));
}
#endif

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  return DnnCall([&] {
    if (Stream::SpoilCapture()) return CUDNN_STATUS_NOT_INITIALIZED;
    *handle = new cudnnContext;
    return CUDNN_STATUS_SUCCESS;
  });
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
  Destroy(handle);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  return DnnCall([&] {
    handle->stream = Stream::Of(stream);
    return CUDNN_STATUS_SUCCESS;
  });
}

cudnnStatus_t cudnnGetConvolutionForwardAlgorithm_v7(
    cudnnHandle_t /*handle*/, cudnnTensorDescriptor_t x, cudnnFilterDescriptor_t w,
    cudnnConvolutionDescriptor_t c, cudnnTensorDescriptor_t y, int room, int* count,
    cudnnConvolutionFwdAlgoPerf_t* results) {
  return Rank(kOutput, {x, w, c, y}, room, count, results);
}

cudnnStatus_t cudnnGetConvolutionBackwardDataAlgorithm_v7(
    cudnnHandle_t /*handle*/, cudnnFilterDescriptor_t w, cudnnTensorDescriptor_t y,
    cudnnConvolutionDescriptor_t c, cudnnTensorDescriptor_t x, int room, int* count,
    cudnnConvolutionBwdDataAlgoPerf_t* results) {
  return Rank(kInput, {x, w, c, y}, room, count, results);
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterAlgorithm_v7(
    cudnnHandle_t /*handle*/, cudnnTensorDescriptor_t x, cudnnTensorDescriptor_t y,
    cudnnConvolutionDescriptor_t c, cudnnFilterDescriptor_t w, int room, int* count,
    cudnnConvolutionBwdFilterAlgoPerf_t* results) {
  return Rank(kWeight, {x, w, c, y}, room, count, results);
}

cudnnStatus_t cudnnGetConvolutionForwardWorkspaceSize(
    cudnnHandle_t /*handle*/, cudnnTensorDescriptor_t x, cudnnFilterDescriptor_t w,
    cudnnConvolutionDescriptor_t c, cudnnTensorDescriptor_t y, cudnnConvolutionFwdAlgo_t algorithm,
    size_t* bytes) {
  return Workspace(kOutput, {x, w, c, y}, algorithm, bytes);
}

cudnnStatus_t cudnnGetConvolutionBackwardDataWorkspaceSize(
    cudnnHandle_t /*handle*/, cudnnFilterDescriptor_t w, cudnnTensorDescriptor_t y,
    cudnnConvolutionDescriptor_t c, cudnnTensorDescriptor_t x,
    cudnnConvolutionBwdDataAlgo_t algorithm, size_t* bytes) {
  return Workspace(kInput, {x, w, c, y}, algorithm, bytes);
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterWorkspaceSize(
    cudnnHandle_t /*handle*/, cudnnTensorDescriptor_t x, cudnnTensorDescriptor_t y,
    cudnnConvolutionDescriptor_t c, cudnnFilterDescriptor_t w,
    cudnnConvolutionBwdFilterAlgo_t algorithm, size_t* bytes) {
  return Workspace(kWeight, {x, w, c, y}, algorithm, bytes);
}

cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void* alpha,
                                      cudnnTensorDescriptor_t x_form, const void* x,
                                      cudnnFilterDescriptor_t w_form, const void* w,
                                      cudnnConvolutionDescriptor_t c,
                                      cudnnConvolutionFwdAlgo_t algorithm, void* workspace,
                                      size_t bytes, const void* beta,
                                      cudnnTensorDescriptor_t y_form, void* y) {
  return Convolve(handle, {x_form, w_form, c, y_form},
                  {kOutput, algorithm, x, w, y, alpha, beta, workspace, bytes});
}

cudnnStatus_t cudnnConvolutionBackwardData(cudnnHandle_t handle, const void* alpha,
                                           cudnnFilterDescriptor_t w_form, const void* w,
                                           cudnnTensorDescriptor_t y_form, const void* y,
                                           cudnnConvolutionDescriptor_t c,
                                           cudnnConvolutionBwdDataAlgo_t algorithm, void* workspace,
                                           size_t bytes, const void* beta,
                                           cudnnTensorDescriptor_t x_form, void* x) {
  return Convolve(handle, {x_form, w_form, c, y_form},
                  {kInput, algorithm, x, w, y, alpha, beta, workspace, bytes});
}

cudnnStatus_t cudnnConvolutionBackwardFilter(cudnnHandle_t handle, const void* alpha,
                                             cudnnTensorDescriptor_t x_form, const void* x,
                                             cudnnTensorDescriptor_t y_form, const void* y,
                                             cudnnConvolutionDescriptor_t c,
                                             cudnnConvolutionBwdFilterAlgo_t algorithm,
                                             void* workspace, size_t bytes, const void* beta,
                                             cudnnFilterDescriptor_t w_form, void* w) {
  return Convolve(handle, {x_form, w_form, c, y_form},
                  {kWeight, algorithm, x, w, y, alpha, beta, workspace, bytes});
}
