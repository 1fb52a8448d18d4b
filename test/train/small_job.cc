#include "train/small_job.h"

#include <cstdint>
#include <random>
#include <vector>

#include "data/array/file.h"

namespace singa::test {
namespace {

// Tests count on these line numbers.
constexpr const char* kSmallJob = R"(data {
  train {
    path: "train.npy"
    labels: "train_labels.npy"
  }
  test { path: "test.npy" labels: "test_labels.npy" }
  class_name: ["top", "middle", "bottom"]
}
layer { name: "conv" type: "convolution" convolution_conf { num_output: 4 kernel_size: 3 } }
layer { name: "bn" type: "batchnorm" }
layer { type: "relu" }
layer { type: "dropout" dropout_conf { dropout_ratio: 0.1 } }
layer { name: "fc" type: "dense" dense_conf { num_output: 3 } }
optimizer { type: "sgd" learning_rate: 0.02 momentum: 0.5 }
epochs: 4
batch_size: 16
device: "cpu"
)";

void WriteBands(const std::string& stem, size_t count) {
  std::mt19937 generator(count);
  std::vector<uint8_t> pixels(count * 36);
  std::vector<int32_t> labels(count);
  for (size_t i = 0; i < count; ++i) {
    labels[i] = static_cast<int32_t>(i % 3);
    for (size_t p = 0; p < 36; ++p)
      pixels[i * 36 + p] = generator() % 80 + (p / 12 == i % 3 ? 150 : 0);
  }
  WriteNpy(stem + ".npy", Tensor::From({count, 6, 6}, pixels));
  WriteNpy(stem + "_labels.npy", Tensor::From({count}, labels));
}

}  // namespace

SmallJobTest::SmallJobTest() {
  WriteBands(dir_ / "train", 100);
  WriteBands(dir_ / "test", 30);
  dir_.Write("job.prototxt", kSmallJob);
}

void SmallJobTest::EditJob(const std::string& from, const std::string& to) const {
  std::string text = dir_.Read("job.prototxt");
  dir_.Write("job.prototxt", text.replace(text.find(from), from.size(), to));
}

}  // namespace singa::test
