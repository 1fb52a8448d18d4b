#include "core/tensor/int8_ops.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "core/device/dry_device.h"
#include "core/tensor/dispatch.h"
#include "core/tensor/pooling_ops.h"
#include "core/tensor/product_ops.h"
#include "core/tensor/windows.h"

namespace singa {
namespace {

void RequireInt8Operands(const Tensor& x, const Tensor& scale, size_t depth) {
  RequireInt8Device(x);
  Require(scale.data_type() == kFloat32, "int8 layers compute in float32, not {}",
          Name(scale.data_type()));
  Require(depth <= kMaxInt8Depth, "an int8 sum may have {} terms, but this has {}", kMaxInt8Depth,
          depth);
}

// A vector as it broadcasts against the first axis of x.
Tensor ForFirstAxis(const Tensor& vector, const Tensor& x) {
  Shape shape(x.nDim(), 1);
  shape[0] = vector.Size();
  return Reshape(vector, shape);
}

// For each index of the first axis, the largest |a + b| of neighbours along the second.
Tensor LargestNeighbourSums(const Tensor& x) {
  const size_t length = x.shape(1);
  if (length == 1) return Max(Abs(FlattenAxes(x, 1)), 1);
  return Max(Abs(FlattenAxes(SliceOn(x, 0, length - 1, 1) + SliceOn(x, 1, length, 1), 1)), 1);
}

// Neighbouring pixels are alike, so the errors of a filter's taps for one channel add up. Rounds
// each run of `taps` such that its sum is off by a half at most, by rounding those the other way
// that are nearest to a half. No value moves by 1 or more.
Tensor RoundKeepingSums(const Tensor& x, size_t taps) {
  std::vector<float> values = x.ToVector<float>();
  std::vector<double> errors(taps);
  for (size_t begin = 0; begin < values.size(); begin += taps) {
    const std::span run(&values[begin], taps);
    double sum = 0;
    for (size_t i = 0; i < taps; ++i) {
      const float exact = std::exchange(run[i], std::nearbyint(run[i]));
      sum += errors[i] = run[i] - exact;
    }
    while (std::abs(sum) > 0.5) {
      const float sign = sum > 0 ? 1 : -1;
      const auto worst = std::ranges::max_element(errors, {}, [&](double e) { return sign * e; });
      run[worst - errors.begin()] -= sign;
      *worst -= sign;
      sum -= sign;
    }
  }
  return Tensor::From(x.shape(), values).To(x.device());
}

}  // namespace

void RequireInt8Device(const Tensor& x) {
  Require(x.device()->is_host() || IsDry(*x.device()),
          R"(int8 runs on the CPU only, but this is on {}; use the device "cpu")",
          x.device()->name());
}

Tensor Int8Weight::Widened() const {
  return values.AsType(scale.data_type()) * ForFirstAxis(scale, values);
}

// Kernels pair neighbours in a filter's channels-last order, or else those above one another.
Tensor LargestPairSums(const Tensor& weight) {
  const Tensor filters = Transpose(weight.AsType(kFloat32), {0, 2, 3, 1});
  const Tensor in_order = LargestNeighbourSums(FlattenAxes(filters, 1));
  return weight.shape(1) > 1 ? in_order : Maximum(in_order, LargestNeighbourSums(filters));
}

Int8Weight QuantizeWeight(const Tensor& weight, bool for_bytes) {
  const Tensor real = weight.AsType(kFloat32);
  Tensor largest = Max(Abs(FlattenAxes(real, 1)), 1);
  if (for_bytes) largest = Maximum(largest, LargestPairSums(real));
  Require(std::isfinite(Max(largest).Item()), "its weight holds NaN or an infinity");
  const Tensor scale = Maximum(largest / 127, 1e-30);
  const Tensor steps = real / ForFirstAxis(scale, real);
  const Tensor whole = real.nDim() == 4 ? RoundKeepingSums(steps, real.shape(2) * real.shape(3))
                                        : Map(MapOp::kRound, steps);
  return {whole.AsType(kInt8), scale};
}

// float64 holds the sums exactly.
void Backend::ConvolveInt8(const Geometry& g, const Tensor& x, ByteScale input,
                           const FilterBank& filters, const Int8Epilogue& epilogue, Tensor& y) {
  const Tensor bytes =
      x.data_type() == kUChar
          ? x
          : singa::Map(MapOp::kRound, Clip(x * (1 / input.step) + input.zero, 0, 255));
  Tensor sums = Tensor::Uninitialized(y.shape(), y.device(), kFloat64, y.stride());
  Convolve(g, ChannelsLast(bytes.AsType(kFloat64) - input.zero),
           FilterBank(filters.like().AsType(kFloat64)), {}, sums);
  Tensor real =
      sums.AsType(kFloat32) * Unsqueeze(epilogue.scale, {1, 2}) + Unsqueeze(epilogue.bias, {1, 2});
  if (!epilogue.residual.empty())
    real += epilogue.residual.AsType(kFloat32) * epilogue.residual_gain;
  real = Clip(real, epilogue.low, epilogue.high);
  y.CopyData(y.data_type() == kUChar ? singa::Map(MapOp::kRound, real) : real);
}

void Backend::PoolBytes(const Geometry& g, const Tensor& x, Tensor& y) {
  y.CopyData(Max(Unfold(g, x.AsType(kFloat32), 0), 4));
}

void Backend::MatMulCompact(const Tensor& a, const Tensor& weight, const Tensor& scale,
                            const Tensor& bias, Tensor& c) {
  if (scale.empty()) return c.CopyData(AffineOfRows(a, weight.AsType(kFloat32), bias));
  const Tensor step = Maximum(Max(Abs(a), -1, kKeepAxes) / RowLimit(weight.shape(0)), 1e-37);
  const Tensor whole = singa::Map(MapOp::kRound, a * (1 / step));
  const Tensor sums = singa::MatMul(whole.AsType(kFloat64), weight.AsType(kFloat64));
  c.CopyData(sums.AsType(kFloat32) * scale * step);
  if (!bias.empty()) c += bias;
}

Tensor ConvolveInt8(const ConvolutionSpec& spec, const Tensor& x, ByteScale input,
                    const FilterBank& filters, const Int8Epilogue& epilogue, DataType type) {
  const char* op = "int8 convolution";
  const Tensor& weight = filters.like();
  const Argument residual = {"the residual", epilogue.residual, kOptional};
  RequireSameDevice(op, {{"x", x}, {"the weight", weight}, residual});
  RequireInt8Operands(x, epilogue.scale, weight.Size() / weight.shape(0));
  if (x.data_type() != kUChar) RequireAlike(op, {{"x", x}, {"the scale", epilogue.scale}});
  const Shape shape = ConvolutionShape(spec, x.shape(), weight.shape());
  RequireShape(op, residual, shape);
  Tensor y = Tensor::Uninitialized(shape, x.device(), type, ChannelsLastStrides(shape));
  Int8Epilogue laid_out = epilogue;
  laid_out.residual = ChannelsLast(epilogue.residual);
  const Geometry geometry = MakeGeometry(spec.window, x.shape(), shape, spec.groups);
  Run(op, y, [&](Backend& backend) {
    backend.ConvolveInt8(geometry, ChannelsLast(x), input, filters, laid_out, y);
  });
  return y;
}

Tensor PoolBytes(const PoolingSpec& spec, const Tensor& x) {
  Tensor y = NewImage(x, PoolingShape(spec, x.shape()));
  const Geometry geometry = PoolingGeometry(spec, x.shape());
  Run("pooling", y, [&](Backend& backend) { backend.PoolBytes(geometry, ChannelsLast(x), y); });
  return y;
}

Tensor CompactAffine(const Tensor& x, const Tensor& weight, const Tensor& scale,
                     const Tensor& bias) {
  const char* op = scale.empty() ? "product with 16-bit weights" : "int8 product";
  RequireSameDevice(op, {{"x", x}, {"the weight", weight}});
  RequireAlike(op, {{"x", x}, {"the scale", scale, kOptional}, {"the bias", bias, kOptional}});
  if (!scale.empty()) RequireInt8Operands(x, scale, weight.shape(0));
  Require(x.data_type() == kFloat32, "{}: x must be float32, got {}", op, Name(x.data_type()));
  if (IsTracing() && scale.empty()) return AffineOfRows(x, weight.AsType(kFloat32), bias);
  const auto unbroken = [](const Tensor& t) { return t.empty() || t.is_contiguous(); };
  const bool by_columns = (weight.shape(0) == 1 || weight.stride()[0] == 1) &&
                          (weight.shape(1) == 1 || weight.stride()[1] == weight.shape(0));
  if (!by_columns || !unbroken(x) || !unbroken(scale) || !unbroken(bias)) {
    return CompactAffine(Contiguous(x), Transpose(Contiguous(Transpose(weight))), Contiguous(scale),
                         Contiguous(bias));
  }
  Shape shape = x.shape();
  shape.back() = weight.shape(1);
  Tensor y = NewResult(x, shape);
  Run(op, y, [&](Backend& backend) { backend.MatMulCompact(x, weight, scale, bias, y); });
  return y;
}

}  // namespace singa
