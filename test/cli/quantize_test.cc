#include <nlohmann/json.hpp>

#include "cli/program.h"

namespace singa::test {
namespace {

class Quantizing : public Program {};

TEST_F(Quantizing, WritesAModelThatPredictsTheSameAndCanBeTimed) {
  const std::string model = TrainModel();
  const nlohmann::json made =
      JsonOf({"quantize", model, "--calibrate", "test.npy", "--samples", "20", "--out", "q"});
  EXPECT_EQ(made["bytes"], dir_.Read("q").size());
  EXPECT_EQ(made["samples"], 20);
  EXPECT_EQ(made["agreement"], 1);
  EXPECT_GT(made["relative_error"], 0);
  EXPECT_LT(made["relative_error"], 0.05);
  EXPECT_EQ(JsonOf({"eval", "q", "test.npy", "--labels", "test_labels.npy"})["accuracy"],
            JsonOf({"eval", model, "test.npy", "--labels", "test_labels.npy"})["accuracy"]);
  EXPECT_EQ(JsonOf({"bench", "q", "--inference", "--set", "batch_size=3", "--seconds",
                    "0.01"})["batch_size"],
            3);

  ExpectRefusal({"quantize", "q", "--out", "r"}, {"int8 already"});
  ExpectRefusal({"quantize", model, "--out", model}, {"--out"});
  ExpectRefusal({"quantize", model, "--out", "r", "--format", "table"}, {"--calibrate"});
  dir_.Write("config.json", "{}");  // Which makes the folder a checkpoint.
  ExpectRefusal({"quantize", ".", "--out", "q"}, {"--out would replace"});
  ExpectRefusal({"bench", "q"}, {"--inference"});
  ExpectRefusal({"bench", "q", "--inference", "--set", "epochs=2"}, {"for a model"});
  ExpectRefusal({"bench", "q", "--inference", "--set", "input_shape=[1,7,7]"}, {"[1, 6, 6]"});
}

}  // namespace
}  // namespace singa::test
