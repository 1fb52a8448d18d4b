#include <map>
#include <thread>

#include "support/models.h"

namespace singa::test {
namespace {

// Layers with weights that keep the shape of a sample, and that shape.
const std::map<std::string, Shape>& FoldingHeads() {
  static const std::map<std::string, Shape> heads = {
      {"type: 'convolution' convolution_conf { num_output: 9 kernel_size: 3 pad: 1 }", {9, 8, 7}},
      {"type: 'convolution' convolution_conf { num_output: 3 kernel_size: 3 pad: 1 }", {3, 4, 5}},
      {"type: 'convolution' convolution_conf { num_output: 9 kernel_size: 1 bias_term: false }",
       {9, 2, 3}},
      {"type: 'convolution' convolution_conf { num_output: 6 kernel_size: 3 pad: 1 group: 2 }",
       {6, 3, 3}},
      {"type: 'convolution' convolution_conf { num_output: 5 kernel_size: 3 pad: 1 group: 5 }",
       {5, 3, 3}},
      {"type: 'convolution' convolution_conf { num_output: 4 kernel_size: 2 pad_end: 1 }", {4, 7}},
      {"type: 'convolution' convolution_conf { num_output: 8 kernel_size: [3, 3, 3] pad: 1 }",
       {8, 2, 4, 3}},
      {"type: 'dense' dense_conf { num_output: 19 }", {19}}};
  return heads;
}

constexpr std::array kFoldingTails = {
    "",
    "layer { type: 'relu' }",
    "layer { type: 'batchnorm' } layer { type: 'clip' clip_conf { min: -0.25 max: 0.5 } }",
    "layer { type: 'add' input: ['data', 'head'] }",
    "layer { type: 'batchnorm' name: 'n' } layer { type: 'add' input: ['n', 'data'] } layer { "
    "type: 'relu' }",
    // The head has a second reader.
    "layer { type: 'batchnorm' name: 'n' } layer { type: 'add' input: ['n', 'head'] }",
    "layer { type: 'batchnorm' } layer { type: 'hardswish' }",
    "layer { type: 'add' input: ['data', 'head'] } layer { type: 'relu' } layer { type: 'mish' }",
    "layer { type: 'elu' elu_conf { alpha: 0.5 } }",
};

class Folding : public ModelTest {
 protected:
  Net RandomNet(const std::string& head, const Shape& sample, const std::string& tail) {
    Net net = MakeNet(fmt::format("input {{ shape: {} }} layer {{ name: 'head' {} }} {}",
                                  ToString(sample), head, tail));
    for (NetParam& param : net.params()) Scramble(param);
    return net;
  }
  void Scramble(NetParam& param) {
    param.value.CopyData(Random(param.value.shape(), param.info.learnable ? -0.5 : 0.25, 0.5));
  }
  // What the layers give one by one.
  Tensor Unfolded(const Net& net, const Tensor& x) const {
    Net plain(net.conf(), {.device = device(), .data_type = type(), .fuse = false});
    for (size_t i = 0; i < net.params().size(); ++i)
      plain.params()[i].value.CopyData(net.params()[i].value);
    return plain.Predict(x);
  }
};
SINGA_DEVICE_SUITE(Folding);

TEST_P(Folding, GivesWhatTheLayersGive) {
  for (const auto& [head, sample] : FoldingHeads()) {
    for (const char* tail : kFoldingTails) {
      const Net net = RandomNet(head, sample, tail);
      for (const size_t batch : {3, 1, 0}) {
        const Tensor x = Random(WithBatch(batch, sample));
        EXPECT_TRUE(Near(net.Predict(x), Unfolded(net, x), 4 * tolerance())) << head << tail;
      }
    }
  }
}

TEST_P(Folding, TakesSqueezeAndExciteIntoItsConvolutions) {
  const auto pointwise = [](int outputs) {
    return fmt::format("type: 'convolution' convolution_conf {{ num_output: {} kernel_size: 1 }}",
                       outputs);
  };
  const std::string tail = fmt::format(
      "layer {{ name: 'x' type: 'swish' }} layer {{ type: 'pooling' pooling_conf {{ pool: AVE "
      "global_pooling: true }} }}"
      "layer {{ {} }} layer {{ type: 'selu' }} layer {{ {} }} layer {{ name: 'gate' type: "
      "'hardsigmoid' }}"
      "layer {{ type: 'multiply' input: ['gate', 'x'] }} layer {{ name: 'y' {} }} layer {{ type: "
      "'add' input: ['y', 'data'] }}",
      pointwise(2), pointwise(20), pointwise(3));
  for (const size_t side : {2, 9}) {  // The gate goes into the images, or into the filters.
    const Net net = RandomNet(pointwise(20), {3, side, side}, tail);
    const Tensor x = Random({2, 3, side, side});
    EXPECT_TRUE(Near(net.Predict(x), Unfolded(net, x), 4 * tolerance()));
    device()->StartProfile();
    net.Predict(x);
    for (const OpTime& op : device()->StopProfile())
      EXPECT_THAT(op.op, testing::Not(testing::AnyOf("swish", "elu", "hard sigmoid", "add")));
  }
}

TEST_P(Folding, LetsNanThroughItsRelu) {
  for (const auto& [head, sample] : FoldingHeads()) {
    Tensor x = Random(WithBatch(2, sample));
    x.SetValue(kNaN);
    const Tensor y = RandomNet(head, sample, kFoldingTails[1]).Predict(x);
    EXPECT_EQ(Sum(y == y), 0) << head;  // NOLINT(misc-redundant-expression)
  }
}

TEST_P(Folding, FollowsTrainingAndEveryOtherChange) {
  for (const auto& [head, sample] : FoldingHeads()) {
    Net net = RandomNet(
        head, sample,
        "layer { type: 'batchnorm' } layer { type: 'dense' dense_conf { num_output: 2 } }");
    CompileWith(net, "type: 'sgd' learning_rate: 0.01");
    const Tensor x = Random(WithBatch(2, sample));
    Tensor last = net.Predict(x);
    const auto expect_new = [&](const std::string& cause) {
      const Tensor y = net.Predict(x);
      EXPECT_FALSE(SameBits(y, last)) << head << ", " << cause;
      EXPECT_TRUE(Near(y, Unfolded(net, x), 20 * tolerance())) << head << ", " << cause;
      last = y;
    };
    for (int step = 0; step < 4; ++step) {
      net.TrainOnBatch(x, Labels({step % 2, 1}));
      expect_new("a step");
    }
    for (NetParam& param : net.params()) {
      Scramble(param);
      expect_new(param.name);
    }
  }
}

TEST_P(Folding, IsOneOperationOnceTheWeightsArePacked) {
  const auto& [head, sample] = *FoldingHeads().rbegin();
  const Net net = RandomNet(head, sample, kFoldingTails[4]);
  const Tensor x = Random(WithBatch(2, sample));
  const Tensor y = net.Predict(x);
  device()->StartProfile();
  const Tensor again = net.Predict(x);
  const std::vector<OpTime> ops = device()->StopProfile();
  ASSERT_EQ(ops.size(), 1);
  EXPECT_EQ(ops[0].calls, 1);
  EXPECT_TRUE(SameBits(again, y));
}

TEST_P(Folding, KeepsOneCopyForAllLayersThatAreAskedFor) {
  const auto& [head, sample] = *FoldingHeads().rbegin();
  const Net net = RandomNet(head, sample, "layer { type: 'tanh' }");
  const Tensor x = Random(WithBatch(2, sample));
  net.Predict(x);
  const size_t held = device()->memory_use().in_use;
  net.Predict(x, "head");
  EXPECT_EQ(device()->memory_use().in_use, held);
}

TEST_P(Folding, ServesThreadsThatAllComeFirst) {
  const auto& [head, sample] = *FoldingHeads().begin();
  const Net net = RandomNet(head, sample, kFoldingTails[4]);
  const Tensor x = Random(WithBatch(2, sample));
  std::array<Tensor, 3> outputs;
  {
    std::vector<std::jthread> threads;
    threads.reserve(outputs.size());
    for (Tensor& y : outputs) threads.emplace_back([&] { y = net.Predict(x); });
  }
  for (const Tensor& y : outputs) EXPECT_TRUE(SameBits(y, net.Predict(x)));
}

}  // namespace
}  // namespace singa::test
