// What a ParamSpec asks for beside the optimizer's own formula. All of it stays on the device.
#pragma once

#include <span>

#include "model/access.h"
#include "model/optimizer/power_iteration.h"
#include "singa-like/model/optimizer.h"

namespace singa {

/// These reject settings that cannot work.
void RequireValid(const RegularizerConf& conf);
void RequireValid(const ConstraintConf& conf);
void RequireValid(const ParamSpec& spec);

bool IsSpectral(const RegularizerConf& conf);
/// `gradient` plus that of `multiplier` times the penalty. Only a spectral one uses `iteration`.
Tensor WithPenalty(const RegularizerConf& conf, double multiplier, const Tensor& value,
                   const Tensor& gradient, PowerIteration* iteration, const Tensor& halted);

/// Scales the gradients by min(1, limit/(their joint L2 norm + slack)).
void LimitNorm(std::span<ParamGradient> params, double limit, double slack);

/// The projection of a parameter whose outputs lie along `output_axis`.
Tensor Project(const ProjectionConf& conf, const Tensor& value, size_t output_axis);

}  // namespace singa
