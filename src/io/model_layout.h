// How a safetensors file holds one of our models.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "io/proto_text.h"
#include "io/safetensors.h"
#include "singa-like/io/model_file.h"
#include "singa-like/model/net.h"
#include "singa-like/proto/model.pb.h"

namespace singa {

/// The newest. Format 2 adds int8 layers, and a model without any is still written as format 1.
inline constexpr uint64_t kFormatVersion = 2;
inline constexpr const char* kVersionKey = "singa_like_format";
/// What the names of a checkpoint's further tensors start with.
inline constexpr std::string_view kStatePrefix = "optimizer/";
/// Among those, a run's average of the weights. Loading the net skips them.
inline constexpr std::string_view kAveragePrefix = "optimizer/average/";

/// Live views of a net's tensors as files hold them: the one mapping for saving and loading.
NamedTensors TensorsOnDisk(const Net& net, bool with_state);

/// SaveNet, with further tensors whose names start with kAveragePrefix.
void SaveNetAndAverage(const Net& net, const std::string& path, const SaveOptions& options,
                       const NamedTensors& average);

/// Fills `tensors` from those of their names, which the file must have in the same shapes.
void ReadInto(const Safetensors& file, const NamedTensors& tensors);

/// Whether the file is one of ours. If so, its version is known and it is undamaged.
bool VerifyModel(const Safetensors& file);

std::string MetadataOrEmpty(const Safetensors& file, const std::string& key);

/// Nothing where the file lacks `key`.
template <class Message>
std::optional<Message> FromMetadata(const Safetensors& file, const std::string& key) {
  const auto found = file.metadata().find(key);
  if (found == file.metadata().end()) return std::nullopt;
  Message message;
  At(fmt::format("its \"{}\" cannot be read, and may need a newer singa-like", key),
     [&] { ParseProtoText(found->second, &message); });
  return message;
}

/// That of a safetensors file, if it is one of our models.
std::optional<ModelInfo> ReadModelInfo(const std::string& path);

}  // namespace singa
