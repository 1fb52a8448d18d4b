// Protobuf's binary format: ONNX files and caffemodels.
#pragma once

#include <google/protobuf/message.h>

#include <cstdint>
#include <string>

namespace singa {

/// Protobuf's own limit, of 2 GB.
inline constexpr uint64_t kMaxProtoBytes = INT32_MAX;
/// Messages, strings, arrays and unknown fields together. One of them may take only two bytes in a
/// file, but hundreds of bytes once it is parsed.
inline constexpr size_t kMaxProtoItems = 4'000'000;

/// False if `bytes` are not such a message. Those beyond a limit are rejected unparsed.
bool ParseProtoBytes(const std::string& bytes, google::protobuf::Message* message);

}  // namespace singa
