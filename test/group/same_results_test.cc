// Several processes give what one gives.
#include <filesystem>
#include <nlohmann/json.hpp>

#include "group/mpirun.h"
#include "support/images.h"

namespace singa::test {
namespace {

using testing::HasSubstr;
using testing::Not;

class SameResults : public Mpirun {
 protected:
  void ExpectOn(size_t processes, const std::string& job, const Arguments& settings = {}) {
    SCOPED_TRACE(testing::PrintToString(settings));
    const std::string alone = fmt::format("alone{}", ++runs_);
    const std::string joined = fmt::format("joined{}", runs_);
    EXPECT_EQ(JsonOn(1, Training(alone, settings, job))["processes"], 1);
    EXPECT_EQ(JsonOn(processes, Training(joined, settings, job))["processes"], processes);
    ExpectSameRun(joined, alone);
  }

  void ExpectSameEvaluation(size_t processes, Arguments command) const {
    command.insert(command.begin(), {Beside("singa-like"), "eval", "joined1/model.safetensors"});
    const nlohmann::json alone = JsonOn(1, command);
    const nlohmann::json joined = JsonOn(processes, command);
    EXPECT_EQ(joined.at("samples"), alone.at("samples"));
    EXPECT_EQ(joined.at("accuracy"), alone.at("accuracy"));
    EXPECT_EQ(joined.value("iou", 0.0), alone.value("iou", 0.0));
    EXPECT_NEAR(joined.at("loss").get<double>(), alone.at("loss").get<double>(), 1e-12);
  }

 private:
  int runs_ = 0;
};

TEST_F(SameResults, ForArraysWithAugmentation) {
  // 100 samples end in a batch of one.
  ExpectOn(2, "job.prototxt", {"batch_size=11", "data.augment.pad=1", "data.augment.flip=true"});
  ExpectOn(3, "job.prototxt", {"data.augment.min_area=0.5", "data.validation_fraction=0.2"});
  ExpectSameEvaluation(3, {"test.npy", "--labels", "test_labels.npy"});
}

TEST_F(SameResults, ForImagesWithMasks) {
  WriteSquares(dir_.path(), 11, 1, 2);
  dir_.Write("masks.prototxt", R"(
      data { train { path: "images" labels: "masks" } validation_fraction: 0.2
             augment { pad: 3 min_area: 0.5 } }
      layer { type: "convolution" convolution_conf { num_output: 3 kernel_size: 3 pad: 1 } }
      loss { balanced: true } optimizer { type: "sgd" learning_rate: 0.1 }
      epochs: 2 batch_size: 4 accumulate: 2 device: "cpu")");
  ExpectOn(3, "masks.prototxt");
  ExpectSameEvaluation(2, {"images", "--labels", "masks"});
}

TEST_F(SameResults, ForATableAndForSparseRows) {
  std::string table = "size,colour,price\n";
  std::string rows;
  for (int i = 0; i < 29; ++i) {
    table += fmt::format("{},{},{}\n", i * 7 % 11, i % 3 == 0 ? "red" : "blue", 100.5 + i * i % 13);
    rows += fmt::format("{} {}:1 {}:0.5\n", i % 2, 1 + i % 5, 6 + i % 7);
  }
  dir_.Write("prices.csv", table);
  dir_.Write("rows.svm", rows);
  const std::string rest =
      R"(optimizer { type: "sgd" learning_rate: 0.1 } epochs: 2 batch_size: 7 device: "cpu")";
  dir_.Write("table.prototxt", rest + R"(
      data { train { path: "prices.csv" } target: "price" validation_fraction: 0.2 }
      layer { type: "dense" dense_conf { num_output: 1 } } loss { type: "mse" })");
  dir_.Write("rows.prototxt", rest + R"(
      data { train { path: "rows.svm" } test { path: "rows.svm" } }
      layer { type: "diff_dense" dense_conf { num_output: 2 } } loss { balanced: true })");
  ExpectOn(2, "table.prototxt");
  ExpectOn(3, "rows.prototxt");
}

TEST_F(SameResults, ForImagesThatAreCachedOrNot) {
  WriteImageJob();
  ExpectOn(3, "images.prototxt", {"data.augment.flip=true"});
  ExpectOn(2, "images.prototxt", {"data.cache_mib=0"});
  ExpectOn(2, "images.prototxt", {"data.augment.min_area=0.4", "input_shape=[3,5,5]"});
  ExpectOn(3, "images.prototxt", {"data.augment.min_area=0.4", "data.cache_mib=0", "batch_size=2"});
  ExpectSameEvaluation(2, {"photos"});
}

TEST_F(SameResults, ForDamagedImagesAndOneInColour) {
  WriteImageJob(1);
  dir_.Write("photos/cat/04.png", PngOf(Speckles(1, {8, 8})).substr(0, 60));
  ExpectOn(3, "images.prototxt", {"data.skip_bad_images=true"});
  ExpectOneError(LaunchEach(std::vector(3, Training("run", {}, "images.prototxt"))), 2,
                 "photos/cat/04.png");
}

TEST_F(Mpirun, OnlyTheFirstProcessPrintsAndWrites) {
  const Outcome outcome = LaunchEach({Training("first"), Training("second")});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  for (const char* words : {"2 processes share each batch of 16", "epoch 4/4", "first/model"}) {
    const std::string text = outcome.out + outcome.err;
    EXPECT_THAT(text, HasSubstr(words));
    EXPECT_EQ(text.find(words), text.rfind(words)) << text;
  }
  EXPECT_TRUE(std::filesystem::exists(dir_ / "first/report.html"));
  EXPECT_FALSE(std::filesystem::exists(dir_ / "second"));
}

TEST_F(Mpirun, BenchTimesTheWholeBatch) {
  const nlohmann::json json = JsonOn(3, {Beside("singa-like"), "bench", "job.prototxt", "--seconds",
                                         "0.01", "--profile", "--set", "batch_size=2"});
  EXPECT_EQ(json.at("processes"), 3);
  EXPECT_EQ(json.at("batch_size"), 2);
  EXPECT_THAT(json.at("profile").dump(), HasSubstr("between processes"));
}

TEST_F(Mpirun, MpiIsLoadedOnlyUnderALauncher) {
  Arguments command = Training("run", {"epochs=1"});
  command.insert(command.begin(), {"/usr/bin/env", "LD_DEBUG=files"});
  command.emplace_back("--overwrite");
  EXPECT_THAT(Spawn(command).err,
              testing::AllOf(HasSubstr("libsinga-like"), Not(HasSubstr("libmpi"))));
  EXPECT_THAT(LaunchEach({command, command}).err, HasSubstr("libmpi"));
}

}  // namespace
}  // namespace singa::test
