// Tensors are pieces of the allocator's segments, whose bounds AddressSanitizer must be told.
#include "support/testing.h"

#ifdef __has_feature
#if __has_feature(address_sanitizer)

namespace singa::test {
namespace {

class SanitizerDeathTest : public testing::Test {
 protected:
  // A fork would lose OpenMP's threads.
  void SetUp() override { GTEST_FLAG_SET(death_test_style, "threadsafe"); }

  static void ExpectReport(const volatile float* value) {
    EXPECT_DEATH((void)(*value + 1), "AddressSanitizer: use-after-poison");
  }

  std::shared_ptr<Device> device_ = std::make_shared<CppCPU>();
};

TEST_F(SanitizerDeathTest, SeesAReadPastATensor) {
  for (const size_t size : {5, 64, 1 << 18}) {  // Within a piece, a whole piece, a whole segment.
    const Tensor x({size}, device_);
    const Tensor neighbour({size}, device_);
    ExpectReport(x.data<float>() + size);
  }
}

TEST_F(SanitizerDeathTest, SeesAReadOfATensorThatHasGone) {
  const float* values = Tensor({64}, device_).data<float>();
  ExpectReport(values);
}

}  // namespace
}  // namespace singa::test

#endif
#endif
