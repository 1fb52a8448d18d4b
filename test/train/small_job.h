#pragma once

#include <string>

#include "support/testing.h"

namespace singa::test {

/// A folder with job.prototxt and its data: noisy 6×6 images, each with a bright band at the top,
/// middle or bottom. Sample i has class i % 3. There are 100 to train on and 30 to test.
class SmallJobTest : public testing::Test {
 protected:
  SmallJobTest();

  std::string job_path() const { return dir_ / "job.prototxt"; }
  /// Replaces the first `from` in the job file.
  void EditJob(const std::string& from, const std::string& to) const;

  TempDir dir_;
};

}  // namespace singa::test
