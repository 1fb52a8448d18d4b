#pragma once

#include <string>
#include <string_view>

#include "core/device/op_types.h"
#include "singa-like/model/loss.h"

namespace singa {

struct LossType {
  enum Reads { kClassLogits, kClassProbabilities, kBinaryLogits, kBinaryProbabilities, kValues };

  std::string_view name;
  LossKind kind;
  Reads reads;
  /// Its canonical link, if it has one, and the kind that computes both from the link's input.
  std::string_view link = {};
  LossKind through_link = {};

  bool is_binary() const { return reads == kBinaryLogits || reads == kBinaryProbabilities; }
  bool outputs_are_classes() const { return reads == kClassLogits || reads == kClassProbabilities; }
};

const LossType& FindLoss(const std::string& name);

/// Whether `loss` is one of ours whose canonical link is the named activation.
bool HasLink(const Loss& loss, std::string_view activation);

/// That of a built-in loss or a subclass of one. Null for any other, and for none.
const LossType* TypeOf(const Loss* loss);

/// What AssumeLoss gives. It computes as the built-in loss of its type does.
class AssumedLoss : public BuiltInLoss {
 public:
  using BuiltInLoss::BuiltInLoss;
};

}  // namespace singa
