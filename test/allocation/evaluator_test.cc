// A program of its own, because it replaces operator new.
#include <gtest/gtest.h>

#include <cstdlib>
#include <new>

#include "singa-like/model/evaluator.h"
#include "support/confs.h"

namespace {
size_t allocations = 0;

void* Counted(void* memory) {
  if (memory == nullptr) throw std::bad_alloc();
  ++allocations;
  return memory;
}
}  // namespace

// The other forms call these.
void* operator new(size_t bytes) { return Counted(std::malloc(bytes + 1)); }
void* operator new(size_t bytes, std::align_val_t alignment) {
  const auto unit = static_cast<size_t>(alignment);
  return Counted(std::aligned_alloc(unit, (bytes / unit + 1) * unit));
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*bytes*/) noexcept { std::free(memory); }
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*bytes*/, std::align_val_t /*alignment*/) noexcept {
  std::free(memory);
}

namespace singa::test {
namespace {

TEST(Allocations, AnEvaluatorMakesNoneAndCallsNoOperationOfTheDevice) {
  const Net net(Parse<NetConf>(R"(
    input { shape: 100 }
    layer { name: "a name too long for a small string" type: "diff_dense"
            dense_conf { num_output: 40 } }
    layer { type: "batchnorm" }
    layer { type: "relu" }
    layer { type: "dense" dense_conf { num_output: 1 } })"));
  size_t before = allocations;
  Evaluator evaluator(net);
  Evaluator::State parent = evaluator.NewState();
  Evaluator::State child = parent;
  ASSERT_GT(allocations, before) << "the library's allocations are not counted";

  net.device()->StartProfile();
  before = allocations;
  evaluator.Refresh({{3}, {99, 0.5}}, &parent);
  evaluator.Update(parent, {{3, -1}, {4}}, &child);
  parent = child;
  const double score = evaluator.Evaluate(parent);
  EXPECT_EQ(allocations, before);
  EXPECT_TRUE(net.device()->StopProfile().empty());
  EXPECT_NEAR(score, net.Predict(SparseRows{{{4}, {99, 0.5}}}).Item(), 1e-5);
}

}  // namespace
}  // namespace singa::test
