// The two ends of a Caffe net: how its samples come, and what it is trained for.
#pragma once

#include <optional>

#include "convert/caffe/blob_graph.h"
#include "convert/caffe/prototxt.h"

namespace singa::caffe {

/// The samples' shape in top i of a source: `given` unless that is empty, and else the stated one.
Shape SampleShapeOf(const Entry& source, int i, const Shape& given);

/// What a data layer does to its samples. Warns of what a model cannot hold.
std::optional<Preprocessing> PreprocessingOf(const Entry& source);

/// Our loss for a loss layer that reads the value `scores`. There is none, and a warning, if those
/// are not the net's `output` or its logits. Rejects a loss that we lack.
std::optional<LossConf> LossOf(const Entry& sink, size_t scores, size_t output,
                               const BlobGraph& graph);

}  // namespace singa::caffe
