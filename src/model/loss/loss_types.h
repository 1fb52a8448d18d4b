#pragma once

#include <string>
#include <string_view>

#include "core/device/op_types.h"

namespace singa {

struct LossType {
  enum Reads { kClassLogits, kClassProbabilities, kBinaryLogits, kBinaryProbabilities, kValues };

  std::string_view name;
  LossKind kind;
  Reads reads;

  bool outputs_are_classes() const { return reads == kClassLogits || reads == kClassProbabilities; }
};

const LossType& FindLoss(const std::string& name);

}  // namespace singa
