#pragma once

#include <cudnn.h>

#include <vector>

#include "core/device/cuda/status.h"
#include "core/device/op_types.h"
#include "singa-like/core/device.h"

namespace singa::cuda {

void Check(cudnnStatus_t status, const char* call);

/// cuDNN's descriptors and algorithm for one direction of one convolution. Tensors of doubles are
/// row-major (NCHW), and the others channels-last.
class ConvolutionPlan {
 public:
  ConvolutionPlan(cudnnHandle_t handle, const Geometry& g, Direction direction,
                  cudnnDataType_t type, Precision precision);

  size_t workspace_bytes() const { return workspace_bytes_; }
  /// Writes, or adds to, the one of x, weight and y that its direction computes.
  void Run(cudnnHandle_t handle, void* x, void* weight, void* y, void* workspace, bool add) const;

 private:
  struct Candidate {
    int algorithm;
    cudnnMathType_t math;
  };
  void Describe(const Geometry& g);
  std::vector<Candidate> Candidates(cudnnHandle_t handle, cudnnMathType_t math) const;
  cudnnStatus_t QueryWorkspace(cudnnHandle_t handle);

  Direction direction_;
  cudnnDataType_t type_;
  Owned<cudnnTensorDescriptor_t, cudnnDestroyTensorDescriptor> x_, y_;
  Owned<cudnnFilterDescriptor_t, cudnnDestroyFilterDescriptor> weight_;
  Owned<cudnnConvolutionDescriptor_t, cudnnDestroyConvolutionDescriptor> convolution_;
  int algorithm_ = 0;
  size_t workspace_bytes_ = 0;
};

}  // namespace singa::cuda
