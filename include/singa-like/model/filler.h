#pragma once

#include "singa-like/core/random.h"
#include "singa-like/proto/layer.pb.h"

namespace singa {

/// Fills `out`. For xavier and msra its shape is read as [outputs, inputs, kernel...].
void Fill(const FillerConf& conf, const RandomKey& key, Tensor* out);

FillerConf ConstantFiller(double value);
FillerConf GaussianFiller(double deviation);
/// He's: gaussian with variance 2 / inputs.
FillerConf MsraFiller();

}  // namespace singa
