#include "singa-like/model/layer/rnn.h"

#include "model/access.h"
#include "support/models.h"

namespace singa::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class Recurrent : public ModelTest {
 protected:
  std::shared_ptr<RNN> MakeRnn(const Shape& sample, const std::string& settings) const {
    return std::dynamic_pointer_cast<RNN>(MakeLayer("rnn", sample, "rnn_conf {" + settings + "}"));
  }

  // One direction of one stack by PyTorch's formulas, a step at a time. Each step is [N, ...].
  static std::vector<Tensor> PlainStates(const RNN& rnn, size_t stack, bool reverse,
                                         const std::vector<Tensor>& steps) {
    const size_t size = rnn.hidden_size();
    Tensor h({steps[0].shape(0), size}, steps[0].device(), type());
    Tensor c = h;
    std::vector<Tensor> states(steps.size());
    for (size_t i = 0; i < steps.size(); ++i) {
      const size_t t = reverse ? steps.size() - 1 - i : i;
      const Tensor a =
          Affine(steps[t], Transpose(rnn.weight_ih(stack, reverse)), rnn.bias_ih(stack, reverse));
      const Tensor b =
          Affine(h, Transpose(rnn.weight_hh(stack, reverse)), rnn.bias_hh(stack, reverse));
      const auto part = [&](const Tensor& x, size_t k) {
        return SliceOn(x, k * size, (k + 1) * size, 1);
      };
      const auto gate = [&](size_t k) { return Sigmoid(part(a + b, k)); };
      if (rnn.rnn_mode() == "lstm") {
        c = gate(1) * c + gate(0) * Tanh(part(a + b, 2));
        h = gate(3) * Tanh(c);
      } else if (rnn.rnn_mode() == "gru") {
        h = (1 - gate(1)) * Tanh(part(a, 2) + gate(0) * part(b, 2)) + gate(1) * h;
      } else {
        h = rnn.rnn_mode() == "relu" ? ReLU(a + b) : Tanh(a + b);
      }
      states[t] = h;
    }
    return states;
  }

  static Tensor SideBySide(const Tensor& left, const Tensor& right) {
    const size_t width = left.shape(1);
    Tensor both({left.shape(0), 2 * width}, left.device(), type());
    SliceOn(both, 0, width, 1).CopyData(left);
    SliceOn(both, width, 2 * width, 1).CopyData(right);
    return both;
  }

  static Tensor StepOf(const Tensor& x, size_t t) {
    return Reshape(SliceOn(x, t, t + 1, 1), {x.shape(0), x.shape(2)});
  }
};
SINGA_DEVICE_SUITE(Recurrent);

TEST_P(Recurrent, GoesOnFromTheStateThatItGave) {
  for (const std::string mode : {"tanh", "gru", "lstm"}) {
    const auto rnn =
        MakeRnn({5, 3}, "hidden_size: 4 num_stacks: 2 return_state: true rnn_mode: '" + mode + "'");
    const Tensor x = Random({2, 5, 3});
    std::vector<Tensor> whole = rnn->Forward(kEval, std::vector{x});
    ASSERT_EQ(whole.size(), mode == "lstm" ? 3 : 2);
    EXPECT_TRUE(Near(StepOf(whole[1], 1), StepOf(whole[0], 4)));
    std::vector<Tensor> next = rnn->Forward(kEval, std::vector{SliceOn(x, 0, 2, 1)});
    next[0] = SliceOn(x, 2, 5, 1);
    whole[0] = SliceOn(whole[0], 2, 5, 1);
    EXPECT_TRUE(AllNear(rnn->Forward(kEval, next), whole, tolerance())) << mode;
  }
}

TEST_P(Recurrent, ReadsAConvolutionsChannelsAsFeatures) {
  const std::string start = fmt::format("input {{ shape: [2, {}] }}", kVaries) +
                            "layer { type: 'convolution' convolution_conf { num_output: 3 "
                            "kernel_size: 2 } }";
  const Net direct =
      MakeNet(start + "layer { type: 'rnn' rnn_conf { hidden_size: 4 channels_first: true } }");
  const Net turned = MakeNet(start +
                             "layer { type: 'transpose' } layer { type: 'rnn' rnn_conf { "
                             "hidden_size: 4 } } layer { type: 'transpose' }");
  for (size_t i = 0; i < direct.params().size(); ++i)
    turned.params()[i].value.CopyData(direct.params()[i].value);
  const Tensor x = Random({2, 2, 6});
  EXPECT_EQ(direct.output_shape(), (Shape{4, kVaries}));
  EXPECT_TRUE(Near(direct.Predict(x), turned.Predict(x), tolerance()));
}

TEST_P(Recurrent, StacksAndDirectionsFollowTheFormulas) {
  for (const std::string mode : {"relu", "tanh", "lstm", "gru"}) {
    SCOPED_TRACE(mode);
    const std::string settings =
        "hidden_size: 5 num_stacks: 2 direction: 'bidirectional' rnn_mode: '" + mode + "'";
    const auto all = MakeRnn({3, 4}, settings);
    const auto last = MakeRnn({1, 7, 4}, settings + " return_sequences: false");
    for (size_t i = 0; i < 16; ++i)
      Tensor(last->param_values()[i]).CopyData(all->param_values()[i]);

    const Tensor x = Random({2, 3, 4});
    std::vector<Tensor> steps = {StepOf(x, 0), StepOf(x, 1), StepOf(x, 2)};
    Tensor final_states;
    for (size_t stack = 0; stack < 2; ++stack) {
      const std::vector<Tensor> onward = PlainStates(*all, stack, false, steps);
      const std::vector<Tensor> back = PlainStates(*all, stack, true, steps);
      for (size_t t = 0; t < 3; ++t) steps[t] = SideBySide(onward[t], back[t]);
      final_states = SideBySide(onward.back(), back.front());
    }
    const Tensor y = all->Forward(kEval, x);
    EXPECT_TRUE(y.is_contiguous());
    EXPECT_TRUE(AllNear({StepOf(y, 0), StepOf(y, 1), StepOf(y, 2)}, steps, tolerance()));
    EXPECT_TRUE(Near(last->Forward(kEval, x), final_states, tolerance()));
  }
}

