#include "data/dataset.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <limits>

#include "data/array/file.h"
#include "data/batches.h"
#include "data/formats.h"
#include "io/fixtures.h"

namespace singa::test {
namespace {

using testing::DoubleNear;

class DatasetFiles : public testing::Test {
 protected:
  Dataset Load(const Tensor& x, const Tensor& y, const Shape& sample = {}) const {
    WriteNpy(dir_ / "x.npy", x);
    WriteNpy(dir_ / "y.npy", y);
    return Dataset::Load(dir_ / "x.npy", dir_ / "y.npy", sample);
  }

  TempDir dir_;
};

TEST_F(DatasetFiles, KeepsTheStoredTypeAndFindsTheShape) {
  const Tensor images = Counting({2, 3, 4}, kUChar);
  const Dataset data = Load(images, Counting({2}));
  EXPECT_EQ(data.sample_shape(), (Shape{1, 3, 4}));
  EXPECT_EQ(data.source().tensor().data_type(), kUChar);
  EXPECT_EQ(Load(images, Counting({2}), {12}).sample_shape(), Shape{12});
  EXPECT_EQ(Load(Counting({2}), Counting({2})).sample_shape(), Shape{1});
  EXPECT_EQ(Load(Counting({2, 3, 5, 5}), Counting({2})).sample_shape(), (Shape{3, 5, 5}));
}

TEST_F(DatasetFiles, NeverMisreadsChannelsLastImages) {
  const Warnings warnings;
  const Tensor images = Counting({2, 5, 6, 3});
  const Tensor expected = Transpose(images, {0, 3, 1, 2});
  EXPECT_TRUE(Near(Load(images, Counting({2}), {3, 5, 6}).source().tensor(), expected));
  EXPECT_THAT(warnings.messages(), IsEmpty());
  const Dataset guessed = Load(images, Counting({2}));
  EXPECT_TRUE(Near(guessed.source().tensor(), expected));
  EXPECT_THAT(warnings.messages(), ElementsAre(HasSubstr("channels last")));
  // A flat input gets the file's order, as it does in prediction.
  EXPECT_TRUE(Near(guessed.For(LinearNet({90}, 2)).source().tensor(), Counting({2, 90})));
}

TEST_F(DatasetFiles, TakesLabelsOrRowsOfValues) {
  const Net net = LinearNet({2}, 3);
  for (const Tensor& labels : {Counting({3}, kUChar), Counting({3}), Counting({3, 1}, kFloat64)}) {
    const Tensor targets = Load(Counting({3, 2}), labels).For(net).targets();
    EXPECT_EQ(targets.data_type(), kInt);
    EXPECT_TRUE(Near(targets, Counting({3})));
  }
  const Tensor rows = Load(Counting({2, 2}), Counting({2, 3}, kInt)).For(net).targets();
  EXPECT_EQ(rows.data_type(), kFloat32);
  EXPECT_TRUE(Near(rows, Counting({2, 3})));
}

TEST_F(DatasetFiles, NamesTheFileAndTheRow) {
  const auto refusal = [&](const Tensor& x, const Tensor& y) {
    return Rejection([&] { Load(x, y).For(LinearNet({2}, 3)); });
  };
  const Tensor x = Counting({3, 2});
  const Tensor y = Counting({3});
  const float inf = std::numeric_limits<float>::infinity();
  EXPECT_THAT(refusal(x, Counting({2})),
              HasSubstr(fmt::format("3 samples in {}, but 2 labels in {}", dir_ / "x.npy",
                                    dir_ / "y.npy")));
  EXPECT_THAT(refusal(Counting({0, 2}), y), HasSubstr("x.npy: expected at least one sample"));
  EXPECT_THAT(refusal(Counting({}), y), HasSubstr("a single number"));
  EXPECT_THAT(refusal(Counting({3, 5}), y), HasSubstr("x.npy: expected samples of shape [2]"));
  EXPECT_THAT(refusal(Tensor::From<float>({3, 2}, {0, 0, 0, inf, 0, 0}), y),
              HasSubstr("x.npy: row 2: expected finite numbers, but value 2 is infinite"));
  EXPECT_THAT(refusal(x, Counting({3, 2})), HasSubstr("y.npy: expected a label"));
  for (const double label : {3.0, -1.0, 0.5, 1e12, std::nan("")}) {
    EXPECT_THAT(refusal(x, Tensor::From<double>({3}, {0, 1, label})),
                AllOf(HasSubstr("y.npy: "), HasSubstr("row 3")));
  }
  EXPECT_THAT(Rejection([&] { Load(x, y).For(LinearNet({2}, 1)); }), HasSubstr("y.npy: row 2"));
}

RowSplit SplitOf(const Tensor& targets, double fraction, uint64_t seed, bool classifies = false) {
  DataConf conf;
  conf.set_validation_fraction(fraction);
  return FitRequest{conf, {}, classifies, seed}.Split(targets);
}

TEST(Dataset, SplitsByTheSeed) {
  const Dataset all(Counting({50}), Counting({50}, kInt));
  const RowSplit split = SplitOf(all.targets(), 0.2, 1);
  const Dataset validation = all.Subset(split.validation);
  EXPECT_EQ(validation.size(), 10U);
  EXPECT_TRUE(Near(validation.Read(0, 10)[0], validation.targets().ToVector<double>()));
  std::vector<int> rows = split.train;
  rows.insert(rows.end(), split.validation.begin(), split.validation.end());
  std::ranges::sort(rows);
  EXPECT_EQ(rows, all.targets().ToVector<int>());

  EXPECT_EQ(SplitOf(all.targets(), 0.2, 1).validation, split.validation);
  EXPECT_NE(SplitOf(all.targets(), 0.2, 2).validation, split.validation);
  EXPECT_THAT(Rejection([&] { SplitOf(all.targets(), 0.001, 1); }), HasSubstr("for validation"));
  EXPECT_THAT(Rejection([&] { SplitOf(all.targets(), 0.999, 1); }), HasSubstr("for training"));
}

TEST(Dataset, SplitsEachClassAlike) {
  std::vector<int32_t> labels(100, 0);
  labels.insert(labels.end(), 14, 1);
  labels.insert(labels.end(), 6, 2);
  labels.push_back(3);
  for (uint64_t seed = 0; seed < 5; ++seed) {
    std::vector<int> counts(4);
    for (const int32_t row :
         SplitOf(Tensor::From({labels.size()}, labels), 0.2, seed, true).validation)
      ++counts[labels[row]];
    EXPECT_THAT(counts, ElementsAre(20, 3, 1, 0));
  }
}

TEST(RunAhead, GivesResultsInAnyOrderAndErrorsInTheirTurn) {
  std::atomic<size_t> furthest = 0;
  RunAhead<size_t> squares(1000, 4, [&](size_t i) {
    if (i > 100) furthest = i;
    Require(i != 3, "three");
    return i * i;
  });
  for (const size_t i : {0, 1, 2, 7, 8, 4}) EXPECT_EQ(squares.Get(i), i * i);
  EXPECT_EQ(Rejection([&] { squares.Get(3); }), "three");
  EXPECT_EQ(furthest, 0);
  EXPECT_EQ(squares.Get(999), 998001);
}

TEST(Dataset, FitsEachChannelOrColumn) {
  const Preprocessing images = Dataset(Counting({2, 2, 1, 2}, kUChar), {}).FitStandardization();
  EXPECT_THAT(images.mean(), ElementsAre(2.5, 4.5));
  EXPECT_THAT(images.std(), ElementsAre(std::sqrt(4.25), std::sqrt(4.25)));

  // A constant that no sum of doubles reproduces, and a small spread around a large mean.
  const Tensor rows = Tensor::From<double>({3, 2}, {0.1, 1e9 - 1, 0.1, 1e9, 0.1, 1e9 + 1});
  const Preprocessing columns = Dataset(rows, {}).FitStandardization();
  EXPECT_THAT(columns.mean(), ElementsAre(0.1, 1e9));
  EXPECT_THAT(columns.std(), ElementsAre(1e30, DoubleNear(std::sqrt(2.0 / 3), 1e-15)));
  EXPECT_THAT(Rejection([&] { Dataset(rows * 1e290, {}).FitStandardization(); }),
              HasSubstr("column 2 are too large"));
}

using BatchesOn = DeviceTest;

TEST_P(BatchesOn, CoverEachEpochInASeededOrder) {
  const Dataset data(Counting({23}, kUChar), Counting({23}, kUChar));
  const Net net = LinearNet({1}, 23, {.device = device(), .data_type = type()});
  const auto preprocessing = Parse<ModelInfo>("preprocessing { mean: 3 std: 2 }");
  const auto order = [&](const BatchOptions& options, uint32_t epoch) {
    Batches batches(data, preprocessing, net, options);
    batches.Get(epoch + 1, 0);  // What came before does not matter.
    std::vector<int> rows;
    for (size_t i = 0; i < batches.count(); ++i) {
      const Batch batch = batches.Get(epoch, i);
      EXPECT_EQ(batch.inputs[0].shape(), (Shape{std::min(options.size, 23 - rows.size()), 1}));
      EXPECT_EQ(batch.inputs[0].device(), device());
      EXPECT_TRUE(Near((batch.inputs[0] * 2) + 3, batch.target.ToVector<double>()));
      for (const int row : batch.target.ToVector<int>()) rows.push_back(row);
    }
    return rows;
  };
  EXPECT_EQ(order({.size = 5, .shuffle = false}, 1), Counting({23}).ToVector<int>());
  EXPECT_EQ(order({.size = 5, .seed = 8}, 2), Permutation(23, 8, 2));
  EXPECT_EQ(order({.size = 100, .seed = 8}, 0), Permutation(23, 8, 0));
  EXPECT_THAT(Rejection([&] { order({.size = 0}, 0); }), HasSubstr("batch_size"));
}

SINGA_DEVICE_SUITE(BatchesOn);

}  // namespace
}  // namespace singa::test
