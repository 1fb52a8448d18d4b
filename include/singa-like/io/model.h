#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "singa-like/model/net.h"
#include "singa-like/proto/model.pb.h"

namespace singa {

struct ModelOptions {
  /// As Platform::CreateDevice takes it.
  std::string device = "auto";
  /// CPU threads; 0 takes the cores allowed.
  int threads = 0;
  Precision precision = Precision::kStrict;
};

/// A trained net with its preprocessing and class names. It never changes, so any number of threads
/// may use it, and copies are cheap.
///
///     const Tensor scores = Model::Load("run/model.safetensors").Predict(images);
///
/// Inputs are [N, sample...] in stored units, of any type, on any device, and as many as you like:
/// they are worked through in parts. [N, H, W], [N, H, W, C] and flat rows are taken for an input
/// [C, H, W] that they fit, and SparseRows where diff_dense layers read the input. Results are
/// row-major on the host.
class Model {
 public:
  /// A table's row: the text of each cell, by its column's name.
  using Row = std::map<std::string, std::string>;

  static Model Load(const std::string& path, const ModelOptions& options = {});
  static Model FromBytes(std::string_view bytes, const ModelOptions& options = {});
  /// A copy of `net` as it is now, on its device unless another is given.
  static Model Snapshot(const Net& net, const ModelInfo& info = {},
                        const std::shared_ptr<Device>& device = nullptr);
  /// `net` itself, without a copy. It must outlive the model, and not change during a call.
  static Model View(const Net& net, const ModelInfo& info = {});

  /// The output of the last layer, or of the named one. A regression's is in the target's units,
  /// and float64 where the target's mean is over 1,000 times its deviation, as with timestamps.
  Tensor Predict(const Tensor& x, const std::string& layer = "") const;
  Tensor Predict(const std::vector<Tensor>& inputs, const std::string& layer = "") const;
  /// The same for one row of a table, or for the bytes of a JPEG, PNG or BMP file.
  Tensor PredictRow(const Row& row) const;
  Tensor PredictImage(std::string_view bytes) const;
  /// Those as the batch that the other calls take, filled, encoded or resized as in training.
  Tensor SamplesFromRows(const std::vector<Row>& rows) const;
  Tensor SampleFromImage(std::string_view bytes) const;

  /// Each class's probability, [N, classes].
  Tensor Probabilities(const Tensor& x) const;
  Tensor Probabilities(const std::vector<Tensor>& inputs) const;
  /// `targets` are class labels, or rows of values. `outputs`, if given, receives what Predict
  /// would give.
  Metrics Evaluate(const Tensor& x, const Tensor& targets) const;
  Metrics Evaluate(const std::vector<Tensor>& inputs, const Tensor& targets,
                   Tensor* outputs = nullptr) const;

  /// One for each class, or none where they have no names.
  const std::vector<std::string>& class_names() const;
  const ModelInfo& info() const;
  /// It takes inputs that are preprocessed already.
  const Net& net() const;

 private:
  struct Parts;
  Model(std::shared_ptr<const Net> net, const ModelInfo& info);

  std::shared_ptr<const Parts> parts_;
};

}  // namespace singa
