// The safetensors format: the size of a JSON header in 8 bytes, the header, then the tensors'
// bytes.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "io/elements.h"
#include "io/file.h"

namespace singa {

/// The format's own limit, which holds for the metadata too.
inline constexpr uint64_t kMaxHeaderBytes = 100'000'000;
inline constexpr size_t kMaxTensorsInFile = 500'000;
/// The names and numbers in a header, of which a tensor needs at most 12.
inline constexpr size_t kMaxHeaderValues = 16 * kMaxTensorsInFile;
/// The header, a tensor and its shape.
inline constexpr int kMaxHeaderDepth = 3;

using Metadata = std::map<std::string, std::string>;
using NamedTensors = std::map<std::string, Tensor>;

/// `name` as a file can hold it: itself if it is UTF-8, else with \xNN for each byte above 127.
std::string TensorName(const std::string& name);

/// Names and metadata are UTF-8. Tensors may have any layout and device.
void WriteSafetensors(const NamedTensors& tensors, const Metadata& metadata, const ByteSink& sink);

/// A file whose header has been checked against its size. Tensors are read when asked for.
class Safetensors {
 public:
  struct Entry {
    ElementFormat format;
    Shape shape;
    uint64_t offset = 0;  ///< From the start of the file.
    uint64_t bytes = 0;
  };

  explicit Safetensors(ByteSource source);

  const Metadata& metadata() const { return metadata_; }
  const std::map<std::string, Entry>& entries() const { return entries_; }

  /// As ReadElements gives it.
  Tensor Read(const Entry& entry) const;
  /// A view of the file in the entry's own floating type, where it can be mapped. Otherwise Read.
  Tensor Map(const Entry& entry) const;
  /// Into a tensor of the entry's shape, with no second copy of all of it.
  void ReadInto(const Entry& entry, const Tensor& tensor) const;
  /// The bytes as they are, in pieces.
  void ReadBytes(const Entry& entry, const ByteSink& sink) const;

 private:
  void RequireTiling(uint64_t data_start) const;

  ByteSource source_;
  Metadata metadata_;
  std::map<std::string, Entry> entries_;
};

}  // namespace singa
