// Long runs hold no more memory than short ones, in the device's pool and on the heap.
#include <dlfcn.h>
#include <malloc.h>

#include <algorithm>

#include "singa-like/io/model.h"
#include "support/models.h"

namespace singa::test {
namespace {

// AddressSanitizer replaces malloc, and counts for itself. The CUDA stand-ins load it too.
const auto kSanitizerHeap =
    reinterpret_cast<size_t (*)()>(dlsym(RTLD_DEFAULT, "__sanitizer_get_current_allocated_bytes"));

size_t HeapBytes() {
  if (kSanitizerHeap != nullptr) return kSanitizerHeap();
  const struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

constexpr const char* kTinyNet = R"(
    input { shape: 4 }
    layer { type: 'batchnorm' }
    layer { type: 'relu' }
    layer { type: 'dense' dense_conf { num_output: 3 } })";

// One convolution for each way that the CPU has. The grouped one has a plan for each batch size, as
// all have on a GPU.
constexpr const char* kConvolvingNet = R"(
    input { shape: [2, 4, 4] }
    layer { type: 'convolution' convolution_conf { num_output: 8 kernel_size: 3 pad: 1 } }
    layer { type: 'convolution' convolution_conf { num_output: 8 kernel_size: 3 pad: 1 } }
    layer { type: 'batchnorm' }
    layer { type: 'relu' }
    layer { type: 'pooling' pooling_conf { kernel_size: 2 stride: 2 } }
    layer { type: 'convolution' convolution_conf { num_output: 8 kernel_size: 3 pad: 1 group: 8 } }
    layer { type: 'convolution' convolution_conf { num_output: 4 kernel_size: 1 group: 2 } }
    layer { type: 'convolution' convolution_conf { num_output: 4 kernel_size: 1 } }
    layer { type: 'dropout' }
    layer { type: 'dense' dense_conf { num_output: 3 } })";

class FlatMemory : public ModelTest {
 protected:
  /// Everything is many times slower under the sanitizer.
  static size_t Many(size_t count) { return kSanitizerHeap != nullptr ? count / 50 : count; }

  /// Calls work(0), work(1)...: `warm_up` times, and then `count` times, which must add nothing.
  void ExpectFlat(size_t warm_up, size_t count, const std::function<void(size_t)>& work) {
    // malloc counts the blocks in its threads' caches as used.
    const size_t slack = 16 << 10;
    for (size_t i = 0; i < warm_up; ++i) work(i);
    device()->Sync();
    const MemoryUse before = device()->memory_use();
    const size_t heap = HeapBytes();
    for (size_t i = 0; i < count; ++i) work(warm_up + i);
    device()->Sync();
    EXPECT_LE(HeapBytes(), heap + slack);
    EXPECT_EQ(device()->memory_use().in_use, before.in_use);
    EXPECT_LE(device()->memory_use().reserved, before.reserved);
  }
};
INSTANTIATE_TEST_SUITE_P(On, FlatMemory,
                         testing::Values(Target{"native", kFloat32}, Target{"cuda", kFloat32}),
                         TargetName);

TEST_P(FlatMemory, OverAHundredThousandSteps) {
  Net net = MakeNet(kTinyNet);
  CompileWith(net, "type: 'adam'");
  const Tensor x = Random({4, 4});
  const Tensor labels = Labels({0, 1, 2, 1});
  ExpectFlat(100, Many(100'000), [&](size_t step) {
    net.Step(x, labels);
    if (step % 100 == 99) net.TakeMetrics();
  });
  EXPECT_EQ(net.steps(), 100 + Many(100'000));
}

TEST_P(FlatMemory, OverManyPredictions) {
  const Model model = Model::Snapshot(MakeNet(kTinyNet));
  const Tensor x = Random({3, 4});
  ExpectFlat(100, Many(30'000),
             [&](size_t i) { model.Predict(SliceRows(x, i % 3, 3), i % 2 == 0 ? "" : "relu1"); });
}

TEST_P(FlatMemory, OverChangingBatchSizes) {
  constexpr size_t kSizes = 24;
  Net net = MakeNet(kConvolvingNet);
  CompileWith(net, "type: 'sgd' momentum: 0.9");
  const Tensor x = Random({kSizes, 2, 4, 4});
  const Tensor labels = Labels(std::vector(kSizes, 1));
  // Each prediction packs the weights anew, for the step has changed them.
  ExpectFlat(2 * kSizes, kSizes * Many(50), [&](size_t i) {
    const size_t samples = 1 + i * 7 % kSizes;
    net.TrainOnBatch(SliceRows(x, 0, samples), SliceRows(labels, 0, samples));
    net.Predict(SliceRows(x, samples - 1, kSizes));
  });
}

TEST_P(FlatMemory, OnceEverNewBatchSizesHaveFilledTheCacheOfPlans) {
  constexpr size_t kToFill = 1100;
  constexpr size_t kMore = 400;
  const Net net = MakeNet(R"(
      input { shape: [4, 1, 1] }
      layer { type: 'convolution' convolution_conf { num_output: 4 kernel_size: 1 group: 2 } })");
  const Tensor x = Random({kToFill + kMore, 4, 1, 1});
  size_t samples = x.shape(0);
  const auto growth_over = [&](size_t sizes) {
    const auto before = static_cast<double>(HeapBytes());
    for (size_t i = 0; i < sizes; ++i) net.Predict(SliceRows(x, 0, samples--));
    device()->Sync();
    return (static_cast<double>(HeapBytes()) - before) / sizes;
  };
  const double plan_bytes = growth_over(kToFill);
  RecordProperty("plan_bytes", static_cast<int>(plan_bytes));
  EXPECT_LE(growth_over(kMore), std::max(plan_bytes / 20, 40.0));
}

TEST_P(FlatMemory, OverManyNetsAndSnapshots) {
  const Tensor x = Random({2, 2, 4, 4});
  const Tensor labels = Labels({0, 1});
  ExpectFlat(5, Many(500), [&](size_t /*i*/) {
    Net net = MakeNet(kConvolvingNet);
    CompileWith(net, "type: 'adam'");
    net.TrainOnBatch(x, labels);
    Model::Snapshot(net).Predict(x);
  });
}

}  // namespace
}  // namespace singa::test
