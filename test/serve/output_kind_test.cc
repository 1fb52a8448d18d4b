#include "serve/output_kind.h"

#include <limits>

#include "convert/foreign_net.h"
#include "singa-like/io/model.h"
#include "support/confs.h"
#include "support/testing.h"

namespace singa::test {
namespace {

using testing::HasSubstr;

/// Every output is 1e10 times the input, before a `last` layer.
Net KindNet(size_t outputs, const std::string& last, const std::string& loss) {
  Net net(Parse<NetConf>(
      fmt::format("input {{ shape: 1 }} layer {{ type: 'dense' dense_conf {{ num_output: {} "
                  "weight_filler {{ value: 1e10 }} }} }} layer {{ type: '{}' }}",
                  outputs, last.empty() ? "identity" : last)));
  if (!loss.empty()) net.Compile(nullptr, std::make_shared<BuiltInLoss>(loss));
  return net;
}

class UsersOwnLoss : public Loss {
 public:
  Tensor Forward(int /*flag*/, const Tensor& y, const Tensor& /*target*/) override {
    return Tensor({y.shape(0)});
  }
  Tensor Backward() override { return {}; }
};

TEST(OutputKinds, NeedALossClassNamesOrASoftmax) {
  using enum OutputKind;
  struct Case {
    size_t outputs;
    const char *last, *loss, *info;
    OutputKind kind;
  };
  const char* names = "class_name: ['a', 'b']";
  for (const auto& [outputs, last, loss, info, kind] : std::vector<Case>{
           {2, "", "", "", kValues},
           {2, "sigmoid", "", "", kValues},
           {2, "softmax", "", "", kClasses},
           {2, "", "", names, kClasses},
           {2, "sigmoid", "", names, kLabels},
           {2, "", "softmax_cross_entropy", "", kClasses},
           {2, "", "mse", "", kValues},
           {2, "", "sigmoid_cross_entropy", "", kLabels},
           {2, "", "sigmoid_cross_entropy", "multi_label: false", kClasses},
           {2, "", "sigmoid_cross_entropy", "resize: 'crop'", kClasses},
           {2, "", "sigmoid_cross_entropy", "resize: 'crop' multi_label: true", kLabels},
           {1, "", "sigmoid_cross_entropy", "", kClasses},
           {1, "", "", names, kClasses},
           {1, "", "", "", kValues},
           {1, "", "softmax_cross_entropy", "", kValues},
           {1, "softmax", "cross_entropy", names, kValues},
           {1, "softmax", "binary_cross_entropy", "", kValues}}) {
    EXPECT_EQ(OutputKindOf(KindNet(outputs, last, loss), Parse<ModelInfo>(info)), kind)
        << outputs << " " << last << " " << loss << " " << info;
  }
}

TEST(OutputKinds, OfAnImportSurviveSavingAndStayUnknown) {
  const LoadedNet imported = Realize({KindNet(3, "", "").conf()});
  EXPECT_TRUE(MayBeClassifier(imported.net, imported.info));
  EXPECT_TRUE(imported.net.Evaluate(Tensor({2, 1}), Tensor({2}, kInt)).accuracy.has_value());
  const Model model = Model::FromBytes(SaveNetToBytes(imported.net, {.info = imported.info}));
  EXPECT_TRUE(MayBeClassifier(model.net(), model.info()));
  // The targets say how to measure it.
  EXPECT_TRUE(model.Evaluate(Tensor({2, 1}), Tensor({2}, kInt)).accuracy.has_value());
  EXPECT_NEAR(model.Evaluate(Tensor({2, 1}), Tensor({2, 3}) + 2).rmse.value_or(0), 2, 1e-6);
}

TEST(OutputKinds, OfAUsersLossComeFromItsTargets) {
  Net net = KindNet(2, "", "");
  net.Compile(nullptr, std::make_shared<UsersOwnLoss>());
  ModelInfo info;
  RecordOutputKind(net, Tensor({4, 2}), &info);
  EXPECT_EQ(OutputKindOf(net, info), OutputKind::kValues);
  RecordOutputKind(net, Tensor({4}, kInt), &info);
  EXPECT_EQ(OutputKindOf(net, info), OutputKind::kClasses);
}

TEST(OutputKinds, ALossForOneClassIsWarnedOfOtherTargets) {
  const Warnings warnings;
  const auto record = [](const std::vector<float>& targets) {
    ModelInfo info;
    RecordOutputKind(KindNet(2, "", "softmax_cross_entropy"), Tensor::From({2, 2}, targets), &info);
  };
  record({0, 1, 0.3, 0.7});
  record({0, 1, 1, 1});
  record({3, -2, 0, 1});
  EXPECT_THAT(warnings.messages(),
              testing::ElementsAre(HasSubstr("row 2 of the"), HasSubstr("row 1 of the")));
}

TEST(OutputKinds, ASoftmaxOverOneOutputGivesNoProbabilityOrAccuracy) {
  const Tensor x({2, 1});
  for (const char* loss : {"", "softmax_cross_entropy"}) {
    const Net net = KindNet(1, "", loss);
    const Model model = Model::Snapshot(net, {});
    EXPECT_THAT(Rejection([&] { model.Probabilities(x); }), HasSubstr("always 1"));
    EXPECT_THAT(Rejection([&] { net.Probabilities(x); }), HasSubstr("always 1"));
    EXPECT_THAT(Rejection([&] { net.Evaluate(x, Tensor({2}, kInt)); }), HasSubstr("loss"));
    const Metrics metrics = model.Evaluate(x, Tensor({2}, kInt));
    EXPECT_FALSE(metrics.accuracy.has_value());
    EXPECT_EQ(metrics.rmse, 0);
  }
}

TEST(NotFinite, GivesNoMetricButItsRow) {
  std::vector<float> values(5000);  // More than one part.
  for (const float bad : {1e30F, std::numeric_limits<float>::quiet_NaN()}) {
    values[4500] = bad;
    const Tensor x = Tensor::From({values.size(), 1}, values);
    const Tensor labels({values.size()}, kInt);
    for (const Net& net : {KindNet(2, "", "softmax_cross_entropy"), KindNet(1, "", "mse"),
                           KindNet(1, "sigmoid", "binary_cross_entropy")}) {
      EXPECT_THAT(Rejection([&] { net.Evaluate(x, labels); }), HasSubstr("row 4501: "));
      EXPECT_THAT(Rejection([&] { Model::View(net, {}).Evaluate(x, labels); }),
                  HasSubstr("row 4501: "));
    }
  }
}

}  // namespace
}  // namespace singa::test
