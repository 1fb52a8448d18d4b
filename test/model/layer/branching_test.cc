// concat, slice and split.
#include "support/models.h"

namespace singa::test {
namespace {

using testing::HasSubstr;

class Branching : public ModelTest {
 protected:
  std::shared_ptr<Layer> MakeConcat(const std::vector<Shape>& samples, int axis) const {
    return SetUpLayer("concat", fmt::format("concat_conf {{ axis: {} }}", axis), samples, device(),
                      type());
  }
};
SINGA_DEVICE_SUITE(Branching);

TEST_P(Branching, ConcatAndSliceUndoEachOther) {
  const Tensor whole = Make({2, 2, 2}, Counting(8));
  const std::vector<std::vector<Tensor>> pieces = {
      {Make({1, 2, 2}, {0, 1, 2, 3}), Make({1, 2, 2}, {4, 5, 6, 7})},
      {Make({2, 1, 2}, {0, 1, 4, 5}), Make({2, 1, 2}, {2, 3, 6, 7})},
      {Make({2, 2, 1}, {0, 2, 4, 6}), Make({2, 2, 1}, {1, 3, 5, 7})}};
  for (const int axis : {0, 1, 2, -1, -2}) {
    SCOPED_TRACE(axis);
    const std::vector<Tensor>& parts = pieces[(axis + 3) % 3];
    const auto concat = MakeConcat(std::vector(2, SampleShape(parts[0].shape())), axis);
    EXPECT_EQ(concat->GetOutputSampleShape(), (Shape{2, 2}));
    EXPECT_TRUE(AllNear(concat->Forward(kTrain, parts), {whole}));
    EXPECT_TRUE(AllNear(concat->Backward(kTrain, std::vector{whole}).first, parts));

    const auto slice =
        MakeLayer("slice", {2, 2}, fmt::format("slice_conf {{ axis: {} slice_point: 1 }}", axis));
    const std::vector<Tensor> cut = slice->Forward(kTrain, std::vector{whole});
    EXPECT_TRUE(AllNear(cut, parts));
    EXPECT_TRUE(cut[1].is_contiguous());
    EXPECT_TRUE(AllNear(slice->Backward(kTrain, parts).first, {whole}));
  }
}

TEST_P(Branching, ConcatKeepsImagesChannelsLast) {
  const std::vector images(2, ChannelsLast(Random({2, 3, 2, 2})));
  const Tensor y = MakeConcat({{3, 2, 2}, {3, 2, 2}}, 1)->Forward(kEval, images)[0];
  EXPECT_TRUE(y.has_strides(ChannelsLastStrides({2, 6, 2, 2})));
}

TEST_P(Branching, ANetReadsPiecesByNameAndSomeMayGoUnread) {
  Net net = MakeNet(R"(
    input { shape: 4 }
    layer { name: "cut" type: "slice" slice_conf { slice_point: [1, 2] } }
    layer { name: "twice" type: "split" input: "cut:2" }
    layer { type: "concat" input: ["twice:1", "cut", "twice"] })");
  EXPECT_TRUE(Near(net.Forward(kTrain, Make({1, 4}, {1, 2, 3, 4})), {3, 4, 1, 3, 4}));
  EXPECT_TRUE(Near(net.Backward(Make({1, 5}, {1, 2, 5, 10, 20}), true)[0], {5, 0, 11, 22}));
}

TEST_P(Branching, RejectsWhatCannotWork) {
  const auto slice_error = [&](const std::string& settings) {
    return SetupError("slice", {4, 2}, "slice_conf {" + settings + "}");
  };
  EXPECT_THAT(slice_error(""), HasSubstr("needs slice_conf.slice_point"));
  EXPECT_THAT(slice_error("slice_point: 0"), HasSubstr("must rise"));
  EXPECT_THAT(slice_error("slice_point: [2, 2]"), HasSubstr("must rise"));
  EXPECT_THAT(slice_error("slice_point: [1, 4]"), HasSubstr("below 4"));
  EXPECT_THAT(slice_error("slice_point: 1 axis: 3"), HasSubstr("[-2, 2]"));
  EXPECT_THAT(slice_error("slice_point: 1 axis: -3"), HasSubstr("[-2, 2]"));
  EXPECT_THAT(SetupError("split", {2}, "split_conf { output_size: 0 }"), HasSubstr("output_size"));

  EXPECT_THAT(Rejection([&] { MakeConcat({{2, 3}, {2, 4}}, 1); }), HasSubstr("[2, 3] and [2, 4]"));
  EXPECT_THAT(Rejection([&] { MakeConcat({{2, 3}, {2}}, 2); }), HasSubstr("[2, 3] and [2]"));
  EXPECT_THAT(Rejection([&] { MakeConcat({{2, 3}, {2, 4}}, 0); }), HasSubstr("one shape"));
  const auto concat = MakeConcat({{2, 1}, {3, 1}}, 1);
  const Tensor x = Random({2, 2, 1});
  EXPECT_THAT(Rejection([&] { concat->Forward(kEval, x); }), HasSubstr("2 inputs, got 1"));
  EXPECT_THAT(Rejection([&] { concat->Forward(kEval, {x, Random({1, 3, 1})}); }),
              HasSubstr("only on axis 1"));
  EXPECT_THAT(Rejection([&] { concat->Forward(kEval, {x, x.AsType(kInt)}); }), HasSubstr("AsType"));
  EXPECT_THAT(Rejection([&] {
                MakeNet("input { shape: 4 } layer { type: 'concat' concat_conf { axis: 0 } }");
              }),
              HasSubstr("layer \"concat1\" (concat): axis 0 is the batch"));
}

TEST_P(Branching, ALayerOfOneInputRejectsSeveralShapes) {
  for (const char* name : {"dense", "relu", "split"}) {
    EXPECT_THAT(
        Rejection([&] { SetUpLayer(name, "", std::vector(2, Shape{3}), device(), type()); }),
        HasSubstr("takes one input, got 2"));
  }
}

}  // namespace
}  // namespace singa::test
