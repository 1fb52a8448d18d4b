#include "group/launched/launched.h"

#include <algorithm>
#include <cmath>
#include <random>

namespace singa::test {

void Launched::SetUp() { ASSERT_GT(processes(), 1) << "start this program with local-mpirun -n 2"; }

Tensor Launched::Random(const Shape& shape) {
  std::mt19937 generator(++calls_);
  std::vector<double> values(Product(shape));
  for (double& value : values) value = std::ldexp(generator(), -31) - 1;
  return Tensor::From(shape, values);
}

Tensor Launched::Labels(size_t count, size_t classes) {
  std::vector<int32_t> labels(count);
  for (size_t i = 0; i < count; ++i) labels[i] = static_cast<int32_t>((i + i / 4) % classes);
  return Tensor::From({count}, labels);
}

Tensor Launched::Part(const Tensor& whole, const Share& share) {
  return SliceRows(whole, share.begin, share.end);
}

testing::AssertionResult Launched::SameInAll(const std::vector<Tensor>& tensors) {
  std::vector<Tensor> firsts;
  for (const Tensor& tensor : tensors) {
    firsts.push_back(tensor.empty() ? tensor : tensor.Clone());
    if (!tensor.empty()) world().Broadcast(&firsts.back());
  }
  return AllNear(tensors, firsts);
}

void Launched::ExpectNear(const Metrics& actual, const Metrics& expected, double tolerance) {
  EXPECT_EQ(actual.samples, expected.samples);
  EXPECT_NEAR(actual.loss, expected.loss, tolerance * std::max(1.0, expected.loss));
  EXPECT_EQ(actual.accuracy, expected.accuracy);
  for (const auto metric :
       {&Metrics::rmse, &Metrics::auc, &Metrics::f1, &Metrics::mae, &Metrics::r2})
    EXPECT_NEAR((actual.*metric).value_or(-1), (expected.*metric).value_or(-1), tolerance);
}

Net Twins::Build(const Recipe& recipe, uint64_t seed) {
  Net net(Parse<NetConf>(recipe.net),
          {.data_type = recipe.type, .seed = seed, .fuse = recipe.fuse});
  net.Compile(CreateOptimizer(Parse<OptimizerConf>(recipe.optimizer)),
              CreateLoss(Parse<LossConf>(recipe.loss)));
  return net;
}

// Only the first process's seed may count.
Twins::Pair Twins::PairOf(const Recipe& recipe, bool local_batchnorm) {
  Pair pair = {Build(recipe), Build(recipe, rank()), recipe.type == kFloat64 ? 1e-12 : 1e-5};
  pair.joined.SetGroup(Group::World(), local_batchnorm);
  return pair;
}

std::vector<Share> Twins::Shares() {
  return {world().ShareOf(13),       world().ShareOf(2 * processes()),
          world().ShareOf(5),        world().ShareOf(1),
          world().Place(4 * rank()), world().Place(rank() == last() ? 5 : 0)};
}

void Twins::ExpectAlike(const Pair& pair) {
  EXPECT_TRUE(AllNear(StateOf(pair.joined), StateOf(pair.alone), pair.tolerance));
  EXPECT_TRUE(SameInAll(StateOf(pair.joined)));
}

void Twins::ExpectSameTraining(const Recipe& recipe) {
  SCOPED_TRACE(recipe.net + '\n' + recipe.optimizer + '\n' + recipe.loss);
  world().Together([&] {
    Pair pair = PairOf(recipe);
    const std::vector<Tensor> before = StateOf(pair.alone);
    const Shape output = pair.alone.output_shape();
    for (const Share& share : Shares()) {
      SCOPED_TRACE(fmt::format("samples {} to {} of {}", share.begin, share.end, share.total));
      std::vector<Tensor> whole;
      std::vector<Tensor> own;
      for (const Shape& sample : pair.alone.input_shapes()) {
        whole.push_back(Random(WithBatch(share.total, sample)));
        own.push_back(Part(whole.back(), share));
      }
      const Tensor target = pair.alone.loss()->conf().type() == "mse"
                                ? Random(WithBatch(share.total, output))
                                : Labels(share.total, std::max<size_t>(Product(output), 2));
      pair.alone.Step(whole, target);
      pair.joined.Step(own, Part(target, share));
      ExpectNear(pair.joined.TakeMetrics(), pair.alone.TakeMetrics(), pair.tolerance);
      ExpectAlike(pair);
    }
    EXPECT_FALSE(AllNear(StateOf(pair.joined), before, 1e-4));
  });
}

}  // namespace singa::test
