#pragma once

#include <cudnn.h>

#include <functional>
#include <string>
#include <vector>

#include "core/device/cuda/status.h"
#include "core/device/op_types.h"
#include "singa-like/core/device.h"

namespace singa::cuda {

void Check(cudnnStatus_t status, const char* call);

/// How a convolution's tensors lie in memory, and how it may be computed.
struct ConvolutionForm {
  cudnnDataType_t type;
  cudnnTensorFormat_t layout;
  cudnnMathType_t math;
  bool direct;  ///< Rules out Winograd's method and the FFT.

  auto operator<=>(const ConvolutionForm&) const = default;
};

/// cuDNN's descriptors and algorithms for one direction of one convolution.
class ConvolutionPlan {
 public:
  ConvolutionPlan(cudnnHandle_t handle, const Geometry& g, Direction direction,
                  const ConvolutionForm& form);

  struct Operands {
    void *x, *weight, *y;
    /// Gives scratch memory of some bytes, which lasts until the next request.
    std::function<void*(size_t)> workspace;
  };
  /// Writes, or adds to, the one of x, weight and y that its direction computes. An algorithm that
  /// fails makes way for the next, for good.
  void Run(cudnnHandle_t handle, const Operands& operands, bool add) const;

 private:
  struct Algorithm {
    int id;
    cudnnMathType_t math;
    size_t workspace_bytes = 0;

    bool operator==(const Algorithm&) const = default;
  };
  void Describe(const Geometry& g);
  std::vector<Algorithm> Ranked(cudnnHandle_t handle) const;
  cudnnStatus_t QueryWorkspace(cudnnHandle_t handle, Algorithm& algorithm) const;
  cudnnStatus_t Try(cudnnHandle_t handle, const Algorithm& algorithm, const Operands& operands,
                    bool add) const;

  Direction direction_;
  ConvolutionForm form_;
  std::string subject_;  // For messages.
  Owned<cudnnTensorDescriptor_t, cudnnDestroyTensorDescriptor> x_, y_;
  Owned<cudnnFilterDescriptor_t, cudnnDestroyFilterDescriptor> weight_;
  Owned<cudnnConvolutionDescriptor_t, cudnnDestroyConvolutionDescriptor> convolution_;
  std::vector<Algorithm> algorithms_;
  mutable size_t chosen_ = 0;  // The back end's lock guards it.
};

}  // namespace singa::cuda
