// However a net runs its steps on a GPU, they equal those run operation by operation.
#include "cuda/gpu.h"
#include "model/example_nets.h"
#include "support/models.h"

namespace singa::test {
namespace {

// Two nets that are alike, on two devices. One is profiled, so it runs each operation by itself.
class CudaSteps : public GpuTest {
 protected:
  void SetUp() override {
    GpuTest::SetUp();
    if (IsSkipped() || HasFatalFailure()) return;
    for (int i = 0; i < 2; ++i) {
      nets_.emplace_back(Parse<NetConf>(kResidualNet), NetOptions{.device = NewGpu()});
      CompileWith(nets_.back(), "learning_rate: 0.01");
    }
    eager().device()->StartProfile();
  }

  Net& replayed() { return nets_[0]; }
  Net& eager() { return nets_[1]; }

  static Tensor Classes(size_t batch, size_t first = 0) {
    std::vector<int> labels(batch);
    for (size_t i = 0; i < batch; ++i) labels[i] = static_cast<int>((first + i) % 3);
    return Tensor::From({batch}, labels);
  }
  /// Steps of both nets, each on another batch and at another rate.
  void Step(int count, size_t batch = 4) {
    for (int i = 0; i < count; ++i, ++steps_) {
      const Tensor x = Noise({batch, 2, 4, 4});
      for (Net& net : nets_)
        net.Step(x, Classes(batch, steps_), {.rate_multiplier = 1.0 / (1 + steps_)});
    }
  }
  void ExpectSameBits() {
    const Metrics actual = replayed().TakeMetrics();
    const Metrics expected = eager().TakeMetrics();
    EXPECT_EQ(actual.loss, expected.loss);
    EXPECT_EQ(actual.accuracy, expected.accuracy);
    EXPECT_EQ(actual.samples, expected.samples);
    EXPECT_TRUE(AllNear(StateOf(replayed()), StateOf(eager())));
  }

