// Opens whatever stands for a model.
#include "hub/pretrained_model.h"
#include "model/settings.h"
#include "singa-like/io/pretrained.h"
#include "singa-like/train/interchange.h"

namespace singa {

LoadedNet LoadPretrained(const std::string& source, const LoadOptions& options) {
  if (IsCheckpoint(source) || !ToLower(source).ends_with(".onnx"))
    return LoadFileOrCheckpoint(source, options);
  LoadedNet loaded = Import(source);
  if (options.device) loaded.net.ToDevice(options.device);
  loaded.net.Compile(options.optimizer, options.loss ? options.loss : loaded.net.loss());
  return loaded;
}

}  // namespace singa
