#include "singa-like/core/device.h"

#include <cstdint>
#include <thread>

#include "singa-like/core/platform.h"
#include "support/numeric.h"

namespace singa::test {
namespace {

class Devices : public DeviceTest {};
SINGA_DEVICE_SUITE(Devices);

TEST_P(Devices, DescribeThemselves) {
  EXPECT_EQ(device()->name() == "cpu", device()->is_host());
  EXPECT_FALSE(device()->description().empty());
  EXPECT_GT(device()->available_bytes(), 0);
}

TEST_P(Devices, CountTheBytesThatTensorsHold) {
  const size_t before = device()->memory_use().in_use;
  Tensor x({1000}, device(), type());
  const MemoryUse held = device()->memory_use();
  EXPECT_GE(held.in_use, before + x.MemSize());
  EXPECT_LE(held.in_use, before + 2 * x.MemSize());
  EXPECT_GE(held.reserved, held.in_use);

  Tensor view = SliceRows(x, 1, 2);
  x = {};
  EXPECT_EQ(device()->memory_use().in_use, held.in_use);
  view = {};
  EXPECT_EQ(device()->memory_use().in_use, before);
  EXPECT_GE(device()->memory_use().peak, held.in_use);
}

TEST_P(Devices, ReuseFreedMemoryUntilTheyReleaseIt) {
  const auto work = [&] {
    const Tensor x({3000}, device(), type());
    const Tensor large = Tensor::Uninitialized({1000000}, device(), type());
    return Sum(x + Tensor({2, 1}, device(), type()) + 1);
  };
  EXPECT_EQ(work(), 6000);
  const MemoryUse warm = device()->memory_use();
  for (int i = 0; i < 3; ++i) work();
  EXPECT_EQ(device()->memory_use().system_allocations, warm.system_allocations);
  EXPECT_EQ(device()->memory_use().reserved, warm.reserved);

  const Tensor kept = Make({2}, {1, 2});
  device()->ReleaseMemory();
  EXPECT_LT(device()->memory_use().reserved, warm.reserved);
  EXPECT_TRUE(Near(kept, {1, 2}));
}

TEST_P(Devices, NeverGiveTwoTensorsTheSameMemory) {
  std::vector<Tensor> held(16);
  Values marks(held.size());
  for (size_t turn = 0; turn < 100; ++turn) {
    const size_t slot = turn * turn % 31 % held.size();
    held[slot] = Tensor::Uninitialized({1 + turn * 7919 % 600}, device(), type());
    held[slot].SetValue(marks[slot] = static_cast<double>(turn));
    EXPECT_EQ(reinterpret_cast<uintptr_t>(held[slot].address()) % 64, 0);
  }
  for (size_t slot = 0; slot < held.size(); ++slot) {
    if (held[slot].empty()) continue;
    EXPECT_TRUE(Near(held[slot], Values(held[slot].Size(), marks[slot])));
  }
}

TEST_P(Devices, WorkOnAfterARefusedAllocation) {
  const size_t before = device()->memory_use().in_use;
  EXPECT_THROW(Tensor({1UL << 50U}, device(), type()), Error);
  EXPECT_EQ(device()->memory_use().in_use, before);
  EXPECT_TRUE(Near(Make({1}, {2}) + 1, Values{3}));
}

TEST_P(Devices, ServeSeveralThreads) {
  const Tensor x = Random({9, 17});
  const auto work = [&] { return Sum(Mult(Exp(x), Transpose(x)), 0); };
  const Tensor expected = work();
  const size_t before = device()->memory_use().in_use;
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int i = 0; i < 10; ++i) EXPECT_TRUE(SameBits(work(), expected));
    });
  }
  threads.clear();
  EXPECT_EQ(device()->memory_use().in_use, before);
}

TEST_P(Devices, ProfileOnlyWhenAsked) {
  const Tensor x = Random({8, 8});
  device()->StartProfile();
  for (int i = 0; i < 3; ++i) Mult(x, x);
  Exp(x);
  const std::vector<OpTime> times = device()->StopProfile();
  ASSERT_EQ(times.size(), 2);
  EXPECT_EQ(times[0].calls * times[1].calls, 3);
  EXPECT_GE(times[0].seconds, times[1].seconds);
  Exp(x);
  device()->StartProfile();
  EXPECT_TRUE(device()->StopProfile().empty());
}

TEST(HostDevices, LiveAsLongAsTheirTensors) {
  const Tensor x = Tensor::From({2}, Values{1, 2}, std::make_shared<CppCPU>());
  EXPECT_TRUE(Near(x + Tensor::From({2}, Values{10, 20}), {11, 22}));
}

TEST(Platforms, CreateDevicesByName) {
  EXPECT_EQ(Platform::GetDefaultDevice()->name(), "cpu");
  EXPECT_THAT(Platform::CreateDevice("cpu", {.threads = 5})->description(),
              testing::HasSubstr("5 threads"));
  EXPECT_NE(Platform::CreateDevice("auto"), nullptr);
  EXPECT_GE(Platform::AllowedCores(), 1);
}

TEST(Platforms, RefuseWhatIsMissingOrMistyped) {
  for (const char* name : {"tpu", "cuda:999", "cuda:x", "cuda:-1", "cudax"}) {
    EXPECT_THAT(Rejection([&] { Platform::CreateDevice(name); }), testing::HasSubstr(name));
  }
  EXPECT_THROW(Platform::CreateDevice("cpu", {.threads = -1}), InputError);
}

TEST(Platforms, ListDevicesThatTheyCanCreate) {
  const std::vector<DeviceInfo> devices = Platform::ListDevices();
  ASSERT_FALSE(devices.empty());
  EXPECT_EQ(devices[0].name, "cpu");
  for (const DeviceInfo& info : devices) {
    EXPECT_FALSE(info.description.empty());
    if (info.available) {
      EXPECT_EQ(Platform::CreateDevice(info.name)->name(), info.name);
    } else {
      EXPECT_THROW(Platform::CreateDevice(info.name), InputError);
    }
  }
}

}  // namespace
}  // namespace singa::test
