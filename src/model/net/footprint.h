// What a net needs of memory, found by trying it on a dry device.
#pragma once

#include <optional>

#include "singa-like/model/net.h"

namespace singa {

inline constexpr size_t kMaxLayers = 10'000;

/// Rejects more layers, or more inputs, than kMaxLayers.
void RequireLayerCount(size_t count);

/// Whether a net of these layers can be tried on a dry device. That would construct a user's
/// layer twice.
bool CanSketch(const google::protobuf::RepeatedPtrField<LayerConf>& layers);
/// The net on a dry device, where that is possible. It has shapes, but no values.
std::optional<Net> Sketch(const NetConf& conf, const NetOptions& options);

/// Rejects the net of a sketch if its parameters do not fit on the device.
void RequireRoomForParams(const Net& sketch, const Device& device, size_t divisor = 1);
/// Rejects a training step on such a batch if it does not fit beside the compiled net. The target
/// is as the loss takes it.
void RequireRoomForStep(const Net& net, const std::vector<Tensor>& inputs, const Tensor& target);

}  // namespace singa
