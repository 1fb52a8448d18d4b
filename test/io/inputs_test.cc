#include "io/inputs.h"

#include "io/fixtures.h"

namespace singa::test {
namespace {

TEST(FitSamples, ReshapesWhatIsUnambiguous) {
  const Warnings warnings;
  for (const auto& [from, to] : std::vector<std::pair<Shape, Shape>>{{{2, 3}, {1, 2, 3}},
                                                                     {{2, 3}, {6}},
                                                                     {{6}, {1, 2, 3}},
                                                                     {{2, 3, 1}, {1, 2, 3}},
                                                                     {{3, 3, 3}, {3, 3, 3}},
                                                                     {{}, {1}}}) {
    EXPECT_TRUE(Near(FitSamples(Counting(WithBatch(2, from)), to), Counting(WithBatch(2, to))));
  }
  EXPECT_THAT(warnings.messages(), IsEmpty());
  EXPECT_TRUE(Near(FitSamples(Counting({1, 12}), {3, 2, 2}), Counting({1, 3, 2, 2})));
  EXPECT_THAT(warnings.messages(), ElementsAre(HasSubstr("channels first")));
}

TEST(FitSamples, MovesChannelsFromLastToFirst) {
  EXPECT_TRUE(
      Near(FitSamples(Counting({1, 2, 2, 3}), {3, 2, 2}), {0, 3, 6, 9, 1, 4, 7, 10, 2, 5, 8, 11}));
  EXPECT_TRUE(Near(FitSamples(Counting({1, 1, 2, 3}), {3, 1, 2}), {0, 3, 1, 4, 2, 5}));
}

TEST(FitSamples, RefusesTheRest) {
  EXPECT_THAT(Rejection([] { FitSamples(Counting({5, 3, 2}), {1, 2, 3}); }),
              HasSubstr("transpose"));
  EXPECT_THAT(Rejection([] { FitSamples(Counting({2, 3}), {1, 2, 3}); }), HasSubstr("first axis"));
  EXPECT_THAT(Rejection([] { FitSamples(Counting({5, 7}), {6}); }),
              AllOf(HasSubstr("[6]"), HasSubstr("[5, 7]")));
  EXPECT_THAT(Rejection([] { FitSamples(Tensor(), {6}); }), HasSubstr("no tensor"));
}

using PreprocessorOn = DeviceTest;

TEST_P(PreprocessorOn, ScalesEachChannelAndLeavesItsInput) {
  const Net net = LinearNet({2, 1, 2}, 2, {.device = device(), .data_type = type()});
  const Preprocessor preprocess(Parse<Preprocessing>("mean: [1, 4] std: [2, 0.5]"), net);
  for (const DataType stored_type : {kUChar, kInt, kFloat32, kFloat64}) {
    const Tensor stored = Counting({2, 2, 1, 2}, stored_type).To(device());
    const Tensor x = preprocess(stored);
    EXPECT_TRUE(Near(x, {-0.5, 0, -4, -2, 1.5, 2, 4, 6}));
    EXPECT_EQ(x.data_type(), type());
    EXPECT_TRUE(Near(stored, Counting({2, 2, 1, 2})));
  }
}

TEST_P(PreprocessorOn, CentresLargeIntegersBeforeRounding) {
  const Net net = LinearNet({2}, 2, {.device = device(), .data_type = type()});
  const Preprocessor preprocess(Parse<Preprocessing>("mean: 1700000002"), net);
  EXPECT_TRUE(Near(preprocess(Tensor::From<int>({1, 2}, {1700000001, 1700000005})), {-1, 3}));
}

SINGA_DEVICE_SUITE(PreprocessorOn);

TEST(ModelInfo, MustSuitTheNet) {
  const auto refusal = [](const char* text) {
    return Rejection([&] { RequireSuits(Parse<ModelInfo>(text), LinearNet({3, 2, 2}, 2)); });
  };
  EXPECT_THAT(refusal("preprocessing { mean: [1, 2] }"), HasSubstr("mean has 2 values"));
  EXPECT_THAT(refusal("preprocessing { std: 0 }"), HasSubstr("above 0"));
  EXPECT_THAT(refusal("preprocessing { mean: nan }"), HasSubstr("mean"));
  EXPECT_THAT(refusal("class_name: ['a', 'b', 'c']"), HasSubstr("3 class names"));
}

}  // namespace
}  // namespace singa::test
