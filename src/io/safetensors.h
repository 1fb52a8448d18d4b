// The safetensors format: the size of a JSON header in 8 bytes, the header, then the tensors'
// bytes.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "io/elements.h"
#include "io/file.h"

namespace singa {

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
  /// The bytes as they are, in pieces.
  void ReadBytes(const Entry& entry, const ByteSink& sink) const;

 private:
  void RequireTiling(uint64_t data_start) const;

  ByteSource source_;
  Metadata metadata_;
  std::map<std::string, Entry> entries_;
};

}  // namespace singa
