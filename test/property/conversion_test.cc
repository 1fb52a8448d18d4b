// A random net computes the same in each of the other forms that it can take.
#include "model/net/merging.h"
#include "property/trial.h"
#include "singa-like/core/autograd.h"
#include "singa-like/io/model.h"
#include "singa-like/train/interchange.h"
#include "support/testing.h"

namespace singa::test {
namespace {

Results PredictionOf(const Model& model, const std::vector<Tensor>& inputs) {
  Results results;
  results.Add("the prediction", model.Predict(inputs));
  return results;
}

TEST(ConvertedRandomNets, PredictTheSameAfterARoundTripThroughOnnx) {
  const TempDir folder;
  const Warnings warnings;
  ForEachNet([&](const RandomNet& drawn) {
    Trial trial(drawn, {});
    Export(trial.net(), {}, folder / "net.onnx");
    const std::vector<Tensor> x = trial.Inputs(3);
    EXPECT_TRUE(PredictionOf(Model::Load(folder / "net.onnx", {.device = "cpu"}), x)
                    .Match(PredictionOf(Model::View(trial.net()), x), 1e-4));
  });
}

TEST(ConvertedRandomNets, PredictTheSameWithTheirLoraMerged) {
  ForEachNet([&](const RandomNet& drawn) {
    Trial trial(drawn, {.data_type = kFloat64});
    if (!HasLora(trial.net())) return;
    const std::vector<Tensor> x = trial.Inputs(3);
    EXPECT_TRUE(PredictionOf(Model::Of(MergeLora(trial.net())), x)
                    .Match(PredictionOf(Model::View(trial.net()), x), 1e-11));
  });
}

TEST(ConvertedRandomNets, PredictTheSameBitsFromAnInt8File) {
  const Warnings warnings;
  ForEachNet([&](const RandomNet& drawn) {
    Trial trial(drawn, {});
    const std::vector<Tensor> x = trial.Inputs(5);
    std::optional<Model> int8;
    try {
      int8 = Model::View(trial.net()).Quantize(drawn.seed % 3 == 0 ? std::vector<Tensor>() : x);
    } catch (const InputError& error) {
      EXPECT_THAT(error.what(), testing::HasSubstr("no layer of the model has an int8 form"));
      return;
    }
    const Model loaded = Model::FromBytes(SaveNetToBytes(int8->net()), {.device = "cpu"});
    EXPECT_TRUE(PredictionOf(loaded, x).MatchBitForBit(PredictionOf(*int8, x)));
  });
}

// A Module calls its layers in this way.
TEST(ConvertedRandomNets, HaveTheSameGradientsByAutomaticDifferentiation) {
  ForEachNet([&](RandomNet drawn) {
    for (LayerConf& layer : *drawn.net.mutable_layer()) layer.clear_max_gain();  // Only for steps.
    if (Trial(drawn, {}).net().parameters().empty()) return;
    const auto updated = [&](bool traced) {
      Trial trial(drawn, {.data_type = kFloat64});
      Net& net = trial.net();
      const std::vector<Tensor> x = trial.Inputs(3);
      const Tensor y = traced ? net.Call(kTrain, x) : net.Forward(kTrain, x);
      const Tensor dy = Dice(drawn.seed).Values(y.shape(), -1, 1).AsType(kFloat64);
      if (traced) {
        Backward(Mean(y * dy) * static_cast<double>(y.Size()));
      } else {
        net.Backward(dy);
      }
      net.Update();
      Results results;
      results.AddStateOf(net);
      return results;
    };
    EXPECT_TRUE(updated(true).Match(updated(false), 1e-11));
  });
}

}  // namespace
}  // namespace singa::test
