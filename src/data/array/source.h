#pragma once

#include <memory>

#include "data/sample_source.h"

namespace singa {

/// The samples of a row-major host tensor [N, ...], in whatever shape FitSamples allows.
std::shared_ptr<const SampleSource> SamplesOf(const Tensor& stored, const Shape& sample_shape);

}  // namespace singa
