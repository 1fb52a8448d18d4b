// Each limit on data, and data that does not fit in the memory allowed.
#include <filesystem>
#include <fstream>

#include "data/array/file.h"
#include "data/array/npy_header.h"
#include "data/content_reader.h"
#include "data/formats.h"
#include "data/image/listing.h"
#include "data/image/sample.h"
#include "data/image/source.h"
#include "data/libsvm/source.h"
#include "data/table/records.h"
#include "data/table/table.h"
#include "io/fixtures.h"
#include "io/table_layout.h"
#include "support/gzip.h"
#include "support/images.h"
#include "support/scoped_variable.h"

namespace singa::test {
namespace {

constexpr size_t kMib = size_t{1} << 20U;

std::string Repeated(const std::string& piece, size_t count) {
  std::string all = piece;
  while (all.size() < piece.size() * count) all += all;
  all.resize(piece.size() * count);
  return all;
}

class DataLimits : public testing::Test {
 protected:
  void SetUp() override { Platform::GetDefaultDevice()->ReleaseMemory(); }

  /// `start` and then zeros, which take no room on the disk.
  std::string Hollow(const std::string& start, uint64_t zeros) const {
    std::string path = dir_.Write("hollow", start);
    std::filesystem::resize_file(path, start.size() + zeros);
    return path;
  }
  static std::string FitRefusal(const std::string& path, DataFormat format) {
    DataConf conf;
    conf.mutable_train()->set_path(path);
    conf.set_target("y");
    return Rejection([&] { FitData({conf, {}, true, 0}, format); });
  }
  static std::string ArrayRefusal(const std::string& path) {
    return Rejection([&] { ReadArray(path); });
  }

