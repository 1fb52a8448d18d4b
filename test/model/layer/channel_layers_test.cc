// prelu, lrn, bias, scale and clip.
#include <cmath>

#include "singa-like/model/layer/prelu.h"
#include "support/models.h"

namespace singa::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class ChannelLayers : public ModelTest {};
SINGA_DEVICE_SUITE(ChannelLayers);

TEST_P(ChannelLayers, PReLUHasASlopeForEachChannel) {
  const auto layer = std::dynamic_pointer_cast<PReLU>(MakeLayer("prelu", {2, 3}));
  EXPECT_TRUE(Near(layer->A(), {0.25, 0.25}));
  layer->Set_a(Make({2}, {0.5, -2}));
  EXPECT_TRUE(
      Near(layer->Forward(kTrain, Make({1, 2, 3}, {-2, 0, 3, -1, 4, -3})), {-1, 0, 3, 2, 4, 6}));
  const auto [dx, params] = layer->Backward(kTrain, Make({1, 2, 3}, {1, 2, 3, 4, 5, 6}));
  EXPECT_TRUE(Near(dx, {0.5, 1, 3, -8, 5, -12}));  // At 0 the slope is a, as in PyTorch.
  EXPECT_TRUE(Near(params[0], {-2, -22}));

  const auto shared =
      MakeLayer("prelu", {3}, "prelu_conf { channel_shared: true filler { value: 0.5 } }");
  EXPECT_EQ(shared->param_values()[0].shape(), Shape{1});
  EXPECT_TRUE(Near(shared->Forward(kEval, Make({1, 3}, {-2, 2, kNaN})), {-1, 2, kNaN}));
}

TEST_P(ChannelLayers, LRNSumsOverNeighbouringChannels) {
  const auto of = [&](const std::string& settings, const Tensor& x) {
    return MakeLayer("lrn", SampleShape(x.shape()), "lrn_conf {" + settings + "}")
        ->Forward(kEval, x);
  };
  const Tensor x = Make({1, 4}, {1, 2, 3, 4});
  EXPECT_TRUE(Near(of("local_size: 3 alpha: 3 beta: 1 k: 2", x),
                   {1.0 / 7, 2.0 / 16, 3.0 / 31, 4.0 / 27}, tolerance()));
  // An even window has its extra channel below, as PyTorch's has.
  EXPECT_TRUE(Near(of("local_size: 2 alpha: 2 beta: 1", x), {1.0 / 2, 2.0 / 6, 3.0 / 14, 4.0 / 26},
                   tolerance()));
  // Pixels are apart, and a window may be wider than the channels.
  const double first = std::pow(1 + 10.0 / 5, -0.75);
  const double second = std::pow(1 + 20.0 / 5, -0.75);
  EXPECT_TRUE(Near(of("", Make({1, 2, 1, 2}, {1, 2, 3, 4})),
                   {first, 2 * second, 3 * first, 4 * second}, tolerance()));
}

TEST_P(ChannelLayers, BiasAndScaleStartAsTheIdentity) {
  const Tensor x = Make({1, 2, 1, 2}, {1, 2, 3, 4});
  const auto bias = MakeLayer("bias", {2, 1, 2}, "name: 'b'");
  const auto scale = MakeLayer("scale", {2, 1, 2}, "name: 's'");
  EXPECT_THAT(bias->param_names(), ElementsAre("b.bias"));
  EXPECT_THAT(scale->param_names(), ElementsAre("s.weight"));
  for (const auto& layer : {bias, scale}) {
    EXPECT_TRUE(Near(layer->Forward(kEval, x), x));
    Tensor(layer->param_values()[0]).CopyData(Make({2}, {10, -1}));
  }
  EXPECT_TRUE(Near(bias->Forward(kEval, x), {11, 12, 2, 3}));
  EXPECT_TRUE(Near(scale->Forward(kEval, x), {10, 20, -3, -4}));
}

TEST_P(ChannelLayers, ClipPassesGradientsAtItsBounds) {
  const Tensor x = Make({1, 6}, {-1, 0, 0.5, 1, 2, kNaN});
  const auto layer = MakeLayer("clip", {6}, "clip_conf { min: 0 max: 1 }");
  EXPECT_TRUE(Near(layer->Forward(kTrain, x), {0, 0, 0.5, 1, 1, kNaN}));
  EXPECT_TRUE(
      Near(layer->Backward(kTrain, Make({1, 6}, {1, 2, 3, 4, 5, 6})).first, {0, 2, 3, 4, 0, 6}));
  EXPECT_TRUE(Near(MakeLayer("clip", {6}, "clip_conf { max: 0 }")->Forward(kEval, x),
                   {-1, 0, 0, 0, 0, kNaN}));
}

TEST_P(ChannelLayers, RejectWhatCannotWork) {
  EXPECT_THAT(SetupError("prelu", {2}, "prelu_conf { format: 'CHWN' }"), HasSubstr("CHWN"));
  EXPECT_THAT(SetupError("lrn", {2}, "lrn_conf { local_size: 0 }"), HasSubstr("local_size"));
  EXPECT_THAT(SetupError("lrn", {2}, "lrn_conf { k: 0 }"), HasSubstr("k must"));
  EXPECT_THAT(SetupError("lrn", {2}, "lrn_conf { alpha: -1 }"), HasSubstr("alpha"));
  EXPECT_THAT(SetupError("clip", {2}, ""), HasSubstr("needs clip_conf.min"));
  EXPECT_THAT(SetupError("clip", {2}, "clip_conf { min: 2 max: 1 }"), HasSubstr("2 and 1"));
  for (const char* name : {"prelu", "bias", "scale"}) {
    EXPECT_THAT(SetupError(name, {}, ""), HasSubstr("channels"));
    const auto layer = MakeLayer(name, {3});
    // Both would broadcast.
    EXPECT_THAT(Rejection([&] { layer->Forward(kEval, Random({2, 1})); }), HasSubstr("[N, 3"));
    layer->Forward(kTrain, Random({2, 3}));
    EXPECT_THAT(Rejection([&] { layer->Backward(kTrain, Random({1, 3})); }), HasSubstr("[2, 3]"));
  }
}

}  // namespace
}  // namespace singa::test
