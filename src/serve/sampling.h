#pragma once

#include <cstdint>
#include <span>

#include "singa-like/io/model.h"

namespace singa {

void RequireValid(const GenerateOptions& options);

/// Chooses an id by its logit, after the temperature, top_k and top_p in that order. `chance` is
/// from [0, 1). Of equal logits the first counts as the likelier.
int32_t ChooseToken(std::span<const double> logits, const GenerateOptions& options, double chance);

}  // namespace singa
