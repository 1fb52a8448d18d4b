// The fuzzers' samples and past findings. One whose name starts with "bad" is refused, and any
// other is read.
#include <filesystem>

#include "core/muted_warnings.h"
#include "fuzz/target.h"
#include "io/file.h"
#include "support/testing.h"

namespace singa::test {
namespace {

TEST(FuzzSamples, AreReadOrRefusedAsTheirNamesSay) {
  const MutedWarnings muted;
  for (const auto& [name, target] : fuzz::Targets()) {
    const auto folder = std::filesystem::path(SINGA_SOURCE_DIR) / "test/fuzz/samples" / name;
    if (!std::filesystem::exists(folder.parent_path())) GTEST_SKIP() << "the source is not here";
    size_t count = 0;
    for (const auto& sample : std::filesystem::directory_iterator(folder)) {
      const std::string bytes = ReadFile(sample.path());
      if (sample.path().filename().string().starts_with("bad")) {
        EXPECT_THROW(target(bytes), InputError) << sample.path();
      } else {
        EXPECT_NO_THROW(target(bytes)) << sample.path();
      }
      ++count;
    }
    EXPECT_GT(count, 0) << name;
  }
}

}  // namespace
}  // namespace singa::test
