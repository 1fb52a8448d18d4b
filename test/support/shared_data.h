#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

#include "support/source.h"

namespace singa::test {

/// Other people's test files are kept outside the repository, in SINGA_TEST_DATA. This gives the
/// path of one, or nothing where it is absent, and the test then skips.
inline std::string SharedData(const std::string& relative) {
  const char* variable = std::getenv("SINGA_TEST_DATA");
  const std::filesystem::path folder =
      variable != nullptr ? variable : SourcePath("../shared/data");
  return exists(folder / relative) ? folder / relative : "";
}

}  // namespace singa::test
