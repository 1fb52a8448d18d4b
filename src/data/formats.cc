#include "data/formats.h"

#include <array>
#include <filesystem>

#include "data/array/npy_header.h"
#include "data/content_reader.h"
#include "data/image/sample.h"
#include "data/image/type.h"
#include "data/libsvm/rows.h"
#include "data/table/memory.h"
#include "io/text.h"
#include "model/settings.h"

namespace singa {
namespace {

struct FormatRow {
  std::string_view name;
  const char* description;
  FittedData (*fit)(const FitRequest&);
  Dataset (*read)(const ReadRequest&);
};

// In the order of DataFormat.
constexpr std::array<FormatRow, 5> kFormats = {{
    {"array", "an array", FitArrays, ReadArrays},
    {"table", "a table", FitTable, ReadTable},
    {"images", "images", FitImages, ReadImages},
    {"libsvm", "LIBSVM rows", FitLibsvm, ReadLibsvm},
    {"text", "text", FitText, ReadText},
}};

const FormatRow& CheckedFormat(const SourceConf& source, DataFormat format) {
  Require(!source.has_limit() || source.limit() > 0, "limit must be above 0");
  Require(format == DataFormat::kArray || format == DataFormat::kImages || source.labels().empty(),
          "{} holds {}, whose targets come with the samples, so labels has no use; leave it out",
          source.path(), Describe(format));
  return kFormats[static_cast<size_t>(format)];
}

DataFormat FormatOfContent(std::string start) {
  // IDX starts with two zero bytes. So do some images and UTF-32, which are known by what follows.
  if (LooksLikeImage(start)) return DataFormat::kImages;
  if (StartsAsWideText(start)) {
    // This leaves the ASCII, which is all that LIBSVM rows have.
    std::erase_if(start, [](unsigned char byte) { return byte == 0 || byte >= 0xFE; });
  } else if (start.starts_with(kNpyMagic) || start.starts_with(std::string_view("\0\0", 2))) {
    return DataFormat::kArray;
  }
  return LooksLikeLibsvm(start) ? DataFormat::kLibsvm : DataFormat::kTable;
}

// What a file that has no content, or is damaged, was meant to be. Its reader then says what is
// wrong.
std::optional<DataFormat> FormatOfName(const std::filesystem::path& path) {
  const std::string extension = ToLower(path.extension().string());
  if (extension == ".npy" || extension == ".npz" || extension == ".idx") return DataFormat::kArray;
  if (IsSupportedImageType(ImageTypeOf("", extension))) return DataFormat::kImages;
  return std::nullopt;
}

}  // namespace

DataFormat FormatOf(const SourceConf& source) {
  if (NamedTable::Find(source.path()) != nullptr) return DataFormat::kTable;
  if (source.has_format())
    return static_cast<DataFormat>(&FindType(kFormats, source.format(), "format") -
                                   kFormats.data());
  const std::string& path = source.path();
  std::error_code left_to_the_reader;
  const std::filesystem::file_status status = std::filesystem::status(path, left_to_the_reader);
  if (is_directory(status)) return DataFormat::kImages;
  if (!source.labels().empty() && !is_regular_file(status)) return DataFormat::kArray;
  // A look into a pipe would take what the reader needs.
  Require(!is_fifo(status) && !is_character_file(status),
          "{}: the kind of data in a pipe is not known beforehand; name its format", path);
  const DataFormat format = At(path, [&] {
    const std::string start = StartOfContent(ByteSource::Open(path), size_t{1} << 16U);
    Require(!start.empty() || FormatOfName(path).has_value(), "the file is empty");
    return FormatOfContent(start);
  });
  return format == DataFormat::kTable ? FormatOfName(path).value_or(format) : format;
}

DataFormat FormatOf(const SourceConf& source, bool of_text) {
  const DataFormat format = FormatOf(source);
  const bool lines = format == DataFormat::kTable || format == DataFormat::kLibsvm;
  return of_text && lines && !source.has_format() ? DataFormat::kText : format;
}

DataFormat FormatFor(const SourceConf& source, const ModelInfo& info) {
  const DataFormat format = FormatOf(source, info.has_text());
  if (format != DataFormat::kText || source.has_format() || !info.text().whole_texts())
    return format;
  const std::string ending = EndingOfData(source.path());
  const bool table = ending == ".csv" || ending == ".tsv" || (info.has_table() && ending != ".txt");
  return table ? DataFormat::kTable : DataFormat::kText;
}

std::string EndingOfData(const std::string& path) {
  const std::filesystem::path name = ToLower(path);
  return (name.extension() == ".gz" ? name.stem() : name).extension();
}

const char* Describe(DataFormat format) {
  return kFormats[static_cast<size_t>(format)].description;
}

FittedData FitData(const FitRequest& request, DataFormat format) {
  return CheckedFormat(request.conf.train(), format).fit(request);
}

Dataset ReadData(const ReadRequest& request) {
  return CheckedFormat(request.source, FormatFor(request.source, request.info))
      .read(request)
      .For(request.net);
}

}  // namespace singa
