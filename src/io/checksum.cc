#include "io/checksum.h"

#include <zlib.h>

#include <string_view>

namespace singa {
namespace {

class Digest {
 public:
  explicit Digest(const Metadata& metadata) {
    for (const auto& [key, value] : metadata) {
      if (key == kChecksumKey) continue;
      AddText(key);
      AddText(value);
    }
  }

  /// Returns what takes the tensor's data.
  ByteSink AddTensor(const std::string& name, const ElementFormat& format, const Shape& shape) {
    AddText(name);
    AddText(Name(format));
    AddNumber(shape.size());
    for (const size_t size : shape) AddNumber(size);
    return [this](std::string_view bytes) { Add(bytes); };
  }

  std::string text() const { return fmt::format("crc32:{:08x}", crc_); }

 private:
  void Add(std::string_view bytes) {
    crc_ = crc32_z(crc_, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
  }
  void AddNumber(uint64_t number) { Add(EncodeLittleEndian(number, sizeof(number))); }
  void AddText(const std::string& text) {
    AddNumber(text.size());
    Add(text);
  }

  uLong crc_ = 0;
};

}  // namespace

std::string Checksum(const NamedTensors& tensors, const Metadata& metadata) {
  Digest digest(metadata);
  for (const auto& [name, tensor] : tensors) {
    WriteElements(tensor, digest.AddTensor(name, FormatOf(tensor.data_type()), tensor.shape()));
  }
  return digest.text();
}

std::string Checksum(const Safetensors& file) {
  Digest digest(file.metadata());
  for (const auto& [name, entry] : file.entries()) {
    file.ReadBytes(entry, digest.AddTensor(name, entry.format, entry.shape));
  }
  return digest.text();
}

}  // namespace singa
