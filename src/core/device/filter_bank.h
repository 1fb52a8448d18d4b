// The operands of a convolution, beside its images.
#pragma once

#include <cmath>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <utility>

#include "singa-like/core/tensor_math.h"

namespace singa {

/// An element-wise function of one tensor, with its settings.
struct Pointwise {
  Tensor operator()(const Tensor& x) const;

  MapOp op;
  double a = 0, b = 0;
};
inline constexpr Pointwise kHardSigmoidFunction = {MapOp::kHardSigmoid, 1.0 / 6, 0.5};
inline constexpr Pointwise kSeluFunction = {MapOp::kElu, 1.7580993408473766, 1.0507009873554805};

/// What becomes of a convolution's sums: y = function(clip(sums + bias + residual, low, high)). NaN
/// passes.
struct Epilogue {
  bool is_bounded() const { return low != -HUGE_VAL || high != HUGE_VAL; }
  /// Whether the sums go into the function as they are.
  bool is_bare() const { return bias.empty() && residual.empty() && !is_bounded(); }

  Tensor bias = {};      ///< [K], or empty.
  Tensor residual = {};  ///< Like y, or empty.
  double low = -HUGE_VAL, high = HUGE_VAL;
  std::optional<Pointwise> function = {};
};

/// A convolution's weight [K, C / groups, height, width], for which a kernel asks in the layout
/// that it reads fastest. Any number of threads may share one.
class FilterBank {
 public:
  enum Layout {
    kPlain,
    kPanels,
    kPairedPanels,
    kJoinedPanels,
    kWinograd,
    kTaps,
    kInt8Panels,
    kInt8Columns,
    kInt8Winograd
  };

  /// A weight that is still learning: it is laid out anew on each use.
  explicit FilterBank(Tensor weight) : weight_(std::move(weight)) {}
  /// A constant one, times `gain` [K, 1, 1, 1] unless that is empty. Each layout is made once, and
  /// nothing else is kept. Neither tensor may change while the bank is used.
  FilterBank(Tensor weight, Tensor gain)
      : weight_(std::move(weight)), gain_(std::move(gain)), constant_(true) {}

  bool constant() const { return constant_; }
  /// For its shape, type and device: the values lack the gain.
  const Tensor& like() const { return weight_; }

  /// What `pack` makes of the channels-last weight. It must depend on nothing but that and
  /// `layout`.
  Tensor As(Layout layout, const std::function<Tensor(const Tensor&)>& pack) const;
  /// The channels-last weight.
  Tensor Plain() const {
    return As(kPlain, [](const Tensor& weight) { return weight; });
  }

 private:
  Tensor weight_, gain_;
  bool constant_ = false;
  mutable std::mutex mutex_;
  mutable std::map<Layout, Tensor> kept_;
};

}  // namespace singa
