#pragma once

#include <functional>
#include <string>

#include "singa-like/io/pretrained.h"

namespace singa {

/// A checkpoint or one of our model files, to serve or to fine-tune. A checkpoint's weights are not
/// touched, nor downloaded, until they are asked for.
struct PretrainedModel {
  enum Part {
    kWhole,
    /// Without its head: it gives one vector for each sample.
    kFeatures,
  };
  /// Its errors name `source`.
  static PretrainedModel Open(const std::string& source, Part part);

  /// Its layers all have names, and nothing is frozen.
  NetConf net;
  ModelInfo info;
  std::string loss;
  /// As files hold them. Empty for a parameter that starts afresh.
  std::function<Tensor(const NetParam&)> values;
};

/// Whether `source` is "hf:NAME", "hf:NAME@REVISION", or a folder that has a config.json.
bool IsCheckpoint(const std::string& source);

/// LoadPretrained, for all but ONNX files.
LoadedNet LoadFileOrCheckpoint(const std::string& source, const LoadOptions& options);

/// That of a checkpoint, of one of our models, or in a file that ends in .json.
TextLayout LoadTokenizer(const std::string& source);

/// The layers up to a net's features: all but a last dense one and the dropout before it.
int FeatureLayerCount(const NetConf& conf);

}  // namespace singa
