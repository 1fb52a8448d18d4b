#include "data/array/file.h"

#include <algorithm>
#include <map>
#include <utility>

#include "data/array/npy_header.h"
#include "data/content_reader.h"
#include "data/host_memory.h"
#include "io/elements.h"
#include "io/file.h"

namespace singa {
namespace {

constexpr size_t kMagicBytes = 4;

/// IDX: two zeros, the type and the number of axes; then each size in 4 bytes. All is big-endian.
ArrayHeader ReadIdxHeader(std::string_view magic, ContentReader* reader) {
  using enum ElementFormat::Kind;
  static const std::map<uint8_t, ElementFormat> kTypes = {
      {0x08, {kUnsigned, 1, true}}, {0x09, {kSigned, 1, true}}, {0x0B, {kSigned, 2, true}},
      {0x0C, {kSigned, 4, true}},   {0x0D, {kFloat, 4, true}},  {0x0E, {kFloat, 8, true}}};
  const auto type = kTypes.find(static_cast<uint8_t>(magic[2]));
  Require(magic[0] == 0 && magic[1] == 0 && type != kTypes.end(),
          "is neither an IDX nor a .npy file; save the array with numpy.save");
  Shape shape(static_cast<uint8_t>(magic[3]));
  for (size_t& size : shape) size = DecodeUnsigned(reader->Take(4), /*big_endian=*/true);
  return {type->second, shape};
}

ArrayHeader ReadArrayHeader(ContentReader* reader) {
  const std::string magic = reader->Take(kMagicBytes);
  Require(magic != "PK\3\4",
          "is a zip archive, such as an .npz file; save each array on its own with numpy.save");
  if (kNpyMagic.starts_with(magic) &&
      kNpyMagic == magic + reader->Take(kNpyMagic.size() - kMagicBytes)) {
    return ReadNpyHeader(reader);
  }
  return ReadIdxHeader(magic, reader);
}

/// All but unsigned bytes become 32 bits or more, and transposing takes a copy.
double BytesToLoad(const ArrayHeader& header) {
  const auto& [kind, size, big_endian] = header.format;
  const size_t width = size == 1 && kind != ElementFormat::kSigned ? 1 : std::max<size_t>(size, 4);
  return static_cast<double>(Product(header.shape) * width * (header.column_major ? 2 : 1));
}

Tensor ReadArrayFrom(const ByteSource& source) {
  Require(source.size() > 0, "is empty");
  ContentReader reader(source);
  const ArrayHeader header = ReadArrayHeader(&reader);
  const uint64_t size = reader.position() + ByteCount(header.shape, header.format);
  const std::string claimant =
      fmt::format("a file of {} {}", ToString(header.shape), Name(header.format));
  reader.RequirePossibleSize(size, claimant);
  RequireHostMemory(BytesToLoad(header), "the array",
                    "save a part of its rows or a narrower type, or allow more memory");
  reader.RequireSize(size, claimant);

  const Shape in_file =
      header.column_major ? Shape(header.shape.rbegin(), header.shape.rend()) : header.shape;
  const Tensor array = ReadElements(in_file, header.format, [&](char* out, size_t count) {
    if (reader.Read(out, count) < count) reader.RequireEnd(size, claimant);  // Which throws.
  });
  reader.RequireEnd(size, claimant);
  return header.column_major ? Contiguous(Transpose(array)) : array;
}

}  // namespace

Tensor ReadArray(const std::string& path) {
  return At(path, [&] { return ReadArrayFrom(ByteSource::Open(path)); });
}

void NpyWriter::Append(const Tensor& part) {
  if (!std::exchange(begun_, true))
    file_.Write(MakeNpyHeader(WithBatch(rows_, SampleShape(part.shape())), part.data_type()));
  WriteElements(part, [&](std::string_view bytes) { file_.Write(bytes); });
}

void WriteNpy(const std::string& path, const Tensor& tensor) {
  Require(!tensor.empty(), "{}: there is no tensor to write", path);
  AtomicWriter writer(path);
  writer.Write(MakeNpyHeader(tensor.shape(), tensor.data_type()));
  WriteElements(tensor, [&](std::string_view bytes) { writer.Write(bytes); });
  writer.Commit();
}

}  // namespace singa
