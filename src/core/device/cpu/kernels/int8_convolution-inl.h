// What the int8 convolutions share.
#if defined(SINGA_INT8_CONVOLUTION_INL_H) == \
    defined(HWY_TARGET_TOGGLE)  // Once for each instruction set.
#ifdef SINGA_INT8_CONVOLUTION_INL_H
#undef SINGA_INT8_CONVOLUTION_INL_H
#else
#define SINGA_INT8_CONVOLUTION_INL_H
#endif

#include "core/device/cpu/kernels/integers-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {

/// An Int8Epilogue, and the images that it writes.
class Int8Finish {
 public:
  Int8Finish(const Int8Epilogue& epilogue, Tensor& y);

  /// Finishes sums[i·stride + j] for `count` pixels from `pixel` on and `width` channels from
  /// `channel` on. It reads whole vectors.
  void operator()(const int32_t* sums, size_t stride, size_t pixel, size_t count, size_t channel,
                  size_t width) const {
    write_(*this, sums, stride, pixel * channels_ + channel, count, channel, width);
  }

 private:
  template <class Out, class Residual>
  static void Write(Int8Finish self, const int32_t* sums, size_t stride, size_t first, size_t count,
                    size_t channel, size_t width);

  const float *scale_, *bias_;
  const void* residual_;
  void* out_;
  size_t channels_;
  float residual_gain_, low_, high_;
  decltype(&Write<float, void>) write_;
};

/// Rejects a weight whose products could saturate.
void RequireExactProducts(const Tensor& weight);

/// The size of padded images, and where their own pixels start.
struct Frame {
  size_t top, left, height, width;
};
/// x's bytes in such frames, followed by room for a vector.
Tensor PaddedBytes(const Team& team, const Geometry& g, const Tensor& x, ByteScale scale,
                   Frame frame);

bool SuitsInt8Winograd(const Geometry& g);
void ConvolveInt8Winograd(const Team& team, const Geometry& g, const Tensor& x, ByteScale input,
                          const FilterBank& filters, const Int8Finish& finish);

/// One filter for each channel. x is bytes, of which `zero` stands for 0.
void ConvolveDepthwiseInt8(const Team& team, bool vnni, const Geometry& g, const Tensor& x,
                           uint8_t zero, const FilterBank& filters, const Int8Finish& finish);

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
