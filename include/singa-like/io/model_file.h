// The model file: a net as one safetensors file, with PyTorch's names and shapes.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "singa-like/model/net.h"
#include "singa-like/proto/model.pb.h"

namespace singa {

struct SaveOptions {
  /// Makes it a checkpoint: adds the optimizer with its state, and the net's steps and seed.
  bool training_state = false;
  ModelInfo info = {};
  /// Any text or bytes of your own, which loading gives back.
  std::map<std::string, std::string> notes = {};
};

/// Replaces the file in one step: after a failure or a crash the old one is whole.
void SaveNet(const Net& net, const std::string& path, const SaveOptions& options = {});
std::string SaveNetToBytes(const Net& net, const SaveOptions& options = {});

struct LoadOptions {
  /// Null: the default CPU device.
  std::shared_ptr<Device> device = nullptr;
  /// Whether to restore a checkpoint's optimizer, steps and seed.
  bool training_state = true;
  /// In place of the file's, which holds only built-in ones. The optimizer gets the saved state.
  std::shared_ptr<Optimizer> optimizer = nullptr;
  std::shared_ptr<Loss> loss = nullptr;
  /// Whether a published checkpoint's matrices stay in bfloat16 or float16, if they are stored so.
  /// The net then takes half the memory and computes the same, but cannot be trained.
  bool keep_16_bit = false;
};

struct LoadedNet {
  /// Compiled as it was saved. From a checkpoint it trains on as if it had never stopped.
  Net net;
  ModelInfo info;
  std::map<std::string, std::string> notes;
};

LoadedNet LoadNet(const std::string& path, const LoadOptions& options = {});
LoadedNet LoadNetFromBytes(std::string_view bytes, const LoadOptions& options = {});

struct InitReport {
  struct Skipped {
    std::string name;
    std::string reason;
  };
  /// The parameters that took their values from the file.
  std::vector<std::string> loaded;
  /// The file's tensors that were not used.
  std::vector<Skipped> skipped;
  /// The parameters that stay as they were.
  std::vector<std::string> unchanged;
  /// Where the file is one of our models.
  std::optional<ModelInfo> info;
};

/// Copies into `net` those tensors of any safetensors file that have the name and shape of one of
/// its parameters. It is an error if none has. After an error the net is as it was.
InitReport InitFrom(const std::string& path, Net* net);

}  // namespace singa
