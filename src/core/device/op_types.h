// Plain values that op functions pass to kernels. Both the host's compiler and nvcc read this file.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>

#include "singa-like/core/error.h"

#ifdef __CUDACC__
#define SINGA_HOST_DEVICE __host__ __device__
#else
#define SINGA_HOST_DEVICE
#endif

namespace singa {

SINGA_HOST_DEVICE constexpr size_t DivideUp(size_t x, size_t y) { return (x + y - 1) / y; }
SINGA_HOST_DEVICE constexpr size_t RoundUp(size_t x, size_t y) { return DivideUp(x, y) * y; }

/// Calls visit.operator()<value>(), so that a kernel is compiled for each enumerator up to kLast.
template <auto kLast, class Visitor>
void VisitEnum(decltype(kLast) value, const Visitor& visit) {
  using Enum = decltype(kLast);
  if (value == kLast) return visit.template operator()<kLast>();
  if constexpr (kLast != Enum{}) {
    VisitEnum<Enum(static_cast<int>(kLast) - 1)>(value, visit);
  } else {
    Reject("no kernel is compiled for the enumerator {}", static_cast<int>(value));
  }
}

/// The standard normal density at 0, which is 1/√(2π).
inline constexpr double kNormalPeak = 0.3989422804014327;
/// The coefficients of x and x³ in the sigmoid that stands for Φ in GELU's tanh form.
inline constexpr double kGeluLinear = 4 * kNormalPeak;
inline constexpr double kGeluCubic = 0.044715 * kGeluLinear;

enum class Distribution {
  kUniform,    ///< From [a, b).
  kGaussian,   ///< With mean a and deviation b.
  kBernoulli,  ///< b with probability a, else 0.
};

enum class LossKind {
  kSoftmaxCrossEntropy,  ///< −Σ t·log softmax(x)
  kSigmoidCrossEntropy,  ///< The binary cross-entropy of sigmoid(x).
  kCrossEntropy,         ///< −Σ t·log x
  kBinaryCrossEntropy,   ///< −Σ t·log x + (1 − t)·log(1 − x)
  kSquaredError,         ///< ½·Σ (x − t)²
};

enum TotalsEntry { kLossSum, kHitSum, kSampleCount, kStepCount, kHalted, kTotalsEntries };

enum ClockEntry { kClockStep, kClockRate, kClockEntries };  // The first step is 1.

/// PyTorch's optimizers, and kBlend for running statistics: w ← (1 − rate)·w + rate·g.
enum class UpdateRule {
  kSgd,
  kMomentum,
  kNesterov,
  kAdagrad,
  kRmsProp,
  kAdam,
  kAdamW,
  kAmsGrad,
  kBlend
};

inline constexpr int kMaxStates = 3;

/// The values that a rule keeps for each weight.
SINGA_HOST_DEVICE constexpr int StateCount(UpdateRule rule) {
  using enum UpdateRule;
  if (rule == kSgd || rule == kBlend) return 0;
  if (rule == kMomentum || rule == kNesterov || rule == kAdagrad) return 1;
  return rule == kAmsGrad ? 3 : 2;
}

struct UpdateSettings {
  UpdateRule rule = UpdateRule::kSgd;
  double momentum = 0;
  double beta_1 = 0.9;
  double beta_2 = 0.999;  ///< Also RMSprop's decay.
  double delta = 1e-8;
};

/// A convolution or a pooling over channels-last images.
struct Geometry {
  size_t batch, channels, height, width;
  size_t out_channels, out_height, out_width;
  size_t kernel_h, kernel_w, stride_h, stride_w, pad_h, pad_w, dilation_h, dilation_w;
  size_t groups;

  auto operator<=>(const Geometry&) const = default;
};

enum class Direction { kForward, kInputGradient, kWeightGradient };

/// Layer normalisation of each row, or without `centred` RMS normalisation.
struct RowNorm {
  bool centred;
  double epsilon;
};

/// Group normalisation.
struct GroupSplit {
  size_t groups;
  double epsilon;
};

/// A row-major [outer, length, inner] array whose middle axis is worked along.
struct AxisSplit {
  size_t outer, length, inner;
};

}  // namespace singa