  TempDir dir_;
  Warnings warnings_;
};

TEST_F(DataLimits, GzipBombs) {
  const std::string bomb = Repeated(Gzip(std::string(kMib, '#')), 1000);
  const auto refused = HasSubstr("unpacks to over 500 times its size, the limit");
  EXPECT_THAT(FitRefusal(dir_.Write("rows", bomb), DataFormat::kTable), refused);
  // After an array, the rest is not even counted.
  const std::string array = Gzip(MakeNpyHeader({1}, kUChar) + "a");
  EXPECT_THAT(ArrayRefusal(dir_.Write("array", array + bomb)),
              HasSubstr("needs 129 bytes, but there are at least 65536"));
}

TEST_F(DataLimits, AnArrayThatStatesItsSizeMayPackByAnyRatio) {
  constexpr size_t kPieces = (kUnwatchedGzipBytes / kMib) + 1;
  const std::string file = Gzip(MakeNpyHeader({kPieces, kMib}, kUChar)) +
                           Repeated(Gzip(std::string(kMib, '\7')), kPieces);
  const Tensor array = ReadArray(dir_.Write("array", file));
  EXPECT_EQ(array.data<uint8_t>()[(kPieces * kMib) - 1], 7);
}

TEST_F(DataLimits, ArrayHeaders) {
  EXPECT_THAT(ArrayRefusal(dir_.Write("a", std::string(kNpyMagic) + BytesOf<uint16_t>({2}) +
                                               BytesOf<uint32_t>({kMaxNpyHeaderBytes + 1}))),
              HasSubstr("the limit is 1048576"));
  EXPECT_THAT(ArrayRefusal(dir_.Write("a", MakeNpyHeader(Shape(kMaxRank + 1, 1), kUChar) + "a")),
              HasSubstr(fmt::format("axes, but the limit is {}", kMaxRank)));
}

TEST_F(DataLimits, FilesBeyondTheMemory) {
  const ScopedVariable memory("SINGA_FREE_MIB", "8");
  EXPECT_THAT(ArrayRefusal(Hollow(MakeNpyHeader({kMib, 1024}, kFloat32), 4096 * kMib)),
              HasSubstr("hollow: out of memory: the array needs 4.0 GiB"));
  EXPECT_THAT(FitRefusal(Hollow("x,y\n", 4096 * kMib), DataFormat::kTable),
              HasSubstr("its text needs 4.0 GiB"));
  EXPECT_THAT(Rejection([&] { DecodeImageFile(Hollow("BM", 1024 * kMib)); }),
              HasSubstr("the image's file needs 1.0 GiB"));
  EXPECT_THAT(FitRefusal(dir_.Write("rows", Repeated(Gzip(std::string(kMib, '#')), 60)),
                         DataFormat::kTable),
              HasSubstr("out of memory: reading on"));
}

TEST_F(DataLimits, ContentBeyondTheMemory) {
  const ScopedVariable memory("SINGA_FREE_MIB", "8");
  const std::string table = "x,y\n" + Repeated("1,2\n", kMib);
  // A row has 4 bytes of text, 4 for each cell's end, 4 for its number and 8 for its line.
  EXPECT_THAT(Rejection([&] { ParseTable(table, {}); }), HasSubstr("the table needs 24.0 MiB"));
  EXPECT_EQ(ParseTable(table, {.limit = 3}).rows(), 3);
  EXPECT_THAT(FitRefusal(dir_.Write("rows", Repeated("1\n", kMib)), DataFormat::kLibsvm),
              HasSubstr("set a limit on the rows"));
  const std::string png = EncodePng(Tensor({2048, 4096, 1}, kUChar));
  Platform::GetDefaultDevice()->ReleaseMemory();
  EXPECT_THAT(Rejection([&] { DecodeImage(png); }),
              HasSubstr("an image of 4096x2048 pixels needs 16.0 MiB"));
  const ImageOptions skipping = {1, {2, 2}, {}, false, true, "", 0, Group::Alone().get()};
  EXPECT_THAT(Rejection([&] { ImageSource({dir_.Write("a.png", png)}, skipping); }),
              HasSubstr("a.png: out of memory"));
}

TEST_F(DataLimits, Samples) {
  struct TooMany : SampleSource {
    size_t size() const override { return size_t{1} << 31U; }
    Shape sample_shape() const override { return {1}; }
    std::vector<Tensor> Read(Rows /*rows*/) const override { return {}; }
    uint32_t Checksum() const override { return 0; }
  };
  EXPECT_THAT(Rejection([] { Dataset(std::make_shared<TooMany>(), {}, "rows"); }),
              HasSubstr("rows: there are more than 2147483647 samples, the limit"));
}

TEST_F(DataLimits, TableColumns) {
  const std::string widest = Repeated("a,", kMaxTableColumns - 1) + "a";
  Record record;
  RecordReader(widest, ',').Next(record);
  EXPECT_EQ(record.fields.size(), kMaxTableColumns);
  EXPECT_EQ(record.fault, "");
  EXPECT_THAT(Rejection([&] { ParseTable(widest + ",y\n1,2\n", {}); }),
              HasSubstr("line 1 has more than 100000 columns, the limit"));
  EXPECT_THAT(Rejection([&] { ParseTable("x,y\n1,2\n3,4\n" + widest + ",y\n", {}); }),
              HasSubstr("line 4 has more than 100000 columns, the limit"));
}

TEST_F(DataLimits, TableCells) {
  const std::string cell(kMaxCellBytes + 1, 'a');
  for (const std::string& text : {cell, '"' + cell + '"'}) {
    Record record;
    RecordReader(text, ',').Next(record);
    EXPECT_THAT(record.fault, HasSubstr("on line 1 has more than 16777216 bytes, the limit"));
  }
}

TEST_F(DataLimits, TableWidth) {
  TableLayout layout;
  layout.add_column()->set_name("age");
  TableLayout::Column& column = *layout.add_column();
  column.set_name("street");
  for (size_t i = 0; i < kMaxTableWidth; ++i) column.add_category();
  EXPECT_THAT(Rejection([&] { SampleWidth(layout); }),
              HasSubstr("column \"street\", a row gives more than 1000000 values, the limit"));
}

TEST_F(DataLimits, LibsvmLinesAndIndices) {
  const auto refusal = [&](const std::string& rows) {
    return FitRefusal(dir_.Write("rows", "0 1:1\n" + rows), DataFormat::kLibsvm);
  };
  EXPECT_THAT(refusal(std::string(kMaxLibsvmLineBytes + 1, '1')),
              HasSubstr("line 2: it has more than 67108864 bytes, the limit"));
  EXPECT_THAT(refusal("1 2147483648:1"), HasSubstr("an index from 0 to 2147483647"));
  EXPECT_THAT(refusal(fmt::format("1 {}:1", kMaxImpliedWidth + 1)),
              HasSubstr("over the limit of 16777216"));
}

TEST_F(DataLimits, ImageFilesAndInputs) {
  EXPECT_THAT(Rejection([&] { DecodeImageFile(Hollow("BM", kMaxImageFileBytes)); }),
              HasSubstr("the limit for an image is 4294967296"));
  for (const Shape& input : {Shape{3, 1, kMaxImageSide + 1}, Shape{1, 20'000, 20'000}}) {
    EXPECT_THAT(Rejection([&] { RequireImageShape(input); }),
                HasSubstr("limits are 65535 pixels a side and 268435456 in all"));
  }
}

TEST_F(DataLimits, FolderDepth) {
  const std::string deepest = Repeated("d/", kMaxFolderDepth);
  std::filesystem::create_directories(dir_ / deepest);
  dir_.Write(deepest + "a.png", PngOf(Speckles(1, {2, 2})));
  EXPECT_EQ(ImageListing::All(dir_.path()).paths.size(), 1);
  std::filesystem::create_directory(dir_ / (deepest + "d"));
  EXPECT_THAT(Rejection([&] { ImageListing::ByClass(dir_.path()); }),
              HasSubstr("more than 100 folders deep, the limit"));
}

// These need about 5 GB of memory.

TEST_F(DataLimits, DISABLED_HugeArraysAreReadAndWritten) {
  const Shape shape = {2049, kMib};
  const std::string path = Hollow(MakeNpyHeader(shape, kUChar), Product(shape) - 1);
  std::ofstream(path, std::ios::app) << '\7';
  WriteNpy(path, ReadArray(path));
  const Dataset set = Dataset::Load(path);
  EXPECT_EQ(set.Read(2048, 2049).at(0).data<uint8_t>()[kMib - 1], 7);
}

TEST_F(DataLimits, DISABLED_HugeGzipArraysAreRead) {
  const std::string file = Gzip(MakeNpyHeader({4097, kMib}, kUChar)) +
                           Repeated(Gzip(std::string(kMib, '\0')), 4096) +
                           Gzip(std::string(kMib, '\7'));
  const Tensor array = ReadArray(dir_.Write("array", file));
  EXPECT_EQ(array.data<uint8_t>()[(4096 * kMib) - 1], 0);
  EXPECT_EQ(array.data<uint8_t>()[4096 * kMib], 7);
}

TEST_F(DataLimits, DISABLED_HugeColumnsOfTextAreRefused) {
  const std::string cell(kMaxColumnBytes / 4 + 1, 'a');
  TextColumn column;
  for (int i = 0; i < 3; ++i) column.Add(cell);
  EXPECT_THAT(Rejection([&] { column.Add(cell); }), HasSubstr("more than 4 GiB of text"));
}

}  // namespace
}  // namespace singa::test
