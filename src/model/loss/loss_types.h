#pragma once

#include <string>
#include <string_view>

#include "core/device/op_types.h"
#include "model/loss/formulas.h"
#include "singa-like/model/loss.h"

namespace singa {

struct LossType {
  enum Reads { kClassLogits, kClassProbabilities, kBinaryLogits, kBinaryProbabilities, kValues };

  std::string_view name;
  Reads reads;
  /// The kernel that computes it, unless it has a formula.
  LossKind kind = {};
  /// Its canonical link, if it has one, and the kind that computes both from the link's input.
  std::string_view link = {};
  LossKind through_link = {};
  LossFormula* formula = nullptr;
  /// The field of LossConf that is its own, if any.
  std::string_view setting = {};
  /// For values: in units that are c times smaller, the loss is c to this power times larger.
  int degree = 0;

  bool is_binary() const { return reads == kBinaryLogits || reads == kBinaryProbabilities; }
  /// Whether a target outside [0, 1] is an error.
  bool needs_probabilities() const { return is_binary() || formula == KlDivergenceTerms; }
  bool outputs_are_classes() const { return reads == kClassLogits || reads == kClassProbabilities; }
};

const LossType& FindLoss(const std::string& name);

/// Whether `loss` is one of ours whose canonical link is the named activation.
bool HasLink(const Loss& loss, std::string_view activation);

/// That of a built-in loss or a subclass of one. Null for any other, and for none.
const LossType* TypeOf(const Loss* loss);

/// Whether it is a built-in loss for a regression.
inline bool ReadsValues(const Loss* loss) {
  const LossType* type = TypeOf(loss);
  return type != nullptr && type->reads == LossType::kValues;
}

/// What AssumeLoss gives. It computes as the built-in loss of its type does.
class AssumedLoss : public BuiltInLoss {
 public:
  using BuiltInLoss::BuiltInLoss;
};

}  // namespace singa
