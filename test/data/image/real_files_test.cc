// Files from other programs, against Pillow's decoding of them.
#include <zlib.h>

#include <filesystem>
#include <map>
#include <string>

#include "data/image/codecs.h"
#include "data/image/sample.h"
#include "io/file.h"
#include "support/shared_data.h"
#include "support/testing.h"

namespace singa::test {
namespace {

/// The deflated members of a zip file, by the headers that precede them.
std::map<std::string, std::string> Unzip(std::string zip) {
  std::map<std::string, std::string> members;
  for (size_t at = 0; zip.compare(at, 4, "PK\3\4") == 0;) {
    const size_t name_length = NumberAt(zip, at + 26, 2);
    std::string& content = members[zip.substr(at + 30, name_length)];
    at += 30 + name_length + NumberAt(zip, at + 28, 2);
    content.resize(1 << 16);
    z_stream stream{};
    stream.next_in = reinterpret_cast<Bytef*>(&zip[at]);
    stream.avail_in = zip.size() - at;
    stream.next_out = reinterpret_cast<Bytef*>(content.data());
    stream.avail_out = content.size();
    EXPECT_EQ(inflateInit2(&stream, -MAX_WBITS), Z_OK);
    EXPECT_EQ(inflate(&stream, Z_FINISH), Z_STREAM_END);
    content.resize(stream.total_out);
    at += stream.total_in;
    inflateEnd(&stream);
  }
  return members;
}

TEST(RealImages, GiveTheirPixelsOrAreRefused) {
  const std::string folder = SharedData("images");
  if (folder.empty()) GTEST_SKIP() << "the sample images are not here";
  const auto expected = Unzip(ReadFile(folder + "/expected.npz"));
  std::map<std::string, std::string> refusals;
  size_t compared = 0;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (name == "expected.npz" || name.starts_with("LICENSE")) continue;
    SCOPED_TRACE(name);
    const std::string bytes = ReadFile(entry.path());
    if (!expected.contains(name + ".npy")) {
      refusals[name] = Rejection([&] { DecodeImage(bytes); });
      continue;
    }
    const auto [height, width] = DecodeImage(bytes).full_size;
    const std::string& npy = expected.at(name + ".npy");
    ASSERT_THAT(npy, testing::HasSubstr(fmt::format("'shape': ({}, {}, 3)", height, width)));
    const auto pixels =
        Transpose(ImageSample(bytes, {3, height, width}, "crop"), {0, 2, 3, 1}).ToVector<int>();
    const int tolerance = bytes.starts_with("\xFF\xD8") ? 3 : 0;
    for (size_t i = 0; i < pixels.size(); ++i) {
      ASSERT_NEAR(pixels[i], NumberAt(npy, npy.size() - pixels.size() + i, 1), tolerance) << i;
    }
    ++compared;
  }
  EXPECT_EQ(compared, expected.size());
  EXPECT_THAT(refusals, testing::ElementsAre(
                            testing::Pair("empty.png", testing::HasSubstr("empty")),
                            testing::Pair("truncated.jpg", testing::HasSubstr("cut short"))));
}

}  // namespace
}  // namespace singa::test
