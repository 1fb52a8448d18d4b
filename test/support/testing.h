// What all tests share: devices to run on, tensors to feed, and comparisons.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "singa-like/core/tensor_math.h"

namespace singa::test {

/// A device and a type to run a test on.
struct Target {
  /// "native", "avx2" or "portable" for the CPU's instruction sets, or "cuda".
  std::string device;
  DataType type;
};

/// Each instruction set and back end, in float32 and float64.
std::vector<Target> AllTargets();
void PrintTo(const Target& target, std::ostream* out);
std::string TargetName(const testing::TestParamInfo<Target>& info);

/// The base of tests that run on every target. It skips those that the machine lacks.
class DeviceTest : public testing::TestWithParam<Target> {
 protected:
  void SetUp() override;

  const std::shared_ptr<Device>& device() const { return device_; }
  static DataType type() { return GetParam().type; }
  /// The error that a few roundings in this type may cause.
  static double tolerance() { return type() == kFloat32 ? 1e-5 : 1e-12; }

  /// Tensors of this target.
  Tensor Make(const Shape& shape, const std::vector<double>& values) const;
  /// Values from [low, high) that float32 holds exactly. Each call gives others.
  Tensor Random(const Shape& shape, double low = -1, double high = 1);
  Tensor Labels(const std::vector<int>& labels) const;

 private:
  std::shared_ptr<Device> device_;
  unsigned calls_ = 0;
};

/// Declares a suite of DeviceTests, whose tests are written with TEST_P.
#define SINGA_DEVICE_SUITE(Suite)                                                   \
  INSTANTIATE_TEST_SUITE_P(On, Suite, testing::ValuesIn(singa::test::AllTargets()), \
                           singa::test::TargetName)

/// Whether |actual − expected| ≤ tolerance·max(1, |expected|) for each element, in row-major
/// order. NaN and infinities must match.
testing::AssertionResult Near(const Tensor& actual, const std::vector<double>& expected,
                              double tolerance = 0);
/// The same, and the shapes are equal.
testing::AssertionResult Near(const Tensor& actual, const Tensor& expected, double tolerance = 0);

/// The message of the InputError that `work` throws; a failure of the test if it throws none.
std::string Rejection(const std::function<void()>& work);

/// A new folder that is removed with this object.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  const std::filesystem::path& path() const { return path_; }
  std::string operator/(const std::string& name) const { return path_ / name; }
  /// Writes a file, and returns its path.
  std::string Write(const std::string& name, const std::string& bytes) const;
  std::string Read(const std::string& name) const;

 private:
  std::filesystem::path path_;
};

/// Collects the library's warnings while it lives.
class Warnings {
 public:
  Warnings();
  Warnings(const Warnings&) = delete;
  Warnings& operator=(const Warnings&) = delete;
  ~Warnings();

  const std::vector<std::string>& messages() const { return messages_; }

 private:
  std::vector<std::string> messages_;
  std::function<void(const std::string&)> previous_;
};

}  // namespace singa::test
