// The operands of a convolution, beside its images.
#pragma once

#include <cmath>
#include <functional>
#include <map>
#include <mutex>
#include <utility>

#include "singa-like/core/tensor.h"

namespace singa {

/// What becomes of a convolution's sums: y = clip(sums + bias + residual, low, high). NaN passes.
struct Epilogue {
  bool empty() const {
    return bias.empty() && residual.empty() && low == -HUGE_VAL && high == HUGE_VAL;
  }

  Tensor bias = {};      ///< [K], or empty.
  Tensor residual = {};  ///< Like y, or empty.
  double low = -HUGE_VAL, high = HUGE_VAL;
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
