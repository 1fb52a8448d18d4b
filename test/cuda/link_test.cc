// The link between GPUs, with one process: a sum then leaves its tensor as it was.
#include <chrono>
#include <mutex>
#include <thread>
#include <utility>

#include "core/device/backend.h"
#include "core/group/transport.h"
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

/// The first of two GPUs, whose partner stops taking part.
class CudaDesertedLink : public StandInTest {
 protected:
  void SetUp() override {
    if (StandIns() == nullptr || !NcclIsNamed()) GTEST_SKIP();
    gpu_ = NewGpu();
    x_ = Tensor({1}, gpu_);
    token_ = DeviceAccess::BackendOf(*gpu_).NewLinkToken();
    link_ = LinkOf(*gpu_, 0);
  }
  std::unique_ptr<DeviceLink> LinkOf(const Device& gpu, size_t rank) const {
    const std::scoped_lock lock(DeviceAccess::BackendOf(gpu));
    return DeviceAccess::BackendOf(gpu).Link(token_, rank, 2);
  }
  void Join(PeerWatch watch) { dynamic_cast<WatchedLink&>(*link_).Join(std::move(watch)); }
  void Sum() {
    const std::scoped_lock lock(DeviceAccess::BackendOf(*gpu_));
    link_->StartSum(x_);
    link_->FinishSums();
  }
  /// The partner takes part in one sum and aborts. The next is then queued, and can never end.
  void QueueAnEndlessSum() {
    std::jthread partner([&] {
      const auto other = std::make_shared<CudaGPU>(1);
      Tensor y({1}, other);
      LinkOf(*other, 1)->StartSum(y);
    });
    Sum();
    partner.join();
    Sum();
  }
  void ExpectToBeStopped(const std::function<void()>& wait) {
    Join({[] { throw PeerStopped("it has stopped"); }});
    EXPECT_THAT(wait, testing::ThrowsMessage<PeerStopped>(testing::StrEq("it has stopped")));
  }
  static auto TimesOut() {
    return testing::ThrowsMessage<Error>(testing::HasSubstr(
        "has not answered for 0.1 s; if it needs longer, raise SINGA_MPI_TIMEOUT"));
  }
  static PeerWatch Impatient() { return {.timeout = std::chrono::milliseconds(100)}; }

  std::shared_ptr<Device> gpu_;
  Tensor x_;
  std::string token_;
  std::unique_ptr<DeviceLink> link_;
};

TEST_F(CudaDesertedLink, TimesOutWhenThePartnerNeverJoins) {
  EXPECT_THAT([&] { Join(Impatient()); }, TimesOut());
}

TEST_F(CudaDesertedLink, StopsConnecting) {
  const auto other = std::make_shared<CudaGPU>(1);
  const auto idle = LinkOf(*other, 1);
  ExpectToBeStopped([&] { Sum(); });
}

TEST_F(CudaDesertedLink, StopsARead) {
  QueueAnEndlessSum();
  ExpectToBeStopped([&] { x_.Item(); });
}

TEST_F(CudaDesertedLink, StopsASync) {
  QueueAnEndlessSum();
  ExpectToBeStopped([&] { gpu_->Sync(); });
}

TEST_F(CudaDesertedLink, StopsUploadsThatFillTheRing) {
  const Tensor values = Noise({2048});
  Tensor copy = values.To(gpu_);
  QueueAnEndlessSum();
  ExpectToBeStopped([&] {
    for (int i = 0; i < 17; ++i) copy.CopyData(values);
  });
}

TEST_F(CudaDesertedLink, LetsMemoryBeFreedAndThrowsInTheNextCall) {
  Tensor::Uninitialized({size_t{8} << 20}, gpu_, kUChar);
  QueueAnEndlessSum();
  ExpectToBeStopped([&] {
    EXPECT_NO_THROW(gpu_->ReleaseMemory());
    Sum();
  });
}

TEST_F(CudaDesertedLink, TimesOutInAWait) {
  QueueAnEndlessSum();
  EXPECT_THAT(
      [&] {
        Join(Impatient());
        x_.Item();
      },
      TimesOut());
}

TEST_F(CudaDesertedLink, TimesOutWhileCudaHoldsTheHost) {
  QueueAnEndlessSum();
  settings().queue_length = 1;
  EXPECT_THAT(
      [&] {
        Join(Impatient());
        x_.SetValue(1);
        x_.Item();
      },
      TimesOut());
}

}  // namespace
}  // namespace singa::test
