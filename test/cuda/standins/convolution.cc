#include "convolution.h"

#include "calls.h"

namespace singa::standin {

size_t Convolution::Array::Span() const {
  size_t last = 0;
  for (int axis = 0; axis < 4; ++axis) last += static_cast<size_t>(size[axis] - 1) * stride[axis];
  return last + 1;
}

Convolution::Convolution(cudnnTensorDescriptor_t x, cudnnFilterDescriptor_t weight,
                         cudnnConvolutionDescriptor_t convolution, cudnnTensorDescriptor_t y) {
  std::array<cudnnDataType_t, 3> types = {};
  const auto read = [&](cudnnTensorDescriptor_t tensor, Role role) {
    auto& [n, s] = arrays_[role];
    return cudnnGetTensor4dDescriptor(tensor, &types[role], n.data(), &n[1], &n[2], &n[3], s.data(),
                                      &s[1], &s[2], &s[3]);
  };
  auto& [k, c, r, s] = arrays_[kWeight].size;
  cudnnTensorFormat_t layout = {};
  cudnnDataType_t compute = {};
  std::array<int, 4> out = {};
  for (const cudnnStatus_t status :
       {read(x, kInput), read(y, kOutput),
        cudnnGetFilter4dDescriptor(weight, &types[kWeight], &layout, &k, &c, &r, &s),
        cudnnGetConvolution2dDescriptor(convolution, pad_, pad_ + 1, stride_, stride_ + 1,
                                        dilation_, dilation_ + 1, &mode_, &compute),
        cudnnGetConvolutionGroupCount(convolution, &groups_),
        cudnnGetConvolutionMathType(convolution, &math_),
        cudnnGetConvolution2dForwardOutputDim(convolution, x, weight, out.data(), &out[1], &out[2],
                                              &out[3])}) {
    if (status != CUDNN_STATUS_SUCCESS) return;
  }
  const bool channels_last = layout == CUDNN_TENSOR_NHWC;
  arrays_[kWeight].stride =
      channels_last ? std::array{r * s * c, 1, s * c, c} : std::array{c * r * s, r * s, s, 1};

  const cudnnDataType_t type = types[kInput];
  const bool doubles = type == CUDNN_DATA_DOUBLE;
  format_ = doubles                    ? Format::kFloat64
            : type == CUDNN_DATA_FLOAT ? Format::kFloat32
                                       : Format::kBfloat16;
  valid_ = (doubles ? !channels_last : type == CUDNN_DATA_FLOAT || type == CUDNN_DATA_BFLOAT16) &&
           types[kWeight] == type && types[kOutput] == type &&
           compute == (doubles ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT) &&
           out == arrays_[kOutput].size && c * groups_ == arrays_[kInput].size[1] &&
           k % groups_ == 0;
}

__attribute__((no_sanitize("address", "undefined"))) void Convolution::Accumulate(Role result,
                                                                                  double* x,
                                                                                  double* weight,
                                                                                  double* y) const {
  const auto [batch, channels, height, width] = arrays_[kInput].size;
  const auto [filters, depth, taps_h, taps_w] = arrays_[kWeight].size;
  const int out_height = arrays_[kOutput].size[2];
  const int out_width = arrays_[kOutput].size[3];
  const int* const xs = arrays_[kInput].stride.data();
  const int* const ws = arrays_[kWeight].stride.data();
  const int* const ys = arrays_[kOutput].stride.data();
  const bool flip = mode_ == CUDNN_CONVOLUTION;
  for (int pixel = 0; pixel < batch * out_height * out_width; ++pixel) {
    const int n = pixel / out_width / out_height;
    const int p = pixel / out_width % out_height;
    const int q = pixel % out_width;
    for (int tap = 0; tap < taps_h * taps_w; ++tap) {
      const int r = tap / taps_w;
      const int s = tap % taps_w;
      const int h = p * stride_[0] - pad_[0] + (flip ? taps_h - 1 - r : r) * dilation_[0];
      const int w = q * stride_[1] - pad_[1] + (flip ? taps_w - 1 - s : s) * dilation_[1];
      if (h < 0 || h >= height || w < 0 || w >= width) continue;
      for (int k = 0; k < filters; ++k) {
        double* in =
            x + (n * xs[0] + k / (filters / groups_) * depth * xs[1] + h * xs[2] + w * xs[3]);
        double* factor = weight + (k * ws[0] + r * ws[2] + s * ws[3]);
        double& out = y[n * ys[0] + k * ys[1] + p * ys[2] + q * ys[3]];
        for (int c = 0; c < depth; ++c, in += xs[1], factor += ws[1]) {
          if (result == kOutput) out += *in * *factor;
          if (result == kInput) *in += out * *factor;
          if (result == kWeight) *factor += out * *in;
        }
      }
    }
  }
}

void Convolution::Run(Role result, const std::array<void*, 3>& memory, double alpha,
                      double beta) const {
  const Format rounding =
      format_ == Format::kFloat32 && math_ != CUDNN_FMA_MATH && machine.settings.rounds
          ? Format::kTf32
          : format_;
  std::array<std::vector<double>, 3> values;
  for (const Role role : {kInput, kWeight, kOutput}) {
    values[role].resize(arrays_[role].Span());
    for (size_t i = 0; role != result && i < values[role].size(); ++i) {
      values[role][i] = Rounded(Read(memory[role], format_, i), rounding);
    }
  }
  Accumulate(result, values[kInput].data(), values[kWeight].data(), values[kOutput].data());
  for (size_t i = 0; i < values[result].size(); ++i) {
    Blend(alpha, values[result][i], beta, memory[result], format_, i);
  }
}

}  // namespace singa::standin
