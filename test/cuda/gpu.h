// Fixtures for the tests of the CUDA back end. Their suites' names start with "Cuda", by which the
// run on the stand-ins picks them.
#pragma once

#include <memory>

#include "cuda/standins/machine.h"
#include "singa-like/core/device.h"
#include "support/numeric.h"

namespace singa::test {

/// The stand-ins' machine, or null unless SINGA_CUDA_MODULE names them.
standin::Machine* StandIns();
/// Whether SINGA_NCCL_LIBRARY names one, whose tests then must not pass by being skipped.
bool NcclIsNamed();

/// Runs on a GPU or on the stand-ins, and is skipped where there is neither.
class GpuTest : public testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;

  /// A device that no other test has used.
  static std::shared_ptr<Device> NewGpu(Precision precision = Precision::kStrict);
  /// Values from [−1, 1), on the host. Each call gives others.
  Tensor Noise(const Shape& shape, DataType type = kFloat32);

 private:
  uint64_t calls_ = 0;
};

/// Runs only on the stand-ins, whose settings it may change.
class StandInTest : public GpuTest {
 protected:
  void SetUp() override;

  static standin::MachineSettings& settings() { return StandIns()->settings; }
  static const standin::MachineCounts& counts() { return StandIns()->counts; }
};

}  // namespace singa::test
