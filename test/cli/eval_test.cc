#include <nlohmann/json.hpp>

#include "cli/program.h"
#include "data/array/file.h"
#include "singa-like/io/model_file.h"
#include "support/confs.h"

namespace singa::test {
namespace {

using Evaluating = Program;

TEST_F(Evaluating, ListsNamedTargets) {
  const Net net(Parse<NetConf>(R"(input { name: "data" shape: 2 } layer { type: "identity" })"));
  SaveNet(net, dir_ / "m", {.info = Parse<ModelInfo>("target_name: ['price', 'age']")});
  WriteNpy(dir_ / "x.npy", Tensor::From<float>({2, 2}, {11, 3, 29, 7}));
  WriteNpy(dir_ / "y.npy", Tensor::From<float>({2, 2}, {10, 5, 30, 5}));
  const Arguments call = {"eval", "m", "x.npy", "--labels", "y.npy"};
  EXPECT_EQ(JsonOf(call)["targets"], nlohmann::json::parse(R"({
      "price": {"rmse": 1, "mae": 1, "r2": 0.99}, "age": {"rmse": 2, "mae": 2}})"));
  EXPECT_EQ(Output(call),
            "2 samples  loss 2.500  rmse 1.581  mae 1.500  r2 0.9900\n"
            "target   rmse    mae      r2\n"
            "price   1.000  1.000  0.9900\n"
            "age     2.000  2.000       -\n");
}

TEST_F(Evaluating, TrainingShowsTheMonitoredMetricAndRefusesOneThatItLacks) {
  Arguments call = {"train", "job.prototxt", "--set", "data.validation_fraction=0.2",
                    "--set", "monitor=F1"};
  const Outcome outcome = Run(call);
  EXPECT_THAT(outcome.err, testing::ContainsRegex("epoch 4/4 .* val [0-9.]+ f1 [0-9.]+  "));
  EXPECT_THAT(outcome.out, testing::ContainsRegex("\ntest .*%  auc [0-9.]+  f1 [0-9.]+\n"));
  call.back() = "monitor=r2";
  call.emplace_back("--overwrite");
  ExpectRefusal(call, {"--set monitor=r2: there is no r2 to monitor, because it needs a regr"});
}

}  // namespace
}  // namespace singa::test
