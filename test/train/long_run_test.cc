// How often a long run writes its files, and that it loses nothing by writing them seldom.
#include <algorithm>
#include <filesystem>
#include <stdexcept>

#include "singa-like/train/train.h"
#include "support/confs.h"
#include "support/models.h"
#include "train/save_policy.h"
#include "train/small_job.h"

namespace singa::test {
namespace {

TEST(SavePolicy, WritesTheHistoryABoundedNumberOfTimes) {
  for (const size_t epochs : {250, 2'500, 25'000, 250'000}) {
    size_t rows = 0;
    for (size_t epoch = 1, saved = 0; epoch <= epochs; ++epoch) {
      if (IsSaveDue(epoch, 1e-4, saved)) rows += saved = epoch;
      ASSERT_LE(epoch - saved, epoch / 10);
    }
    EXPECT_LE(rows, 5'050 + 12 * epochs);
  }
}

TEST(SavePolicy, SavesEveryEarlyEpochAndEverySlowOne) {
  for (size_t epoch = 1; epoch <= 100; ++epoch) EXPECT_TRUE(IsSaveDue(epoch, 0, epoch - 1));
  EXPECT_TRUE(IsSaveDue(1'000'000, 0.25, 999'999));
}

class LongRun : public SmallJobTest {
 protected:
  // Each epoch has two steps, and is better than the last.
  LongRun() {
    dir_.Write("job.prototxt", R"(
      data { train { path: "test.npy" labels: "test_labels.npy" } }
      layer { type: "dense" dense_conf { num_output: 3 } }
      optimizer { type: "sgd" learning_rate: 0.001 }
      epochs: 130 batch_size: 16 device: "cpu" threads: 1)");
  }
  TrainResult Run(const std::string& out, const std::vector<std::string>& settings,
                  TrainOptions options = {}) const {
    options.out = dir_ / out;
    options.resume = true;
    return Train(Job::Load(job_path(), settings), options);
  }
  size_t SavedEpochs(const std::string& out) const {
    return std::ranges::count(dir_.Read(out + "/metrics.csv"), '\n') - 1;
  }
  void ExpectSameFiles(const std::string& a, const std::string& b) const {
    for (const char* file :
         {"/model.safetensors", "/checkpoint.safetensors", "/metrics.csv", "/report.html"}) {
      EXPECT_TRUE(dir_.Read(a + file) == dir_.Read(b + file)) << file;
    }
    EXPECT_EQ(std::distance(std::filesystem::directory_iterator(dir_ / b), {}), 4);
  }
  // Stops after the first step of epoch 106.
  static TrainOptions StopWithinAnEpoch() {
    return {.should_stop = [steps = 0]() mutable { return ++steps == 2 * 105 + 1; }};
  }

  const std::vector<std::string> validated_ = {"data.validation_fraction=0.2", "monitor=loss"};
};

TEST_F(LongRun, WritesRowsInProportionToItsEpochs) {
  constexpr size_t kEpochs = 1000;
  size_t rows = 0;
  const auto count_rows = [&](const EpochResult& epoch) {
    const bool current = SavedEpochs("run") == epoch.epoch;
    EXPECT_TRUE(current || (epoch.epoch > 100 && epoch.epoch < kEpochs)) << epoch.epoch;
    if (current) rows += epoch.epoch;
  };
  Run("run", {fmt::format("epochs={}", kEpochs)}, {.on_epoch = count_rows});
  EXPECT_LT(rows, 30 * kEpochs);  // Saving each epoch would write 500 times as many as there are.

  rows = 0;
  Net net(
      Parse<NetConf>("input { shape: 1 } layer { type: 'dense' dense_conf { num_output: 2 } }"));
  CompileWith(net, "type: 'sgd'");
  Fit(&net, {Tensor::From<float>({2, 1}, {-1, 1}), Tensor::From<int32_t>({2}, {0, 1})},
      Parse<JobConf>(fmt::format("epochs: {}", kEpochs)),
      {.out = dir_ / "run", .overwrite = true, .on_epoch = count_rows});
  EXPECT_LT(rows, 30 * kEpochs);
}

TEST_F(LongRun, SavesAllItsEpochsWhenItIsStopped) {
  for (const std::vector<std::string>& settings : {validated_, {}}) {
    const auto stop = [](const EpochResult& epoch) {
      if (epoch.epoch == 105) throw std::range_error("enough");
    };
    EXPECT_THROW(Run("thrown", settings, {.on_epoch = stop}), std::range_error);
    EXPECT_THROW(Run("stopped", settings, StopWithinAnEpoch()), Interrupted);
    EXPECT_TRUE(dir_.Read("stopped/model.safetensors") == dir_.Read("thrown/model.safetensors"));
    Run("whole", settings);
    for (const char* out : {"thrown", "stopped"}) {
      EXPECT_EQ(SavedEpochs(out), 105);
      Run(out, settings);
      ExpectSameFiles("whole", out);
      std::filesystem::remove_all(dir_ / out);
    }
    std::filesystem::remove_all(dir_ / "whole");
  }
}

TEST_F(LongRun, ResumesFromASaveThatEndedAtAnyOfItsFiles) {
  Run("whole", validated_);
  for (const std::string file : {"checkpoint.safetensors", "model.safetensors"}) {
    SCOPED_TRACE(file);
    const std::filesystem::path path = dir_ / ("cut/" + file);
    TrainOptions options = StopWithinAnEpoch();
    options.on_epoch = [&](const EpochResult& epoch) {
      if (epoch.epoch != 105) return;
      std::filesystem::rename(path, dir_ / "aside");
      std::filesystem::create_directory(path);  // No file can take its place.
    };
    EXPECT_THROW(Run("cut", validated_, options), InputError);
    std::filesystem::remove(path);
    std::filesystem::rename(dir_ / "aside", path);
    Run("cut", validated_);
    ExpectSameFiles("whole", "cut");
    std::filesystem::remove_all(dir_ / "cut");
  }
}

}  // namespace
}  // namespace singa::test
