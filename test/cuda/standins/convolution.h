#pragma once

#include <cudnn.h>

#include <array>
#include <vector>

#include "numbers.h"

namespace singa::standin {

enum Role { kInput, kWeight, kOutput };

/// A convolution as the real cuDNN reads it from its descriptors.
class Convolution {
 public:
  Convolution(cudnnTensorDescriptor_t x, cudnnFilterDescriptor_t weight,
              cudnnConvolutionDescriptor_t convolution, cudnnTensorDescriptor_t y);

  /// Whether the descriptors fit together, in a way that cuDNN supports.
  bool valid() const { return valid_; }
  Format format() const { return format_; }
  cudnnMathType_t math() const { return math_; }
  bool suits_winograd() const {
    return format_ != Format::kFloat64 && arrays_[kWeight].size[2] == 3 &&
           arrays_[kWeight].size[3] == 3 &&
           stride_[0] * stride_[1] * dilation_[0] * dilation_[1] == 1;
  }
  size_t bytes(Role role) const { return arrays_[role].Span() * BytesOf(format_); }

  /// Computes one array from the two others, with operands rounded as far as the math type allows.
  void Run(Role result, const std::array<void*, 3>& memory, double alpha, double beta) const;

 private:
  /// The axes are N, C, H, W, or for weights K, C, R, S.
  struct Array {
    size_t Span() const;
    std::array<int, 4> size, stride;
  };
  void Accumulate(Role result, double* x, double* weight, double* y) const;

  std::array<Array, 3> arrays_ = {};
  int pad_[2] = {}, stride_[2] = {}, dilation_[2] = {};
  int groups_ = 1;
  cudnnConvolutionMode_t mode_ = {};
  cudnnMathType_t math_ = {};
  Format format_ = {};
  bool valid_ = false;
};

}  // namespace singa::standin
