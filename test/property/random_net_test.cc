// The usual seeds reach all that the other tests here claim to cover.
#include "property/random_net.h"

#include <algorithm>
#include <map>
#include <set>

#include "model/layer/layer_types.h"
#include "property/dice.h"
#include "support/testing.h"

namespace singa::test {
namespace {

std::set<std::string> FeaturesOf(const RandomNet& drawn) {
  std::set<std::string> features = {drawn.loss.type(), drawn.optimizer.type()};
  const auto note = [&](const char* feature, bool present) {
    if (present) features.insert(feature);
  };
  const auto above_one = [](const auto& sizes) {
    return std::ranges::any_of(sizes, [](uint32_t size) { return size > 1; });
  };
  note("two inputs", drawn.net.input_size() == 2);
  note("freeze", drawn.net.freeze_size() > 0);
  note("one sample", drawn.batch_sizes[0] == 1);
  note("ignore_label", drawn.loss.has_ignore_label());
  note("class_weight", drawn.loss.class_weight_size() > 0);
  note("label_smoothing", drawn.loss.has_label_smoothing());
  std::map<std::string, std::string> paths;  // The types that lead to a layer, by first inputs.
  for (const LayerConf& layer : drawn.net.layer()) {
    features.insert(layer.type());
    note("share", layer.has_share());
    note("max_gain", layer.has_max_gain());
    note("lipschitz", layer.has_lipschitz());
    note("lora", layer.transformer_conf().has_lora() || layer.attention_conf().has_lora());
    note("group", layer.convolution_conf().group() > 1);
    note("stride", above_one(layer.convolution_conf().stride()));
    note("dilation", above_one(layer.convolution_conf().dilation()));
    const std::string path = paths[layer.input(0)] + " " + layer.type();
    paths[layer.name()] = path;
    for (size_t at = 0; at != std::string::npos; at = path.find(' ', at + 1)) {
      features.insert(path.substr(at + 1));
    }
  }
  return features;
}

TEST(NetGenerator, CoversEveryLayerTypeLossOptimizerAndChain) {
  std::set<std::string> features;
  for (uint64_t seed = 0; seed < kUsualNets; ++seed) features.merge(FeaturesOf(DrawNet(seed)));
  const auto expect = [&](const std::vector<std::string>& wanted) {
    for (const std::string& name : wanted) EXPECT_TRUE(features.contains(name)) << name;
  };
  for (const BuiltInLayerType& type : BuiltInLayerTypes()) expect({type.type});
  expect({"softmax_cross_entropy", "sigmoid_cross_entropy", "cross_entropy", "binary_cross_entropy",
          "focal", "sigmoid_focal", "kl_divergence", "mse", "mae", "huber", "quantile",
          "ignore_label", "class_weight", "label_smoothing"});
  expect({"sgd", "nesterov", "adagrad", "rmsprop", "adam", "amsgrad", "adamw"});
  expect({"two inputs", "freeze", "one sample", "share", "max_gain", "lipschitz", "group", "stride",
          "dilation", "lora"});
  expect({"convolution batchnorm relu", "dense batchnorm", "batchnorm add relu", "batchnorm clip",
          "batchnorm relu pooling", "convolution add"});
}

TEST(NetGenerator, DependsOnTheSeedAlone) {
  EXPECT_EQ(DrawNet(7).Text(), DrawNet(7).Text());
  EXPECT_NE(DrawNet(7).net.DebugString(), DrawNet(8).net.DebugString());
}

TEST(NetGenerator, ExpandsNestedAlternatives) {
  Dice dice(0);
  std::set<std::string> seen;
  for (int i = 0; i < 100; ++i) seen.insert(dice.Expand("a<|b<c|d>>e"));
  EXPECT_THAT(seen, testing::ElementsAre("abce", "abde", "ae"));
}

}  // namespace
}  // namespace singa::test
