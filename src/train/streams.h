// Training and evaluating on batches that the caller makes.
#pragma once

#include "data/batch_stream.h"
#include "singa-like/io/model.h"
#include "singa-like/proto/job.pb.h"

namespace singa {

/// Rejects, by name, the settings that need all training samples at once, or their number.
/// `known` is the ModelInfo that the net has already.
void RequireStreamable(const JobConf& conf, const ModelInfo& known, size_t batches);

/// Evaluate, over one pass.
Metrics EvaluatePass(const Model& model, const BatchStream& stream);

}  // namespace singa
