// Losses, several inputs, freezing and constraints, from a job file to a prediction.
#include <nlohmann/json.hpp>

#include "cli/program.h"
#include "data/array/file.h"

namespace singa::test {
namespace {

// Rows [a, b] with the value a − b, and whether that is positive.
class Differences : public Program {
 protected:
  Differences() {
    std::vector<float> rows(128);
    for (int i = 0; i < 128; ++i)
      rows[i] = static_cast<float>(i * i * 7 % 31) + (i % 2 == 0 ? 0.5F : 0);
    const Tensor x = Tensor::From({64, 2}, rows);
    const Tensor values = SliceOn(x, 0, 1, 1) - SliceOn(x, 1, 2, 1);
    WriteNpy(dir_ / "rows.npy", x);
    WriteNpy(dir_ / "values.npy", values / 10);
    WriteNpy(dir_ / "signs.npy", (values > 0).AsType(kInt));
    dir_.Write("job.prototxt", R"(
      data { train { path: "rows.npy" labels: "values.npy" } }
      input { name: "a" shape: 1 } input { name: "b" shape: 1 }
      layer { name: "left" input: "a" type: "dense" dense_conf { num_output: 1 } lipschitz { bound: 50 p: inf } }
      layer { name: "right" input: "b" type: "dense" dense_conf { num_output: 1 } }
      layer { type: "add" input: "left" input: "right" }
      loss { type: "mse" } optimizer { type: "adagrad" learning_rate: 1 } epochs: 30 batch_size: 32)");
  }
};

TEST_F(Differences, ARegressionWithTwoInputsPredictsValuesAndHasABound) {
  const std::string model = TrainModel();
  EXPECT_LT(JsonOf({"eval", model, dir_ / "rows.npy", "--labels", dir_ / "values.npy"})["rmse"],
            1e-3);
  EXPECT_NEAR(JsonOf({"predict", model, dir_ / "rows.npy"})["predictions"][0]["values"][0], -0.65,
              1e-2);
  const nlohmann::json summary = JsonOf({"summary", model});
  EXPECT_EQ(summary["norm"], "inf");
  EXPECT_DOUBLE_EQ(summary["lipschitz_bound"],
                   summary["layers"][0]["operator_norm"].get<double>() +
                       summary["layers"][1]["operator_norm"].get<double>());
  EXPECT_THAT(Output({"summary", model}), testing::HasSubstr("Lipschitz bound (p=inf)"));
  EXPECT_GT(JsonOf({"bench", job_path(), "--seconds", "0.01"})["ms_per_step"], 0);
}

TEST_F(Differences, OneOutputClassifies) {
  EditJob("mse", "sigmoid_cross_entropy");
  ExpectRefusal({"train", job_path(), "--out", dir_ / "run"},
                {"values.npy", "row 1", "from 0 to 1"});
  EditJob("values.npy", "signs.npy");
  const std::string model = TrainModel();
  EXPECT_GT(JsonOf({"eval", model, dir_ / "rows.npy", "--labels", dir_ / "signs.npy"})["accuracy"],
            0.9);
  EXPECT_EQ(JsonOf({"predict", model, dir_ / "rows.npy", "--top",
                    "2"})["predictions"][0]["classes"][1]["label"],
            1);
}

TEST_F(Differences, FreezeAndLimitTakeEffect) {
  const nlohmann::json result = JsonOf({"train", job_path(), "--out", dir_ / "run", "--set",
                                        "freeze=r*", "--set", "data.train.limit=40"});
  EXPECT_EQ(result["train"]["samples"], 40);
  EXPECT_GT(result["train"]["rmse"], 1e-2);
  ExpectRefusal({"summary", job_path(), "--set", "freeze=lift"},
                {"--set freeze=lift", "did you mean \"left\""});
  ExpectRefusal({"summary", job_path(), "--set", "input_shape=2"}, {"keep one"});
}

}  // namespace
}  // namespace singa::test
