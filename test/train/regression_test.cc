// Jobs that predict values: their targets' scaling, and the units of their losses.
#include "data/array/file.h"
#include "singa-like/core/tensor_index.h"
#include "singa-like/train/train.h"
#include "support/testing.h"

namespace singa::test {
namespace {

using testing::HasSubstr;

/// x counts from 0 to 7, and has the deviation √5.25. The two targets are 500 + 100·x and −x/100.
class RegressionJobs : public testing::Test {
 protected:
  RegressionJobs() {
    WriteNpy(dir_ / "x.npy", x_);
    WriteNpy(dir_ / "first.npy", SliceOn(y_, 0, 1, 1));
    WriteNpy(dir_ / "both.npy", y_);
    std::string table = "x,y\n";
    for (int i = 0; i < 8; ++i) table += fmt::format("{}.0,{}\n", i, 500 + 100 * i);
    dir_.Write("table.csv", table);
  }

  TrainResult Run(const std::string& data, size_t outputs, const std::string& more,
                  const TrainOptions& options = {}) const {
    return Train(dir_.Write("job.prototxt", fmt::format(R"(
        data {{ {} }}
        layer {{ type: "dense" dense_conf {{ num_output: {} }} }}
        optimizer {{ type: "sgd" learning_rate: 0.3 }}
        precision: "float64" device: "cpu" {})",
                                                        data, outputs, more)),
                 options);
  }

  static constexpr const char* kBoth = "train { path: 'x.npy' labels: 'both.npy' }";
  static constexpr const char* kTable = "train { path: 'table.csv' } target: 'y'";
  TempDir dir_;
  Tensor x_ = Reshape(Arange(8, nullptr, kFloat64), {8, 1});
  Tensor y_ = Concatenate({500 + 100 * x_, -0.01 * x_}, 1);
};

TEST_F(RegressionJobs, ScaleEachTargetOfAnArrayOnRequest) {
  const std::string mse = "loss { type: 'mse' } epochs: 60";
  EXPECT_FALSE(Run(kBoth, 2, mse).model.info().has_target_std());
  const TrainResult result =
      Run(kBoth + std::string("scale_targets: true"), 2, mse, {.out = dir_ / "run"});
  const ModelInfo& info = result.model.info();
  ASSERT_EQ(info.target_stds_size(), 2);
  EXPECT_DOUBLE_EQ(info.target_means(0), 850);
  EXPECT_DOUBLE_EQ(info.target_stds(1), std::sqrt(5.25) / 100);
  EXPECT_FALSE(result.train.rmse);
  EXPECT_TRUE(Near(Model::Load(dir_ / "run/model.safetensors").Predict(x_), y_, 1e-8));

  // A job that goes on from it keeps its units, though it does not ask for them.
  const TrainResult further =
      Run(kBoth, 2, "loss { type: 'mse' } epochs: 1 init_from: 'run/model.safetensors'");
  EXPECT_TRUE(Near(further.model.Predict(x_), y_, 1e-8));
}

TEST_F(RegressionJobs, GiveEachLossInTheTargetsUnits) {
  const double delta = 0.25 * 100 * std::sqrt(5.25);
  const Tensor y = SliceOn(y_, 0, 1, 1);
  const std::vector<std::pair<std::string, std::function<Tensor(const Tensor&)>>> losses = {
      {"type: 'mse'", [](const Tensor& e) { return e * e / 2; }},
      {"type: 'mae'", [](const Tensor& e) { return Abs(e); }},
      {"type: 'quantile' quantile: 0.9",
       [](const Tensor& e) { return Maximum(0.1 * e, -0.9 * e); }},
      {"type: 'huber' delta: 0.25", [&](const Tensor& e) {
         return Where(Abs(e) < delta, e * e / 2, delta * (Abs(e) - delta / 2));
       }}};
  for (const auto& [loss, of_error] : losses) {
    for (const char* data :
         {kTable, "train { path: 'x.npy' labels: 'first.npy' } scale_targets: true"}) {
      const Model model = Run(data, 1, "epochs: 1 loss {" + loss + "}").model;
      const double expected = Mean(of_error(model.Predict(x_) - y)).Item();
      EXPECT_NEAR(model.Evaluate(x_, y).loss, expected, 1e-9 * expected) << loss;
      // The second epoch's only batch meets the first epoch's model.
      EXPECT_NEAR(Run(data, 1, "epochs: 2 loss {" + loss + "}").train.loss, expected,
                  1e-9 * expected);
    }
  }
}

TEST_F(RegressionJobs, GiveATableAnOutputForEachQuantile) {
  const std::string loss = "loss { type: 'quantile' quantile: [0.1, 0.5, 0.9] }";
  const TrainResult result =
      Run(kTable + std::string("validation_fraction: 0.25"), 3, loss, {.out = dir_ / "run"});
  EXPECT_EQ(result.model.PredictRow({{"x", "3"}}).shape(), (Shape{1, 3}));
  EXPECT_THAT(Rejection([&] { Run(kTable, 1, loss); }), HasSubstr("needs 3"));
}

TEST_F(RegressionJobs, SayWhatIsNotScaledOrScaledUnawares) {
  EXPECT_FALSE(Run(kTable + std::string("scale_targets: false"), 1, "loss { type: 'mae' }")
                   .model.info()
                   .has_target_std());
  EXPECT_THAT(Rejection([&] { Run(kTable + std::string("scale_targets: true"), 8, ""); }),
              HasSubstr("scale_targets is for a regression"));
  const Warnings warnings;
  Run(kTable, 1, "loss { type: 'huber' delta: 50 }");
  EXPECT_THAT(warnings.messages(), testing::Contains(HasSubstr("is 11456.4 in their own units")));
}

}  // namespace
}  // namespace singa::test
