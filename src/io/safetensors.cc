#include "io/safetensors.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <tuple>
#include <utility>
#include <vector>

namespace singa {
namespace {

using Json = nlohmann::json;

constexpr size_t kLengthBytes = 8;
constexpr const char* kMetadataKey = "__metadata__";

constexpr auto kDtypes = [] {
  using enum ElementFormat::Kind;
  return std::to_array<std::pair<const char*, ElementFormat>>({
      {"F64", {kFloat, 8}},
      {"F32", {kFloat, 4}},
      {"F16", {kFloat, 2}},
      {"BF16", {kBrainFloat, 2}},
      {"I64", {kSigned, 8}},
      {"I32", {kSigned, 4}},
      {"I16", {kSigned, 2}},
      {"I8", {kSigned, 1}},
      {"U64", {kUnsigned, 8}},
      {"U32", {kUnsigned, 4}},
      {"U16", {kUnsigned, 2}},
      {"U8", {kUnsigned, 1}},
      {"BOOL", {kBool, 1}},
  });
}();

const char* DtypeOf(DataType type) {
  const ElementFormat format = FormatOf(type);
  return std::ranges::find_if(kDtypes,
                              [&](const auto& row) {
                                return row.second.kind == format.kind &&
                                       row.second.size == format.size;
                              })
      ->first;
}

void RequireTensorCount(size_t count) {
  Require(count <= kMaxTensorsInFile, "there are more tensors than the limit of {} in a file",
          kMaxTensorsInFile);
}

/// Parses a header once it is known to be within the limits, and refuses a key given twice, of
/// which the parser would drop one.
Json ParseHeader(const std::string& text) {
  size_t keys = 0;
  size_t entries = 0;
  size_t values = 0;
  int depth = 0;
  bool quoted = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    Require(c != '\0', "the header is not JSON: it holds a zero byte");
    if (c == '"') quoted = !quoted;
    if (quoted) {
      if (c == '\\') ++i;
      continue;
    }
    if (c == ':') ++keys;
    if (c == ':' && depth == 1) RequireTensorCount(entries++);  // One may be the metadata.
    if (c == ',') ++values;
    if (c == '{' || c == '[') ++depth;
    if (c == '}' || c == ']') --depth;
    Require(depth <= kMaxHeaderDepth, "the header is nested deeper than the limit of {}",
            kMaxHeaderDepth);
    Require(values <= kMaxHeaderValues, "the header has more values than the limit of {}",
            kMaxHeaderValues);
  }
  Json header = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  Require(header.is_object(), "the header is not valid JSON; the file is damaged");
  for (const Json& value : header) keys -= 1 + (value.is_object() ? value.size() : 0);
  Require(keys == 0, "the header gives a name twice");
  return header;
}

Metadata ParseMetadata(const Json& object) {
  Metadata metadata;
  if (object.is_null()) return metadata;
  Require(object.is_object(), "{} must be a JSON object", kMetadataKey);
  for (const auto& [key, value] : object.items()) {
    Require(value.is_string(), "the metadata \"{}\" must be text", key);
    metadata[key] = value.get<std::string>();
  }
  return metadata;
}

std::vector<size_t> ParseSizes(const Json& entry, const char* key) {
  const auto list = entry.find(key);
  Require(list != entry.end() && list->is_array() &&
              std::all_of(list->begin(), list->end(), std::mem_fn(&Json::is_number_unsigned)),
          "\"{}\" must be a list of whole numbers from 0", key);
  return list->get<std::vector<size_t>>();
}

Safetensors::Entry ParseEntry(const Json& entry, uint64_t data_start, uint64_t file_size) {
  const auto dtype = entry.find("dtype");
  Require(dtype != entry.end() && dtype->is_string(), "\"dtype\" is missing");
  const auto name = dtype->get<std::string>();
  const auto* row = std::ranges::find_if(kDtypes, [&](const auto& it) { return name == it.first; });
  Require(row != kDtypes.end(), "the type \"{}\" is not supported; convert it to F32", name);

  const Shape shape = ParseSizes(entry, "shape");
  const uint64_t bytes = ByteCount(shape, row->second);
  const std::vector<size_t> range = ParseSizes(entry, "data_offsets");
  Require(range.size() == 2 && range[0] <= range[1] && range[1] - range[0] == bytes,
          "{} of {} takes {} bytes, but its data_offsets are {}", shape, name, bytes, range);
  Require(range[1] <= file_size - data_start,
          "the file is cut short: expected at least {} bytes of data, but there are {}", range[1],
          file_size - data_start);
  return {row->second, shape, data_start + range[0], bytes};
}

}  // namespace

std::string TensorName(const std::string& name) {
  const Json text = name;
  const auto dump = [&](Json::error_handler_t on_error) {
    return text.dump(-1, ' ', false, on_error);
  };
  if (dump(Json::error_handler_t::ignore) == dump(Json::error_handler_t::replace)) return name;
  std::string escaped;
  for (const char c : name) {
    const auto byte = static_cast<uint8_t>(c);
    escaped += byte < 128 ? std::string(1, c) : fmt::format("\\x{:02x}", byte);
  }
  return escaped;
}

