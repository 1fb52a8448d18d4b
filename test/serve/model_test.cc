#include "singa-like/io/model.h"

#include <thread>

#include "io/fixtures.h"
#include "singa-like/io/model_file.h"

namespace singa::test {
namespace {

ModelInfo ImageInfo() {
  return Parse<ModelInfo>("preprocessing { mean: 100 std: 64 } class_name: ['a', 'b', 'c']");
}

using ModelOn = DeviceTest;

TEST_P(ModelOn, PredictsFromRawValuesInParts) {
  const Net net = ImageNet({.device = device(), .data_type = type()});
  const Model model = Model::Snapshot(net, ImageInfo());
  constexpr size_t kCount = 4100;  // More than one part.
  const Tensor stored = Random({kCount, 2, 4, 4}, 0, 256).AsType(kUChar).ToHost();
  const Tensor x = (stored.AsType(type()) - 100) / 64;

  const Tensor y = model.Predict(stored);
  EXPECT_TRUE(y.is_contiguous() && y.device()->is_host());
  EXPECT_TRUE(Near(y, net.Predict(x), tolerance()));
  EXPECT_TRUE(Near(model.Predict(Contiguous(Transpose(stored, {0, 2, 3, 1}))), y, tolerance()));
  EXPECT_TRUE(Near(model.Probabilities(stored), net.Probabilities(net.Predict(x)), tolerance()));
  const Tensor inner = model.Predict(SliceRows(stored, 0, 3), "conv");
  EXPECT_TRUE(inner.is_contiguous());
  EXPECT_TRUE(Near(inner, net.Predict(SliceRows(x, 0, 3), "conv"), tolerance()));
  EXPECT_EQ(model.Predict(SliceRows(stored, 0, 0)).shape(), (Shape{0, 3}));

  const Tensor labels = Random({kCount}, 0, 3).AsType(kInt);
  const Metrics metrics = model.Evaluate(stored, labels);
  const Metrics expected = net.Evaluate(x, labels);
  EXPECT_EQ(metrics.samples, kCount);
  EXPECT_NEAR(metrics.loss, expected.loss, tolerance());
  EXPECT_NEAR(metrics.accuracy.value_or(-1), expected.accuracy.value_or(1), tolerance());
}

SINGA_DEVICE_SUITE(ModelOn);

TEST(Model, LoadsFromAFileOrBytes) {
  const TempDir dir;
  const Net net = ImageNet({.seed = 4});
  SaveNet(net, dir / "m", {.training_state = true, .info = ImageInfo()});
  const Tensor x = Counting({3, 2, 4, 4}, kUChar);
  const Tensor expected = Model::Snapshot(net, ImageInfo()).Predict(x);

  const Model model = Model::Load(dir / "m", {"cpu", 1});
  EXPECT_TRUE(Near(model.Predict(x), expected, 1e-5));
  EXPECT_THAT(model.class_names(), ElementsAre("a", "b", "c"));
  EXPECT_EQ(model.net().optimizer(), nullptr);
  EXPECT_TRUE(Near(Model::FromBytes(dir.Read("m")).Predict(x), expected, 1e-5));
}

TEST(Model, ASnapshotServesThreadsWhileItsNetTrainsOn) {
  Net net = ImageNet();
  const Model model = Model::Snapshot(net);
  const Tensor x = Counting({3, 2, 4, 4});
  const Tensor expected = model.Predict(x);
  {
    std::vector<std::jthread> threads(3);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (int i = 0; i < 20; ++i) EXPECT_TRUE(Near(model.Predict(x), expected));
      });
    }
    for (int i = 0; i < 5; ++i) net.TrainOnBatch(x, Counting({3}, kInt));
  }
  EXPECT_TRUE(Near(model.Predict(x), expected));
  EXPECT_FALSE(Near(net.Predict(x), expected));
}

TEST(Model, RefusesWhatDoesNotFit) {
  const Model model = Model::Snapshot(LinearNet({2}, 3));
  const Tensor x(Shape{5000, 2});
  EXPECT_THAT(Rejection([&] { model.Predict(Counting({1, 3})); }), HasSubstr("[1, 3]"));
  EXPECT_THAT(Rejection([&] { model.Predict(x, "nowhere"); }), HasSubstr("nowhere"));
  EXPECT_THAT(Rejection([&] { model.Predict(std::vector{x, x}); }), HasSubstr("but got 2"));
  EXPECT_THAT(Rejection([&] { model.Evaluate(x, Counting({2})); }), HasSubstr("but 2 targets"));
  Tensor labels(Shape{5000}, kInt);
  labels.mutable_data<int32_t>()[4999] = 3;
  EXPECT_THAT(Rejection([&] { model.Evaluate(x, labels); }), HasSubstr("row 5000"));
}

TEST(ScaledTargets, KeepTheirDigitsBesideALargeMean) {
  const Net net = LinearNet({2}, 1);
  const Tensor x = Counting({3, 2});
  const Tensor scaled = net.Predict(x).AsType(kFloat64) * 10;
  EXPECT_TRUE(Near(
      Model::View(net, Parse<ModelInfo>("target_mean: 1.7e9 target_std: 10")).Predict(x) - 1.7e9,
      scaled, 1e-6));
  EXPECT_EQ(
      Model::View(net, Parse<ModelInfo>("target_mean: 50 target_std: 10")).Predict(x).data_type(),
      kFloat32);
}

}  // namespace
}  // namespace singa::test