  std::vector<Net> nets_;
  int steps_ = 0;
};

TEST_F(CudaSteps, EqualEagerOnesOverEpochsWithAShortLastBatch) {
  for (int epoch = 0; epoch < 4; ++epoch) {
    Step(3);
    Step(1, 3);
    ExpectSameBits();
  }
}

TEST_F(CudaSteps, RecordComposedLossesAndReadEachBatchsWeights) {
  const Warnings warnings;
  for (const char* text : {"type: 'focal' label_smoothing: 0.1 ignore_label: 1", "type: 'huber'",
                           "type: 'quantile' quantile: [0.1, 0.5, 0.9]", "type: 'sigmoid_focal'",
                           "type: 'kl_divergence'"}) {
    SCOPED_TRACE(text);
    for (Net& net : nets_) net.Compile(net.optimizer(), CreateLoss(Parse<LossConf>(text)));
    for (int step = 0; step < 6; ++step) {
      const Tensor x = Noise({4, 2, 4, 4});
      const Tensor weights = Noise({4}) + 1;
      for (Net& net : nets_) net.Step({x}, Classes(4, step), {}, weights);
    }
    ExpectSameBits();
  }
  EXPECT_THAT(warnings.messages(), testing::IsEmpty());
}

TEST_F(CudaSteps, RecordRecurrentAndBranchingLayers) {
  for (Net& net : nets_) {
    net = Net(Parse<NetConf>(R"(
      input { shape: [2, 4, 4] }
      layer { type: "scale" }
      layer { type: "bias" }
      layer { type: "prelu" }
      layer { type: "lrn" }
      layer { type: "clip" clip_conf { max: 0.5 } }
      layer { name: "cut" type: "slice" slice_conf { slice_point: 1 } }
      layer { name: "twice" type: "split" }
      layer { type: "concat" input: ["twice", "cut:1", "twice:1"] concat_conf { axis: 3 } }
      layer { type: "rnn" rnn_conf { hidden_size: 2 rnn_mode: "gru" num_stacks: 2 dropout: 0.2 } }
      layer { type: "rnn" rnn_conf { hidden_size: 2 rnn_mode: "lstm" direction: "bidirectional"
                                     return_sequences: false } })"),
              {.device = net.device()});
    CompileWith(net, "learning_rate: 0.01");
  }
  const long graphs = StandIns() != nullptr ? StandIns()->counts.graph_launches : 0;
  Step(5);
  ExpectSameBits();
  if (StandIns() == nullptr) return;
  EXPECT_EQ(StandIns()->counts.graph_launches, graphs + 3);
}

TEST_F(CudaSteps, FollowChangesToTheOptimizerAndTheNet) {
  const std::vector<std::function<void(Net&)>> changes = {
      [](Net& net) {
        net.optimizer()->Setup(Parse<OptimizerConf>("beta_1: 0.5 weight_decay: 0.1"));
      },
      [](Net& net) { net.optimizer()->Register("fc.weight", Parse<ParamSpec>("lr_mult: 3")); },
      [](Net& net) { CompileWith(net, "type: 'sgd' momentum: 0.5"); },
      [](Net& net) { net.params()[0].value.SetValue(0.25); },
      [](Net& net) { net.set_steps(100); },
      [](Net& net) { net.device()->ReleaseMemory(); },
      [](Net& net) { net.AsType(kFloat64); }};
  Step(4);
  for (const auto& change : changes) {
    for (Net& net : nets_) change(net);
    Step(4);
    ExpectSameBits();
  }
}

TEST_F(CudaSteps, FindDivergenceLate) {
  Step(5);
  const Tensor x = Noise({4, 2, 4, 4});
  replayed().Step(x * kInf, Classes(4));
  for (int i = 0; i < 3; ++i) replayed().Step(x, Classes(4));
  EXPECT_THAT([&] { replayed().TakeMetrics(); },
              testing::ThrowsMessage<DivergenceError>(testing::HasSubstr("step 6")));
  eager().TakeMetrics();
  Step(2);
  ExpectSameBits();
}

TEST_F(CudaSteps, AreOneGraphFromTheThirdOn) {
  if (StandIns() == nullptr) GTEST_SKIP();
  const standin::MachineCounts& counts = StandIns()->counts;
  const standin::MachineCounts before = counts;
  Step(5);
  Step(3, 3);
  EXPECT_EQ(counts.captures, before.captures + 2);
  // The short batch fits the memory that is there, so its second step is a graph already.
  EXPECT_EQ(counts.graph_launches, before.graph_launches + 3 + 2);

  const long launches = counts.launches;
  replayed().Step(Noise({4, 2, 4, 4}), Classes(4));
  EXPECT_EQ(counts.captures, before.captures + 2);
  EXPECT_LE(counts.launches, launches + 5);  // These only hand over the batch and the clock.
}

TEST_F(CudaSteps, WithAUsersLayerRunItEachTimeAndSaySoOnce) {
  struct Counter : Layer {
    const Tensor Forward(int /*flag*/, const Tensor& x) override { return x * ++calls; }
    const Gradients Backward(int /*flag*/, const Tensor& dy) override { return {dy * calls, {}}; }
    int calls = 0;
  };
  const auto counter = std::make_shared<Counter>();
  replayed().Add(counter, Parse<LayerConf>("name: 'mine'"));
  counter->calls = 0;
  const Warnings warnings;
  for (int i = 0; i < 6; ++i) replayed().TrainOnBatch(Noise({4, 2, 4, 4}), Classes(4));
  EXPECT_EQ(counter->calls, 6);
  EXPECT_EQ(warnings.messages().size(), 1);
}

TEST_F(CudaSteps, NeverWaitForTheGpu) {
  if (StandIns() == nullptr) GTEST_SKIP();
  const long waits = StandIns()->counts.waits;
  for (int i = 0; i < 8; ++i) replayed().Step(Noise({4, 2, 4, 4}), Classes(4));
  EXPECT_EQ(StandIns()->counts.waits, waits);
  EXPECT_EQ(replayed().TakeMetrics().samples, 32);
  EXPECT_EQ(StandIns()->counts.waits, waits + 1);
}

}  // namespace
}  // namespace singa::test
