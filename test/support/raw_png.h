// PNG files of any depth and colour type, written byte by byte.
#pragma once

#include <zlib.h>

#include <algorithm>
#include <cstdint>
#include <string>

#include "data/image/bitmap.h"

namespace singa::test {

inline std::string Little(uint32_t number, size_t length = 4) {
  std::string bytes;
  for (size_t i = 0; i < length; ++i) bytes += static_cast<char>(number >> (8 * i));
  return bytes;
}

inline std::string Big(uint32_t number, size_t length = 4) {
  std::string bytes = Little(number, length);
  std::ranges::reverse(bytes);
  return bytes;
}

inline std::string PngChunk(const std::string& type, const std::string& data) {
  const std::string body = type + data;
  return Big(data.size()) + body +
         Big(crc32_z(0, reinterpret_cast<const Bytef*>(body.data()), body.size()));
}

/// Each of `rows` starts with its filter's byte.
inline std::string RawPng(Extent size, char bits, char colour_type, const std::string& rows,
                          const std::string& chunks = "") {
  uLongf length = compressBound(rows.size());
  std::string packed(length, '\0');
  compress(reinterpret_cast<Bytef*>(packed.data()), &length,
           reinterpret_cast<const Bytef*>(rows.data()), rows.size());
  packed.resize(length);
  return "\x89PNG\r\n\x1A\n" +
         PngChunk("IHDR",
                  Big(size.width) + Big(size.height) + bits + colour_type + std::string(3, '\0')) +
         chunks + PngChunk("IDAT", packed) + PngChunk("IEND", "");
}

}  // namespace singa::test