TEST_P(Recurrent, HasPyTorchsParameters) {
  const auto rnn =
      MakeRnn({7, 10}, "hidden_size: 25 num_stacks: 2 direction: 'Bidirectional' rnn_mode: 'LSTM'");
  const std::vector<std::string> names = rnn->param_names();
  ASSERT_EQ(names.size(), 16);
  EXPECT_THAT(std::vector(names.begin(), names.begin() + 6),
              ElementsAre("weight_ih_l0", "weight_hh_l0", "bias_ih_l0", "bias_hh_l0",
                          "weight_ih_l0_reverse", "weight_hh_l0_reverse"));
  EXPECT_EQ(names.back(), "bias_hh_l1_reverse");
  EXPECT_EQ(rnn->weight_ih().shape(), (Shape{100, 10}));
  EXPECT_EQ(rnn->weight_ih(1, true).shape(), (Shape{100, 50}));
  EXPECT_EQ(rnn->weight_hh(1).shape(), (Shape{100, 25}));
  EXPECT_EQ(rnn->GetOutputSampleShape(), (Shape{7, 50}));
  EXPECT_EQ(rnn->flops(), 2 * 7 * 2 * 100 * (10 + 25 + 50 + 25));
  for (const Tensor& param : rnn->param_values()) {  // Uniform within ±1/√25.
    EXPECT_NEAR(Reduce(ReduceOp::kMax, param).Item(), 0.175, 0.025);
    EXPECT_NEAR(Reduce(ReduceOp::kMin, param).Item(), -0.175, 0.025);
  }
}

TEST_P(Recurrent, DropsValuesBetweenStacksWhileTraining) {
  // Each stack hands its input on, so the output is the mask.
  const auto rnn = MakeRnn({50, 1}, "hidden_size: 1 num_stacks: 2 dropout: 0.75");
  std::vector<Tensor> params = rnn->param_values();
  for (size_t i = 0; i < params.size(); ++i) params[i].SetValue(i % 4 == 0 ? 1 : 0);
  const Tensor ones = Make({8, 50, 1}, Values(400, 1));
  EXPECT_TRUE(Near(rnn->Forward(kEval, ones), ones));
  LayerAccess::SetContext(*rnn, {.key = {.seed = 3}});
  const Tensor mask = rnn->Forward(kTrain, ones);
  EXPECT_EQ(Sum(mask == 0) + Sum(mask == 4), 400);
  EXPECT_NEAR(Sum(mask == 4), 100, 35);  // Four standard errors.

  LayerAccess::SetContext(*rnn, {.key = {.seed = 3, .first_sample = 5}});
  EXPECT_TRUE(Near(rnn->Forward(kTrain, SliceRows(ones, 5, 8)), SliceRows(mask, 5, 8)));
}

TEST_P(Recurrent, RejectsWhatCannotWork) {
  const auto error = [&](const std::string& settings) {
    return Rejection([&] { MakeRnn({3, 2}, "hidden_size: 2 " + settings); });
  };
  EXPECT_THAT(error("rnn_mode: 'lsmt'"), HasSubstr("lstm"));
  EXPECT_THAT(error("direction: 'both'"), HasSubstr("bidirectional"));
  EXPECT_THAT(error("input_mode: 'skip'"), HasSubstr("linear"));
  EXPECT_THAT(error("num_stacks: 0"), HasSubstr("num_stacks"));
  EXPECT_THAT(error("num_stacks: 4000000000"), HasSubstr("num_stacks"));
  EXPECT_THAT(error("dropout: 0.5"), HasSubstr("between stacks"));
  EXPECT_THAT(error("dropout: 1 num_stacks: 2"), HasSubstr("[0, 1)"));
  EXPECT_THAT(SetupError("rnn", {3, 2}, ""), HasSubstr("hidden_size"));
  EXPECT_THAT(SetupError("rnn", {2, 3, 2}, "rnn_conf { hidden_size: 2 }"), HasSubstr("[1, T, F]"));

  const auto rnn = MakeRnn({3, 2}, "hidden_size: 2");
  for (const Shape& shape : {Shape{4, 2}, Shape{4, 2, 3}, Shape{4, 0, 2}, Shape{4, 2, 3, 2}}) {
    EXPECT_THAT(Rejection([&] { rnn->Forward(kEval, Random(shape)); }), HasSubstr("[N, T, 2]"));
  }
  EXPECT_THAT(Rejection([&] { rnn->weight_ih(1); }), HasSubstr("no stack 1"));
  EXPECT_THAT(Rejection([&] { rnn->weight_ih(0, true); }), HasSubstr("unidirectional"));
  rnn->Forward(kTrain, Random({4, 3, 2}));
  EXPECT_THAT(Rejection([&] { rnn->Backward(kTrain, Random({4, 2, 3})); }), HasSubstr("[4, 3, 2]"));
}

}  // namespace
}  // namespace singa::test
