// Other programs' models, inwards and outwards. What cannot be converted exactly is an InputError
// that lists all of it.
#pragma once

#include <string>
#include <vector>

#include "singa-like/io/model_file.h"

namespace singa {

struct ImportOptions {
  /// A caffemodel, or the weights of a job.
  std::string weights = {};
  /// onnx, caffe or, for a job's weights, safetensors, singa (a Snapshot), nncombinator-text,
  /// nncombinator-binary or dopt. Default: one of the first four, by the files. onnx-layers takes
  /// an ONNX graph only if the built-in layers can express it.
  std::string format = {};
  /// As Job::Set takes them. For ONNX and Caffe these can be set: input_shape, loss, and data's
  /// normalize, mean, std, class_name and resize.
  std::vector<std::string> assignments = {};
};

/// `path` is an ONNX file, a Caffe net, a job or a checkpoint. The net is on the CPU, with a loss
/// and no optimizer.
///
///     const LoadedNet loaded = Import("deploy.prototxt", {.weights = "net.caffemodel"});
///     SaveNet(loaded.net, "model.safetensors", {.info = loaded.info});
LoadedNet Import(const std::string& path, const ImportOptions& options = {});

struct ExportOptions {
  /// onnx, job, transformers (a checkpoint's folder), nncombinator-text or nncombinator-binary.
  /// Default: one of the first three, by the path's ending or by its having none.
  std::string format = {};
  /// For a job: the model file that it starts from, if any.
  std::string weights = {};
};

/// Replaces the file in one step.
void Export(const Net& net, const ModelInfo& info, const std::string& path,
            const ExportOptions& options = {});

/// Writes a module that is a model by itself as ONNX, by tracing its call in evaluation. It has
/// been called before. The inputs are described as a net's are, and the batch may have any size.
void ExportModule(Layer& module, const std::vector<InputConf>& inputs, const std::string& path);
/// The same for inputs whose samples have the shapes and types of those in these batches.
void ExportModule(Layer& module, const std::vector<Tensor>& examples, const std::string& path);

}  // namespace singa
