// The fusions that work through large images in pieces give what the layers give one by one.

#include "support/models.h"

namespace singa::test {
namespace {

std::string Conv(const std::string& settings, const std::string& more = "") {
  return fmt::format("layer {{ type: 'convolution' convolution_conf {{ {} }} {} }}", settings,
                     more);
}

class Pieces : public testing::TestWithParam<int> {
 protected:
  // In float64, so that no rounding decides a ReLU.
  std::array<Net, 2> Twins(const std::string& conf, DataType type = kFloat64) const {
    std::array nets = {Net(Parse<NetConf>(conf), {device_, type}),
                       Net(Parse<NetConf>(conf), {device_, type, 0, false})};
    for (const Net& net : nets) {
      for (uint64_t seed = 0; NetParam & param : net.params())
        param.value += (UniformImages(param.value.shape(), ++seed) * 0.25).AsType(type);
    }
    return nets;
  }
  uint64_t CallsOf(const std::string& op, const std::function<void()>& work) const {
    device_->StartProfile();
    work();
    const std::vector<OpTime> ops = device_->StopProfile();
    const auto found = std::ranges::find(ops, op, &OpTime::op);
    return found != ops.end() ? found->calls : 0;
  }

 private:
  std::shared_ptr<Device> device_ = std::make_shared<CppCPU>(DeviceOptions{.threads = GetParam()});
};
INSTANTIATE_TEST_SUITE_P(Threads, Pieces, testing::Values(1, 3));

TEST_P(Pieces, AConvolutionBetweenBatchNormsTrainsAsTheLayersDo) {
  const std::string conf =
      "input { shape: [3, 70, 61] }" +
      Conv("num_output: 9 kernel_size: 3 pad: 1 bias_term: false", "name: 'stem'") +
      "layer { type: 'batchnorm' } layer { type: 'relu' name: 'r' }" +
      Conv("num_output: 9 kernel_size: 3 pad: 1") +
      "layer { type: 'batchnorm' } layer { type: 'clip' clip_conf { min: 0 max: 1 } }" +
      Conv("num_output: 9 kernel_size: 3 pad: 1 group: 9 bias_term: false", "name: 'deep'") +
      "layer { type: 'batchnorm' batchnorm_conf { frozen: true } }" +
      Conv("num_output: 9 kernel_size: 1 bias_term: false") +
      "layer { type: 'batchnorm' name: 'n' } layer { type: 'add' input: ['n', 'r'] } layer { type: "
      "'relu' }" +
      Conv("num_output: 9 kernel_size: 1 bias_term: false") +
      "layer { type: 'batchnorm' } layer { type: 'pooling' pooling_conf { kernel_size: 2 stride: 2 "
      "} }";
  const Tensor x = UniformImages({25, 3, 70, 61}, 1) + 3;
  for (const char* frozen : {"", "freeze: ['stem', 'deep']"}) {
    auto [fused, unfused] = Twins(conf + frozen);
    Tensor y;
    EXPECT_EQ(
        CallsOf("convolution with batch norm", [&, &net = fused] { y = net.Forward(kTrain, x); }),
        5);
    EXPECT_TRUE(Near(y, unfused.Forward(kTrain, x), 1e-11));
    const Tensor dy = UniformImages(y.shape(), 2).AsType(kFloat64) / 1000;
    const bool to_input = *frozen != '\0';
    EXPECT_TRUE(AllNear(fused.Backward(dy, to_input), unfused.Backward(dy, to_input), 1e-11));
    EXPECT_TRUE(AllNear(fused.gradients(), unfused.gradients(), 1e-11));
    EXPECT_TRUE(AllNear(StateOf(fused), StateOf(unfused), 1e-11));
    for (const auto& layer : fused.layers()) EXPECT_EQ(layer->saved_count(), 0) << layer->name();
  }
}

TEST_P(Pieces, AMobileBlockInBandsPredictsAsTheLayersDo) {
  for (const std::string window :
       {"kernel_size: 3 pad: 1", "kernel_size: 3 pad: 1 stride: 2", "kernel_size: 5",
        "kernel_size: 3 pad: 4 dilation: 2 stride: 3"}) {
    const std::string widen = Conv("num_output: 43 kernel_size: 1") +
                              "layer { type: 'batchnorm' } layer { type: 'relu' }";
    const std::string deep = Conv("num_output: 43 group: 43 " + window) +
                             "layer { type: 'clip' clip_conf { min: 0 max: 1 } }";
    const std::string narrow =
        Conv("num_output: 43 kernel_size: 1", "name: 'n'") +
        (window.ends_with("pad: 1") ? "layer { type: 'add' input: ['data', 'n'] }" : "");
    const std::string front = widen + deep;
    for (const std::string& block : {front + narrow, front, deep + narrow}) {
      auto [fused, unfused] = Twins("input { shape: [43, 131, 240] }" + block, kFloat32);
      const Tensor x = UniformImages({2, 43, 131, 240}, 1);
      Tensor y;
      EXPECT_EQ(CallsOf("chain of convolutions", [&, &net = fused] { y = net.Predict(x); }), 1)
          << block;
      EXPECT_LT(RelativeError(y, unfused.Predict(x).AsType(kFloat64)), 1e-6) << block;
    }
  }
}

}  // namespace
}  // namespace singa::test
