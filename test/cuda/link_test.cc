// The link between GPUs, with one process: a sum then leaves its tensor as it was.
#include <mutex>
#include <utility>

#include "core/device/backend.h"
#include "cuda/gpu.h"

namespace singa::test {
namespace {

/// A GPU that is linked to itself, and stays locked.
class CudaLink : public GpuTest {
 protected:
  void SetUp() override {
    GpuTest::SetUp();
    if (IsSkipped() || HasFailure()) return;
    gpu_ = NewGpu();
    lock_ = std::unique_lock(DeviceAccess::BackendOf(*gpu_));
    if (!NcclIsNamed() && DeviceAccess::BackendOf(*gpu_).link_identity().empty()) GTEST_SKIP();
    link_ = NewLink();
    ASSERT_NE(link_, nullptr);
  }
  std::unique_ptr<DeviceLink> NewLink() const {
    return DeviceAccess::BackendOf(*gpu_).Link(DeviceAccess::BackendOf(*gpu_).NewLinkToken(), 0, 1);
  }

  std::shared_ptr<Device> gpu_;
  std::unique_lock<Backend> lock_;
  std::unique_ptr<DeviceLink> link_;
};

TEST_F(CudaLink, SumsAfterEarlierWorkAndBeforeLaterWork) {
  for (const DataType type : {kFloat32, kFloat64}) {
    const Tensor values = Noise({257}, type);
    Tensor first = values.To(gpu_) * 2;
    link_->StartSum(first);
    Tensor second = values.To(gpu_) * 4;
    link_->StartSum(second);
    link_->FinishSums();
    EXPECT_TRUE(Near(second - first, values * 2));
  }
}

TEST_F(CudaLink, IsNeverRecorded) {
  Tensor x({3}, gpu_);
  EXPECT_THAT([&] { DeviceAccess::BackendOf(*gpu_).Record([&] { link_->StartSum(x); }); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("cannot sum over processes")));
}

TEST_F(CudaLink, IsMadeAnewAfterItWasAbandoned) {
  Tensor x({3}, gpu_);
  link_->StartSum(x);
  link_->Abandon();
  x.SetValue(5);
  link_.reset();
  link_ = NewLink();
  link_->StartSum(x);
  link_->FinishSums();
  EXPECT_TRUE(Near(x, {5, 5, 5}));
}

TEST_F(CudaLink, RefusesWrongArguments) {
  Backend& backend = DeviceAccess::BackendOf(*gpu_);
  EXPECT_THAT(Rejection([&] { NewLink(); }), testing::HasSubstr("linked to other GPUs already"));
  link_.reset();
  EXPECT_THAT(Rejection([&] { backend.Link("short", 0, 1); }), testing::HasSubstr("128 bytes"));
  EXPECT_THAT(Rejection([&] { backend.Link(std::string(128, 'a'), 1, 1); }),
              testing::HasSubstr("no process 1"));
}

class CudaLinkOnStandIns : public CudaLink {
 protected:
  void SetUp() override {
    if (StandIns() == nullptr) GTEST_SKIP();
    CudaLink::SetUp();
  }
};

TEST_F(CudaLinkOnStandIns, TellsGpusByTheirUuids) {
  EXPECT_EQ(DeviceAccess::BackendOf(*gpu_).link_identity(), std::string(30, '0') + "a0");
  EXPECT_EQ(DeviceAccess::BackendOf(CudaGPU(1)).link_identity(), std::string(30, '0') + "a1");
}

TEST_F(CudaLinkOnStandIns, NeverHoldsUpTheHost) {
  Tensor x({3}, gpu_);
  const long waits = StandIns()->counts.waits;
  link_->StartSum(x);
  link_->FinishSums();
  x += 1;
  EXPECT_EQ(StandIns()->counts.waits, waits);
}

TEST_F(CudaLinkOnStandIns, WakesAHostThatWaitsForABrokenSum) {
  StandIns()->settings.failing_sum = 1;
  Tensor x({1}, gpu_);
  link_->StartSum(x);
  link_->FinishSums();
  const auto fails = testing::ThrowsMessage<Error>(
      testing::StrEq("NCCL: a sum over the GPUs failed: the network is down"));
  EXPECT_THAT([&] { x.Item(); }, fails);
  EXPECT_THAT([&] { link_->StartSum(x); }, fails);
  link_.reset();
  x.SetValue(2);
  EXPECT_EQ(x.Item(), 2);
}

TEST_F(CudaLinkOnStandIns, ReportsTheFailureOfAnyCallAndLeavesNothingBehind) {
  link_.reset();
  Tensor x({3}, gpu_);
  const long held = StandIns()->counts.resources;
  long& countdown = StandIns()->settings.calls_until_failure;
  long call = 0;
  for (bool failed = true; failed;) {
    SCOPED_TRACE(countdown = ++call);
    try {
      const auto link = NewLink();
      link->StartSum(x);
      link->FinishSums();
      ASSERT_GT(std::exchange(countdown, 0), 0) << "a failure went unnoticed";
      failed = false;
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), testing::ContainsRegex("(CUDA|NCCL): .+ failed: ."));
    }
    ASSERT_EQ(StandIns()->counts.resources, held);
  }
  EXPECT_GT(call, 10);
}

}  // namespace
}  // namespace singa::test
