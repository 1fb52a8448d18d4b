#pragma once

#include <fmt/format.h>

#include <string>
#include <vector>

#include "io/json.h"
#include "singa-like/model/net.h"
#include "singa-like/proto/model.pb.h"

namespace singa::hub {

/// Where a checkpoint holds a parameter, or all those of a layer.
struct TensorRule {
  /// These two are whole names, or lack the ending .weight or .bias. A # is a block's number.
  std::string ours, theirs;
  /// Whether the matrix is [inputs, outputs] there.
  bool transposed = false;
  /// For one of several parameters that lie side by side along the outputs.
  size_t part = 0, parts = 1;
  /// The axes of size 1 that come first there.
  size_t spare_axes = 0;
  /// Whether it belongs to the head, whose names never have the family's prefix.
  bool of_head = false;

  /// The tensor's shape there, for the parameter's shape in our files.
  Shape StoredShape(Shape shape) const;
  /// The parameter within that tensor, as a view.
  Tensor PartOf(const Tensor& stored, const Shape& shape) const;
};

/// What a family makes of a config.json: our layers, and where their parameters are stored.
struct Blueprint {
  /// Adds a layer, whose other settings are given in protobuf's text format.
  template <class... Args>
  void Add(const std::string& name, const char* type, fmt::format_string<Args...> settings,
           Args&&... args) {
    AddParsed(name, type, fmt::format(settings, std::forward<Args>(args)...));
  }
  void AddParsed(const std::string& name, const std::string& type,
                 const std::string& settings = "");
  /// Unless the ratio is 0.
  void AddDropout(const std::string& name, double ratio);
  /// A dense layer of the head, whose tensors are `stored` under that name. `more` is of a
  /// DenseConf.
  void AddHead(const std::string& name, const std::string& stored, size_t outputs,
               const std::string& more = "");
  /// The last layer of a classifier or a regression, with its loss and its classes.
  void AddClassifier(const JsonValue& config, const std::string& stored,
                     const std::string& more = "");

  /// The rule for one parameter, with its whole name there.
  TensorRule RuleFor(const std::string& param) const;

  /// The end of the class's name in `transformers`: "Model", "ForMaskedLM". It is given.
  std::string head;
  NetConf net = {};
  ModelInfo info = {};
  std::string loss = "mse";
  std::vector<TensorRule> tensors = {};
  /// Patterns for the tensors that a file may also have: buffers, tied copies and unused heads.
  std::vector<std::string> unused = {};
  /// The one among those that must equal the embedding's matrix.
  std::string tied_copy = {};
};

struct Family {
  /// config.json's model_type, and how its classes and the tensors of its base start.
  std::string_view name, class_prefix, tensor_prefix;
  std::vector<std::string> heads;
  /// The one whose last layer a job replaces by its own.
  std::string classifier;
  void (*build)(const JsonValue& config, Blueprint& plan);
};

const Family& FamilyOf(const JsonValue& config);
/// That of config.json's `architectures`.
std::string HeadOf(const Family& family, const JsonValue& config);

/// A transformer's `activation` for that setting.
std::string ActivationOf(const JsonValue& config, const std::string& key, const char* otherwise);

void BuildBert(const JsonValue& config, Blueprint& plan);
void BuildDistilBert(const JsonValue& config, Blueprint& plan);
void BuildGpt2(const JsonValue& config, Blueprint& plan);
void BuildLlama(const JsonValue& config, Blueprint& plan);
void BuildVit(const JsonValue& config, Blueprint& plan);
void BuildResNet(const JsonValue& config, Blueprint& plan);

}  // namespace singa::hub
