#include "data/threads.h"

#include <gtest/gtest.h>
#include <pthread.h>

#include <system_error>
#include <thread>
#include <vector>

#include "data/run_ahead.h"

namespace singa::test {
namespace {

// No thread can start, as at a container's limit: its stack would not fit in the address space.
class WithoutThreads : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_EQ(pthread_getattr_default_np(&attributes_), 0);
    ASSERT_EQ(pthread_attr_getstacksize(&attributes_, &usual_), 0);
    SetStack(size_t{1} << 60);
    ASSERT_THROW(std::jthread([] {}), std::system_error);
  }
  void TearDown() override {
    SetStack(usual_);
    pthread_attr_destroy(&attributes_);
  }

 private:
  void SetStack(size_t bytes) {
    ASSERT_EQ(pthread_attr_setstacksize(&attributes_, bytes), 0);
    ASSERT_EQ(pthread_setattr_default_np(&attributes_), 0);
  }

  pthread_attr_t attributes_ = {};
  size_t usual_ = 0;
};

TEST_F(WithoutThreads, TheCallerDoesEveryItem) {
  std::vector<int> calls(5);
  ForEachOnThreads(calls.size(), 3, [&](size_t i) { ++calls[i]; });
  EXPECT_EQ(calls, std::vector<int>(5, 1));
}

TEST_F(WithoutThreads, ResultsAreMadeWhenTheyAreAskedFor) {
  RunAhead<size_t> squares(5, 3, [](size_t i) { return i * i; });
  for (size_t i = 0; i < 5; ++i) EXPECT_EQ(squares.Get(i), i * i);
}

}  // namespace
}  // namespace singa::test
