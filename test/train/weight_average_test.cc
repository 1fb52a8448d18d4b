#include "model/example_nets.h"
#include "singa-like/core/tensor_index.h"
#include "singa-like/train/train.h"
#include "support/models.h"

namespace singa::test {
namespace {

using WeightAveraging = ModelTest;
SINGA_DEVICE_SUITE(WeightAveraging);

// 0.7 takes in every step, and 0.98 the fifth and the last of an epoch's seven.
TEST_P(WeightAveraging, IsValidatedAndKeptAndLeavesTrainingAlone) {
  constexpr size_t kBatches = 7;
  const Samples train = {Random({2 * kBatches, 2, 4, 4}), Tile(Labels({0, 2}), {kBatches})};
  const Samples validation = {Random({3, 2, 4, 4}), Labels({0, 1, 2})};
  for (const auto& [decay, interval] : {std::pair{0.7, 1}, {0.98, 5}}) {
    Net net = MakeNet(kResidualNet);
    Net twin = MakeNet(kResidualNet);
    for (Net* each : {&net, &twin}) CompileWith(*each, "type: 'sgd' learning_rate: 0.02");
    std::vector<Tensor> expected = StateOf(twin);
    double kept = 1;
    for (size_t step = 1; step <= 4 * kBatches; ++step) {
      const size_t batch = (step - 1) % kBatches + 1;
      twin.Step(SliceRows(train.x, 2 * batch - 2, 2 * batch), Labels({0, 2}));
      kept *= std::min(decay, (1.0 + step) / (10.0 + step));
      if (batch % interval != 0 && batch != kBatches) continue;
      for (size_t i = 0; const Tensor& value : StateOf(twin)) {
        expected[i] = kept * expected[i] + (1 - kept) * value;
        ++i;
      }
      kept = 1;
    }

    auto settings = Parse<JobConf>(
        "epochs: 4 batch_size: 2 keep: 'last' data { shuffle: false normalize: 'none' }");
    settings.set_average_weights(decay);
    const TrainResult result = Fit(&net, train, settings, {}, validation);
    EXPECT_TRUE(AllNear(StateOf(net), expected, 10 * tolerance()));
    EXPECT_FALSE(AllNear(StateOf(net), StateOf(twin), 1e-3));
    EXPECT_NEAR(result.validation.value().loss, net.Evaluate(validation.x, validation.targets).loss,
                tolerance());
  }
}

TEST_P(WeightAveraging, LeavesFrozenStatisticsExactlyAsTheyAre) {
  Net net = MakeNet(kResidualNet);
  CompileWith(net, "");
  net.Freeze("bn1");
  for (Tensor value : net.layer("bn1").param_values()) value.CopyData(Random(value.shape(), 1, 2));
  std::vector<Tensor> before;
  for (const Tensor& value : net.layer("bn1").param_values()) before.push_back(value.Clone());
  Fit(&net, {Random({3, 2, 4, 4}), Labels({0, 1, 2})}, Parse<JobConf>("average_weights: 0.9"));
  EXPECT_TRUE(AllNear(net.layer("bn1").param_values(), before));
}

}  // namespace
}  // namespace singa::test
