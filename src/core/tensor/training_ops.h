// The operations behind losses, metrics and optimizers. None of them waits for the device.
#pragma once

#include <array>
#include <optional>
#include <span>

#include "core/device/op_types.h"
#include "singa-like/core/tensor.h"

namespace singa {

struct LossSpec {
  LossKind kind = LossKind::kSoftmaxCrossEntropy;
  /// A sample with this label has no loss and no gradient.
  std::optional<int> ignore_label = {};
  double gradient_scale = 1;
};

/// One loss a sample for x [N, K]. `target` is kInt labels [N], or values [N, K] of x's type. A
/// label out of range gives NaN. `gradient`, if given, receives gradient_scale·∂loss/∂x.
Tensor ComputeLoss(const LossSpec& spec, const Tensor& x, const Tensor& target, Tensor* gradient);

struct AffineLoss {
  Tensor losses, hits;
  Tensor dx = {}, dweight = {}, dbias = {};
};
/// ComputeLoss and ComputeHits of the scores x·weight + bias for kInt labels, with the gradients,
/// which are also divided by `divisor` unless that is empty. It takes a block of rows at a time,
/// since the scores of a large vocabulary would be larger than the rest of the net.
AffineLoss ComputeAffineLoss(const LossSpec& spec, const Tensor& x, const Tensor& weight,
                             const Tensor& bias, const Tensor& labels, const Tensor& divisor,
                             bool param_gradients);

/// For x [N, K] and kInt labels [N]: 1 where the label is among the top_k scores, else 0. Of equal
/// scores the first ranks higher. A row with a NaN, or a label out of range, gives 0.
Tensor ComputeHits(const Tensor& x, const Tensor& labels, size_t top_k);

/// Adds a step's `losses` [N] and `hits` ([N] or empty) to the float64 vector `totals`, whose
/// entries TotalsEntry names. Where their sum is not finite, it sets kHalted instead; once that is
/// set, it does nothing. `counted` is one float64, the samples that count, or empty for N.
void Tally(const Tensor& losses, const Tensor& hits, const Tensor& counted, Tensor* totals);

/// One parameter's part in Update. Its tensors share a type and leave no gaps in memory.
struct UpdateItem {
  Tensor value;
  Tensor gradient;
  std::array<Tensor, kMaxStates> state = {};  ///< As many as StateCount gives, laid out as `value`.
  double rate = 1;                            ///< Times the clock's rate.
  double decay = 0;
  double gradient_scale = 1;
};

/// Applies one rule to all items in one pass. `clock` is a float64 vector whose entries ClockEntry
/// names, or empty for step 1 at rate 1. Nothing happens if `halted`, one float64 or empty, is set.
void Update(const UpdateSettings& settings, std::span<UpdateItem> items, const Tensor& clock,
            const Tensor& halted);

}  // namespace singa