void WriteSafetensors(const NamedTensors& tensors, const Metadata& metadata, const ByteSink& sink) {
  RequireTensorCount(tensors.size());
  Json header = Json::object();
  if (!metadata.empty()) header[kMetadataKey] = metadata;
  uint64_t end = 0;
  for (const auto& [name, tensor] : tensors) {
    Require(name != kMetadataKey, "a tensor cannot be named {}", name);
    header[name] = {{"dtype", DtypeOf(tensor.data_type())},
                    {"shape", tensor.shape()},
                    {"data_offsets", {end, end + tensor.MemSize()}}};
    end += tensor.MemSize();
  }
  std::string text = header.dump();
  text.resize((text.size() + 7) / 8 * 8, ' ');  // Aligns the data for readers that map the file.
  Require(text.size() <= kMaxHeaderBytes, "the header would take {} bytes, but the limit is {}",
          text.size(), kMaxHeaderBytes);

  sink(EncodeLittleEndian(text.size(), kLengthBytes));
  sink(text);
  for (const auto& [name, tensor] : tensors) WriteElements(tensor, sink);
}

Safetensors::Safetensors(ByteSource source) : source_(std::move(source)) {
  const uint64_t size = source_.size();
  Require(size > kLengthBytes, "is not a safetensors file: it has only {} bytes", size);
  const std::string start = source_.Read(0, kLengthBytes + 1);
  Require(!start.starts_with("PK\3\4") || start.back() == '{',
          "is a zip archive, such as torch.save writes, not a safetensors file; save the weights "
          "with safetensors.torch.save_file");
  Require(start.back() == '{', "is not a safetensors file");
  const uint64_t length = DecodeUnsigned(start.substr(0, kLengthBytes));
  Require(
      length <= kMaxHeaderBytes,
      "is not a safetensors file, or is damaged: its header claims {} bytes, above the limit of {}",
      length, kMaxHeaderBytes);

  const Json header = ParseHeader(source_.Read(kLengthBytes, length));
  const uint64_t data_start = kLengthBytes + length;
  for (const auto& item : header.items()) {
    if (item.key() == kMetadataKey) {
      metadata_ = ParseMetadata(item.value());
    } else {
      entries_[item.key()] = At(fmt::format("tensor \"{}\"", item.key()),
                                [&] { return ParseEntry(item.value(), data_start, size); });
    }
  }
  RequireTensorCount(entries_.size());
  RequireTiling(data_start);
}

// Every byte after the header belongs to exactly one tensor.
void Safetensors::RequireTiling(uint64_t data_start) const {
  std::vector<std::tuple<uint64_t, uint64_t, std::string_view>> spans;
  spans.reserve(entries_.size());
  for (const auto& [name, entry] : entries_) spans.emplace_back(entry.offset, entry.bytes, name);
  std::sort(spans.begin(), spans.end());
  uint64_t end = data_start;
  for (const auto& [offset, bytes, name] : spans) {
    Require(offset == end, "tensor \"{}\" starts at byte {}, but what is before it ends at {}",
            name, offset, end);
    end += bytes;
  }
  Require(end == source_.size(), "is too long: its header describes {} bytes, but there are {}",
          end, source_.size());
}

Tensor Safetensors::Read(const Entry& entry) const {
  uint64_t offset = entry.offset;
  return ReadElements(entry.shape, entry.format, [&](char* out, size_t count) {
    source_.Read(offset, out, count);
    offset += count;
  });
}

Tensor Safetensors::Map(const Entry& entry) const {
  for (const DataType type : {kFloat32, kFloat64, kFloat16, kBfloat16}) {
    if (Name(FormatOf(type)) != Name(entry.format) || entry.offset % SizeOf(type) != 0) continue;
    if (const std::shared_ptr<char> bytes = source_.Map(entry.offset, entry.bytes))
      return Tensor::Wrap(bytes.get(), entry.shape, RowMajorStrides(entry.shape), type, bytes);
  }
  return Read(entry);
}

void Safetensors::ReadInto(const Entry& entry, const Tensor& tensor) const {
  const bool as_it_lies = tensor.data_type() == kInt8 && Name(entry.format) == Name(kInt8) &&
                          tensor.device()->is_host() && tensor.is_contiguous();
  if (as_it_lies)
    return source_.Read(entry.offset, static_cast<char*>(Tensor(tensor).mutable_address()),
                        entry.bytes);
  uint64_t offset = entry.offset;
  ForRowRuns(tensor, [&](Tensor run) {
    run.CopyData(Read({entry.format, run.shape(), offset}));
    offset += run.Size() * entry.format.size;
  });
}

void Safetensors::ReadBytes(const Entry& entry, const ByteSink& sink) const {
  constexpr uint64_t kPieceBytes = 1U << 16U;
  for (uint64_t done = 0; done < entry.bytes; done += kPieceBytes) {
    sink(source_.Read(entry.offset + done, std::min(kPieceBytes, entry.bytes - done)));
  }
}

}  // namespace singa
