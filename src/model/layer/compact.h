// Layers whose weights are held in int8 or in 16 bits.
#pragma once

#include <optional>
#include <string>

#include "core/tensor/int8_ops.h"
#include "singa-like/proto/layer.pb.h"

namespace singa {

/// Whether layers of this type take the setting `int8`.
bool HasInt8Form(const std::string& type);
bool IsQuantized(const NetConf& conf);
/// `use` is what cannot be done: "exported".
void RequireNotQuantized(const NetConf& conf, const char* use);

/// The bytes in which a calibrated convolution reads its input.
std::optional<ByteScale> InputBytesOf(const LayerConf& conf);

/// Rejects a pass with a compact weight that is to be differentiated.
void RequirePrediction(int flag, const Tensor& x, const Tensor& weight);

}  // namespace singa
