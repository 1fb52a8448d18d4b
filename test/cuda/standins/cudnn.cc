// The calls of cuDNN that need a GPU. Those for descriptors are the real library's.
#include <cstring>

#include "convolution.h"
#include "gpu_memory.h"
#include "stream.h"

using namespace singa::standin;

struct cudnnContext : Resource {
  Stream* stream = nullptr;
};

namespace {

// The algorithms have these parts in all three directions. Only the last may be run.
constexpr int kNotDeterministic = 0;
constexpr int kUnsupported = 2;
constexpr int kGreedy = 4;
constexpr int kSound = 1;

template <class Body>
cudnnStatus_t DnnCall(const Body& body) {
  return Call(CUDNN_STATUS_EXECUTION_FAILED, CUDNN_STATUS_ALLOC_FAILED, body);
}

// It ranks first all that the back end must pass over.
template <class Result>
cudnnStatus_t Rank(const Convolution& convolution, int room, int* count, Result* results) {
  return DnnCall([&] {
    if (!convolution.valid()) return CUDNN_STATUS_BAD_PARAM;
    *count = 0;
    const auto offer = [&](int algorithm, cudnnMathType_t math) {
      if (*count == room) return;
      Result& result = results[(*count)++] = {};
      result.algo = static_cast<decltype(result.algo)>(algorithm);
      result.status = algorithm == kUnsupported ? CUDNN_STATUS_NOT_SUPPORTED : CUDNN_STATUS_SUCCESS;
      result.determinism =
          algorithm == kNotDeterministic ? CUDNN_NON_DETERMINISTIC : CUDNN_DETERMINISTIC;
      result.mathType = math;
    };
    for (const int algorithm : {kNotDeterministic, kUnsupported, kGreedy})
      offer(algorithm, CUDNN_DEFAULT_MATH);
    for (const cudnnMathType_t math :
         {CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION, CUDNN_TENSOR_OP_MATH, CUDNN_DEFAULT_MATH}) {
      offer(kSound, math);
    }
    return CUDNN_STATUS_SUCCESS;
  });
}

// As in cuDNN, it depends on the math type.
size_t WorkspaceBytes(const Convolution& convolution, int algorithm) {
  return algorithm == kGreedy ? size_t{1} << 40 : 100 * static_cast<size_t>(convolution.math());
}

// A failure only rules an algorithm out, so none is injected here.
cudnnStatus_t Workspace(const Convolution& convolution, int algorithm, size_t* bytes) {
  *bytes = WorkspaceBytes(convolution, algorithm);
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
    if (r.algorithm != kSound || convolution.math() == CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION) {
      return CUDNN_STATUS_NOT_SUPPORTED;
    }
    if (r.workspace_bytes < WorkspaceBytes(convolution, r.algorithm) ||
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
          convolution.Run(r.result, memory, alpha, beta);
        });
    return queued == cudaSuccess ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_EXECUTION_FAILED;
  });
}

}  // namespace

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
  return Rank({x, w, c, y}, room, count, results);
}

cudnnStatus_t cudnnGetConvolutionBackwardDataAlgorithm_v7(
    cudnnHandle_t /*handle*/, cudnnFilterDescriptor_t w, cudnnTensorDescriptor_t y,
    cudnnConvolutionDescriptor_t c, cudnnTensorDescriptor_t x, int room, int* count,
    cudnnConvolutionBwdDataAlgoPerf_t* results) {
  return Rank({x, w, c, y}, room, count, results);
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterAlgorithm_v7(
    cudnnHandle_t /*handle*/, cudnnTensorDescriptor_t x, cudnnTensorDescriptor_t y,
    cudnnConvolutionDescriptor_t c, cudnnFilterDescriptor_t w, int room, int* count,
    cudnnConvolutionBwdFilterAlgoPerf_t* results) {
  return Rank({x, w, c, y}, room, count, results);
}

cudnnStatus_t cudnnGetConvolutionForwardWorkspaceSize(
    cudnnHandle_t /*handle*/, cudnnTensorDescriptor_t x, cudnnFilterDescriptor_t w,
    cudnnConvolutionDescriptor_t c, cudnnTensorDescriptor_t y, cudnnConvolutionFwdAlgo_t algorithm,
    size_t* bytes) {
  return Workspace({x, w, c, y}, algorithm, bytes);
}

cudnnStatus_t cudnnGetConvolutionBackwardDataWorkspaceSize(
    cudnnHandle_t /*handle*/, cudnnFilterDescriptor_t w, cudnnTensorDescriptor_t y,
    cudnnConvolutionDescriptor_t c, cudnnTensorDescriptor_t x,
    cudnnConvolutionBwdDataAlgo_t algorithm, size_t* bytes) {
  return Workspace({x, w, c, y}, algorithm, bytes);
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterWorkspaceSize(
    cudnnHandle_t /*handle*/, cudnnTensorDescriptor_t x, cudnnTensorDescriptor_t y,
    cudnnConvolutionDescriptor_t c, cudnnFilterDescriptor_t w,
    cudnnConvolutionBwdFilterAlgo_t algorithm, size_t* bytes) {
  return Workspace({x, w, c, y}, algorithm, bytes);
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
