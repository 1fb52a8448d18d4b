// A CRC-32 of the metadata and of each tensor's name, type, shape and data. It goes by the order of
// the names, so it survives another program's rewriting of the file.
#pragma once

#include <string>

#include "io/safetensors.h"

namespace singa {

/// The metadata that holds it, which it leaves out.
inline constexpr const char* kChecksumKey = "checksum";

/// "crc32:" and 8 hexadecimal digits.
std::string Checksum(const NamedTensors& tensors, const Metadata& metadata);
std::string Checksum(const Safetensors& file);

}  // namespace singa
