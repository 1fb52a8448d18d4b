#include "cli/program.h"

#include <nlohmann/json.hpp>

#include "data/array/file.h"
#include "singa-like/core/platform.h"

namespace singa::test {
namespace {

class CudaProgram : public Program {
 protected:
  void SetUp() override {
    if (!Platform::ListDevices().at(1).available) GTEST_SKIP();
  }
  nlohmann::json Train(const std::string& device, const std::string& precision) const {
    return JsonOf({"train", "job.prototxt", "--overwrite", "--out", device, "--set",
                   "device=" + device, "--set", "precision=" + precision, "--set", "epochs=2",
                   "--set", "data.validation_fraction=0.1"});
  }
};

TEST_F(CudaProgram, TrainsAsOnTheCpu) {
  for (const auto& [precision, tolerance] : {std::pair{"float64", 1e-10}, {"float32", 1e-4}}) {
    const nlohmann::json expected = Train("cpu", precision);
    const nlohmann::json actual = Train("cuda", precision);
    for (const char* set : {"train", "validation", "test"}) {
      EXPECT_NEAR(actual[set]["loss"], expected[set]["loss"], tolerance) << precision << ' ' << set;
    }
  }
}

TEST_F(CudaProgram, LearnsInLowerPrecisions) {
  if (Output({"devices"}).find("sm_7") != std::string::npos) GTEST_SKIP();
  for (const char* precision : {"tf32", "bfloat16"}) {
    EXPECT_GT(Train("cuda", precision)["test"]["accuracy"], 0.9) << precision;
  }
}

TEST_F(CudaProgram, EvaluatesAndPredictsAsOnTheCpu) {
  const std::string model = TrainModel();
  std::vector<double> losses;
  for (const std::string device : {"cpu", "cuda"}) {
    losses.push_back(JsonOf(
        {"eval", model, "test.npy", "--labels", "test_labels.npy", "--device", device})["loss"]);
    Output({"predict", model, "test.npy", "--device", device, "--output", device + ".npy"});
  }
  EXPECT_NEAR(losses[1], losses[0], 1e-5);
  EXPECT_TRUE(Near(ReadArray(dir_ / "cuda.npy"), ReadArray(dir_ / "cpu.npy"), 1e-5));
}

TEST_F(CudaProgram, ListsSummarisesAndTimes) {
  EXPECT_THAT(Output({"devices"}), testing::ContainsRegex("cuda:0 .*sm_[0-9]+, [.0-9]+ GiB"));
  EditJob("\"cpu\"", "\"cuda\" input_shape: [1, 6, 6]");
  EXPECT_GT(JsonOf({"summary", "job.prototxt"})["parameters"], 0);
  for (const char* mode : {"--profile", "--inference"}) {
    EXPECT_GT(JsonOf({"bench", "job.prototxt", "--seconds", "0.01", mode})["ms_per_step"], 0);
  }
}

}  // namespace
}  // namespace singa::test
