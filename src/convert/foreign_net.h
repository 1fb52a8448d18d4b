// What the readers and writers of other programs' models share.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "io/safetensors.h"
#include "singa-like/io/model_file.h"

namespace singa {

/// Gathers all that cannot be converted exactly, so that one message lists it.
class Obstacles {
 public:
  /// Further problems are only counted.
  static constexpr size_t kProblemsShown = 100;

  /// `place` is a layer or a node. Those with the same `problem` share a line.
  void Add(const std::string& place, const std::string& problem);
  bool empty() const { return problems_.empty(); }
  /// Throws an InputError if there are any. `action` completes "cannot ... exactly".
  void Refuse(const std::string& action) const;

 private:
  struct Problem {
    std::string text;
    std::string first_places = {};
    size_t places = 0;
  };

  std::vector<Problem> problems_;
  size_t others_ = 0;
};

/// Another program's model in our terms.
struct ForeignNet {
  NetConf conf;
  /// By the names and in the shapes of our model file: all of them, or none for a net that comes
  /// without weights, which starts from its fillers. So does a parameter whose tensor is empty.
  NamedTensors tensors = {};
  DataType data_type = kFloat32;
  /// It has a `preprocessing` only if the model states one.
  ModelInfo info = {};
  /// Only if the model or the user states one. Default: AssumeLoss.
  std::optional<LossConf> loss = {};
};

/// The net on the default device, with its tensors and its loss.
LoadedNet Realize(const ForeignNet& foreign);

// `input_shape`, unless it is empty, is one sample's, for a model that leaves that open.

/// As our layers where they can express the graph, and otherwise as one layer that runs it.
LoadedNet ImportOnnx(const std::string& path, const Shape& input_shape,
                     const std::optional<LossConf>& loss, bool only_layers);
/// `weights` is a caffemodel, or empty.
ForeignNet ReadCaffe(const std::string& prototxt, const std::string& weights,
                     const Shape& input_shape);
/// Whether a file of protobuf text is Caffe's net, and not one of our jobs.
bool LooksLikeCaffe(const std::string& path);

/// A model with a free batch size that takes raw values, as Model::Predict does.
void WriteOnnx(const Net& net, const ModelInfo& info, const std::string& path);

}  // namespace singa
