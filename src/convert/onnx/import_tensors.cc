#include "convert/onnx/import_tensors.h"

#include <algorithm>
#include <charconv>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "convert/onnx/import_limits.h"
#include "io/file.h"

namespace singa::onnx_import {
namespace {

namespace fs = std::filesystem;
using onnx::TensorProto;

std::optional<ElementFormat> FormatOfType(int64_t type) {
  using enum ElementFormat::Kind;
  static const std::map<int64_t, ElementFormat> formats = {
      {TensorProto::FLOAT16, {kFloat, 2}}, {TensorProto::BFLOAT16, {kBrainFloat, 2}},
      {TensorProto::FLOAT, {kFloat, 4}},   {TensorProto::DOUBLE, {kFloat, 8}},
      {TensorProto::BOOL, {kBool, 1}},     {TensorProto::UINT8, {kUnsigned, 1}},
      {TensorProto::INT8, {kSigned, 1}},   {TensorProto::INT16, {kSigned, 2}},
      {TensorProto::INT32, {kSigned, 4}},  {TensorProto::INT64, {kSigned, 8}}};
  const auto found = formats.find(type);
  return found == formats.end() ? std::nullopt : std::optional(found->second);
}

// The values of the typed fields, as raw_data would hold them.
std::string TypedBytes(const TensorProto& proto, size_t element_size) {
  const auto bytes_of = [](const auto& field) {
    if (field.empty()) return std::string();
    return std::string(reinterpret_cast<const char*>(field.data()),
                       field.size() * sizeof(field[0]));
  };
  if (proto.data_type() == TensorProto::FLOAT) return bytes_of(proto.float_data());
  if (proto.data_type() == TensorProto::DOUBLE) return bytes_of(proto.double_data());
  if (proto.data_type() == TensorProto::INT64) return bytes_of(proto.int64_data());
  std::string bytes;
  for (const int32_t value : proto.int32_data()) bytes += EncodeLittleEndian(value, element_size);
  return bytes;
}

fs::path WithinFolder(const fs::path& folder, const std::string& location) {
  const fs::path relative(location);
  constexpr const char* kRule = "it must be a file in the model's own folder";
  Require(!location.empty() && location.find('\0') == std::string::npos && relative.is_relative() &&
              std::count(relative.begin(), relative.end(), "..") == 0,
          "{}, named without \"..\" or a leading /", kRule);
  std::error_code error;
  const fs::path root = fs::canonical(folder, error);
  const fs::path file = error ? root : fs::canonical(root / relative, error);
  Require(!error, "{}; keep it beside the model", error.message());
  Require(std::mismatch(root.begin(), root.end(), file.begin(), file.end()).first == root.end(),
          "{}, but a link leads out of that; copy the file there", kRule);
  Require(fs::is_regular_file(file, error), "{}, but it is not a regular file", kRule);
  return file;
}

uint64_t ByteNumber(const std::map<std::string, std::string>& entries, const std::string& key,
                    uint64_t usual) {
  const auto found = entries.find(key);
  if (found == entries.end()) return usual;
  const std::string& text = found->second;
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  Require(error == std::errc() && end == text.data() + text.size(),
          "its {} must be a number of bytes, got \"{}\"", key, text);
  return number;
}

Constant Decode(const Shape& shape, const ElementFormat& format, const ByteSource& source,
                uint64_t offset, uint64_t length) {
  const uint64_t needed = ByteCount(shape, format);
  Require(length == needed, "{} values of shape {} take {} bytes, but there are {}", Name(format),
          shape, needed, length);
  Require(offset <= source.size() && length <= source.size() - offset,
          "{} bytes from offset {} do not fit the file's {}; it is cut short or not this model's",
          length, offset, source.size());
  const ByteReader read = [&](char* out, size_t count) {
    if (count > 0) source.Read(offset, out, count);
    offset += count;
  };
  if (format.kind == ElementFormat::kFloat || format.kind == ElementFormat::kBrainFloat)
    return {ReadElements(shape, format, read)};
  if (format.size < sizeof(int64_t))
    return {ReadElements(shape, format, read).AsType(kFloat64), true};
  std::vector<int64_t> values(Product(shape));
  read(reinterpret_cast<char*>(values.data()), length);
  const Tensor exact = Tensor::From(shape, values);
  return {exact.AsType(kFloat64), true, exact};
}

}  // namespace

bool IsReadable(int64_t type) { return FormatOfType(type).has_value(); }

bool IsReal(int64_t type) {
  const auto format = FormatOfType(type);
  return format &&
         (format->kind == ElementFormat::kFloat || format->kind == ElementFormat::kBrainFloat);
}

Constant TensorReader::Read(const TensorProto& proto) {
  const auto known = FormatOfType(proto.data_type());
  if (!known) Reject("its element type, number {}, is not supported", proto.data_type());
  const ElementFormat format = *known;
  Require(!proto.has_segment(), "a tensor in segments is not supported");
  for (const int64_t size : proto.dims()) Require(size >= 0, "an axis has the size {}", size);
  const Shape shape(proto.dims().begin(), proto.dims().end());

  const std::string typed = TypedBytes(proto, format.size);
  const std::string& bytes = proto.has_raw_data() ? proto.raw_data() : typed;
  Constant constant = proto.data_location() == TensorProto::EXTERNAL
                          ? ReadExternal(proto, shape, format)
                          : Decode(shape, format, ByteSource::Of(bytes), 0, bytes.size());
  values_read_ += constant.values.Size();
  return constant;
}

Constant TensorReader::ReadExternal(const TensorProto& proto, const Shape& shape,
                                    const ElementFormat& format) {
  std::map<std::string, std::string> entries;
  for (const auto& entry : proto.external_data()) entries[entry.key()] = entry.value();
  const std::string location = entries["location"];
  Require(location.size() <= kMaxNameBytes,
          "the path of its external data has {} bytes, but the limit is {}", location.size(),
          kMaxNameBytes);
  return At(fmt::format("external data \"{}\"", location), [&] {
    const fs::path file = WithinFolder(folder_, location);
    const ByteSource source = ByteSource::Open(file);
    const uint64_t length = ByteNumber(entries, "length", ByteCount(shape, format));
    uint64_t& read = external_bytes_read_[file];
    read += std::min(length, source.size());
    Require(read <= kMaxExternalReads * source.size(),
            "tensors read the same bytes more often than the limit of {} times", kMaxExternalReads);
    return Decode(shape, format, source, ByteNumber(entries, "offset", 0), length);
  });
}

}  // namespace singa::onnx_import
