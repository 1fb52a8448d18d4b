#include <filesystem>
#include <string>

#include "io/file.h"
#include "singa-like/singa.h"
#include "support/source.h"
#include "support/testing.h"

namespace singa::test {
namespace {

TEST(Headers, SingaIncludesEveryPublicOne) {
  const std::filesystem::path root = SourcePath("include");
  const std::string umbrella = ReadFile(root / "singa-like/singa.h");
  for (const auto& entry : std::filesystem::recursive_directory_iterator(root)) {
    if (entry.path().extension() != ".h" || entry.path().parent_path() == root / "singa-like")
      continue;
    EXPECT_THAT(umbrella, testing::HasSubstr(entry.path().lexically_relative(root).string()));
  }
}

}  // namespace
}  // namespace singa::test
