// Numbers as files hold them, to tensors and back.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "singa-like/core/tensor.h"

namespace singa {

struct ElementFormat {
  enum Kind : uint8_t { kBool, kUnsigned, kSigned, kFloat, kBrainFloat };

  Kind kind = kUnsigned;
  size_t size = 1;  ///< In bytes: 1, 2, 4 or 8.
  bool big_endian = false;
};

/// How a tensor's own elements lie in memory.
ElementFormat FormatOf(DataType type);

/// "int64", "bfloat16".
std::string Name(const ElementFormat& format);

/// The bytes of an array whose shape a file claims. Rejects a shape that no tensor can have.
uint64_t ByteCount(const Shape& shape, const ElementFormat& format);

/// An unsigned number of up to 8 bytes, and the reverse.
uint64_t DecodeUnsigned(std::string_view bytes, bool big_endian = false);
std::string EncodeLittleEndian(uint64_t value, size_t size);

/// Fills a buffer with the next bytes of a file, or throws.
using ByteReader = std::function<void(char* out, size_t count)>;
using ByteSink = std::function<void(std::string_view bytes)>;

/// Reads a row-major array into a host tensor that holds every value exactly: kUChar for uint8 and
/// bool, kInt for integers that fit it, else a floating type.
Tensor ReadElements(const Shape& shape, const ElementFormat& format, const ByteReader& read);

/// Calls `use` on views of runs of a tensor's rows, in their order, each small enough to copy.
void ForRowRuns(const Tensor& tensor, const std::function<void(Tensor)>& use);

/// Gives `sink` the elements of any tensor, row-major and little-endian.
void WriteElements(const Tensor& tensor, const ByteSink& sink);

}  // namespace singa
