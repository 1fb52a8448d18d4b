#include <atomic>
#include <filesystem>

#include "data/image/source.h"
#include "group/launched/launched.h"
#include "model/example_nets.h"
#include "serve/prediction.h"
#include "singa-like/train/train.h"
#include "support/images.h"

namespace singa::test {
namespace {

using Fitting = Twins;

TEST_F(Fitting, GivesWhatOneProcessGives) {
  const Samples train = {Random({41, 2, 4, 4}), Labels(41)};
  const Samples validation = {Random({2, 2, 4, 4}), Labels(2)};
  const auto settings = Parse<JobConf>("epochs: 3 batch_size: 10");
  Pair pair = {Build({kResidualNet}), Build({kResidualNet}, rank()), 1e-12};
  const TempDir dir;
  const TrainResult alone =
      Fit(&pair.alone, train, settings, {.group = Group::Alone()}, validation);
  const TrainResult joined = Fit(&pair.joined, train, settings, {.out = dir / "run"}, validation);

  ExpectAlike(pair);
  EXPECT_EQ(alone.processes, 1);
  EXPECT_EQ(joined.processes, processes());
  EXPECT_EQ(joined.kept_epoch, alone.kept_epoch);
  ExpectNear(joined.train, alone.train);
  ExpectNear(joined.validation.value_or(Metrics()), alone.validation.value_or(Metrics()));
  EXPECT_EQ(std::filesystem::exists(dir / "run"), rank() == 0);
  EXPECT_EQ(pair.joined.group(), nullptr);
}

TEST_F(Fitting, WeightedMetricsAreThoseOfTheWholeSet) {
  for (const std::string loss : {"softmax_cross_entropy", "sigmoid_cross_entropy", "mse"}) {
    Net net(Parse<NetConf>(R"(input { name: "data" shape: 2 }
                              layer { type: "dense" dense_conf { num_output: 3 } })"),
            {.data_type = kFloat64});
    net.Compile(nullptr, CreateLoss(Parse<LossConf>("type: '" + loss + "'")));
    const Tensor targets = loss.starts_with("softmax") ? Labels(40) : Random({40, 3}) > 0;
    const Dataset set = Dataset(Random({40, 2}), targets).For(net).WithWeights(Abs(Random({40})));
    for (const size_t count : {40, 1}) {  // One sample leaves a process without any.
      const Metrics alone = Evaluate(Model::View(net), set.First(count));
      Metrics joined = Evaluate(Model::View(net), set.First(count), world());
      EXPECT_NEAR(joined.accuracy.value_or(-1), alone.accuracy.value_or(-1), 1e-12);
      joined.accuracy = alone.accuracy;  // Weighted, it is no ratio of whole numbers.
      ExpectNear(joined, alone);
      EXPECT_EQ(joined.auc || joined.r2, count > 1);
    }
  }
}

// The last batch has one sample, so some processes get none.
TEST_F(Fitting, MixesWeighsAndAveragesAsOneProcessDoes) {
  const std::string net =
      "input { shape: [3, 4, 4] } layer { type: 'dense' dense_conf { num_output: 3 } }";
  const Samples train = {
      .x = Random({21, 3, 4, 4}), .targets = Labels(21), .weights = Random({21}) + 1};
  const auto settings = Parse<JobConf>(
      "epochs: 3 batch_size: 10 accumulate: 2 average_weights: 0.9 "
      "data { augment { flip: true hue: 0.2 mixup: 1 cutmix: 1 } }");
  const Recipe recipe = {.net = net, .loss = "type: 'focal' label_smoothing: 0.1"};
  Pair pair = {Build(recipe), Build(recipe, rank()), 1e-12};
  const TrainResult alone = Fit(&pair.alone, train, settings, {.group = Group::Alone()});
  ExpectNear(Fit(&pair.joined, train, settings).train, alone.train);
  ExpectAlike(pair);
}

TEST_F(Fitting, StopsOrFailsInAllWhenOneDoes) {
  const Samples train = {Random({12, 2}), Labels(12, 2)};
  const auto settings = Parse<JobConf>("epochs: 3 batch_size: 4");
  Net net = Build({kPlainNet});
  EXPECT_THROW(Fit(&net, train, settings, {.should_stop = [] { return rank() == last(); }}),
               Interrupted);
  EXPECT_EQ(net.steps(), 1);

  const auto observe = [](const EpochResult& /*epoch*/) { Require(rank() != 1, "enough"); };
  EXPECT_EQ(Rejection([&] { Fit(&net, train, settings, {.on_epoch = observe}); }),
            "process 1: enough");
  EXPECT_EQ(net.steps(), 4);
  EXPECT_EQ(net.group(), nullptr);
}

TEST_F(Fitting, RefusesDifferentSamples) {
  const Samples train = {Random({12, 2}) + (rank() == 1 ? 1.0 : 0.0), Labels(12, 2)};
  Net net = Build({kPlainNet});
  EXPECT_THAT(Rejection([&] { Fit(&net, train, {}); }),
              testing::HasSubstr("process 1: its training data differs"));
  EXPECT_EQ(net.steps(), 0);
}

TEST_F(Launched, EachProcessDecodesAndHoldsItsShareOfTheImages) {
  constexpr size_t kImages = 11;
  const TempDir dir;
  std::vector<std::string> paths(kImages);
  for (size_t i = 0; i < kImages; ++i)
    paths[i] = dir.Write(fmt::format("{}.png", i), PngOf(Speckles(3, {4, 4}, i)));
  std::atomic<size_t> decoded = 0;
  ImageSource source(paths, {.channels = 3,
                             .size = {4, 4},
                             .resize = ParseResize("crop"),
                             .for_parts = false,
                             .skip_bad = false,
                             .advice = "",
                             .cache_bytes = world().ShareOf(kImages).size() * 48,
                             .group = &world(),
                             .inspect = [&](const auto&... /*image*/) { ++decoded; }});
  source.Join();
  EXPECT_EQ(decoded, world().ShareOf(kImages).size());

  for (const std::string& path : paths) std::filesystem::remove(path);
  for (int32_t row = 0; row < static_cast<int32_t>(kImages); ++row) {
    const auto read = [&] { return source.Read(std::vector{row}).at(0); };
    if (source.HolderOf(row) == rank()) {
      EXPECT_TRUE(Near(read(), TensorOf(Speckles(3, {4, 4}, row)).ToVector<double>()));
    } else {
      EXPECT_THAT(Rejection(read), testing::HasSubstr(paths[row]));
    }
  }
}

}  // namespace
}  // namespace singa::test
