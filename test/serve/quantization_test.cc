#include "serve/quantization.h"

#include "core/tensor/int8_ops.h"
#include "serve/output_change.h"
#include "singa-like/core/random.h"
#include "singa-like/core/tensor_index.h"
#include "singa-like/io/model.h"
#include "singa-like/io/model_file.h"
#include "singa-like/model/evaluator.h"
#include "singa-like/train/interchange.h"
#include "support/instruction_sets.h"
#include "support/models.h"
#include "train/report/summary.h"

namespace singa::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr const char* kResidualNet = R"(
  input { shape: [3, 12, 12] }
  layer { name: "stem" type: "convolution" convolution_conf { num_output: 48 kernel_size: 3 pad: 1 } }
  layer { type: "batchnorm" } layer { type: "relu" }
  layer { name: "pool" type: "pooling" pooling_conf { pool: MAX kernel_size: 2 stride: 2 } }
  layer { type: "convolution" convolution_conf { num_output: 48 kernel_size: 3 pad: 1 group: 48 } }
  layer { type: "clip" clip_conf { min: -1 max: 6 } }
  layer { type: "convolution" convolution_conf { num_output: 48 kernel_size: 3 pad: 1 bias_term: false } }
  layer { name: "norm" type: "batchnorm" }
  layer { type: "add" input: ["norm", "pool"] }
  layer { type: "convolution" convolution_conf { num_output: 64 kernel_size: 3 } }
  layer { type: "prelu" }
  layer { name: "out" type: "dense" dense_conf { num_output: 10 } })";

constexpr const char* kTiedTransformer = R"(
  input { shape: 4 }
  layer { name: "tokens" type: "embedding" embedding_conf { vocabulary: 50 num_output: 32 positions: 9 } }
  layer { type: "transformer" transformer_conf { num_layers: 2 num_heads: 2 causal: true lora { rank: 2 } } }
  layer { type: "dense" dense_conf { axis: -1 tie: "tokens" } })";

constexpr const char* kEngine = R"(
  input { name: "mover" shape: 50 }
  input { name: "waiter" shape: 50 }
  layer { name: "us" type: "diff_dense" input: "mover" dense_conf { num_output: 37 } }
  layer { name: "them" type: "diff_dense" input: "waiter" dense_conf { num_output: 37 } share: "us" }
  layer { type: "concat" input: ["us", "them"] }
  layer { type: "clip" clip_conf { min: 0 max: 1 } }
  layer { type: "dense" dense_conf { num_output: 9 bias_term: false } }
  layer { type: "relu" }
  layer { type: "dense" dense_conf { num_output: 1 } })";

// No vector keeps its start of all zeros or ones.
Model FloatModel(const char* conf, const NetOptions& options = {}) {
  Net net(Parse<NetConf>(conf), options);
  for (uint64_t seed = 0; NetParam & param : net.params()) {
    if (param.value.nDim() == 1 || param.name.ends_with("lora_b.weight"))
      param.value += (UniformImages(param.value.shape(), ++seed) * 0.2).AsType(net.data_type());
  }
  return Model::Of(std::move(net));
}

Tensor SomeImages(uint64_t seed) { return UniformImages({6, 3, 12, 12}, seed); }

TEST(Quantization, ACalibratedNetIsNearItsOriginalInAQuarterOfTheSize) {
  const Model model = FloatModel(kResidualNet);
  const Model small = model.Quantize({SomeImages(1)});
  EXPECT_LT(CompareOutputs(model, small, {SomeImages(2)}).relative_error, 0.04);
  EXPECT_THAT(FloatLayersOf(small.net()), ElementsAre());
  EXPECT_LT(SaveNetToBytes(small.net()).size(), 0.29 * SaveNetToBytes(model.net()).size());
  for (const char* layer : {"stem", "pool", "norm"}) {
    const Tensor exact = model.Predict(SomeImages(2), layer).AsType(kFloat64);
    EXPECT_LT(RelativeError(small.Predict(SomeImages(2), layer), exact), 0.04) << layer;
  }
}

TEST(Quantization, GivesTheSameBitsFromItsFileOnEveryInstructionSetAndInAnyBatch) {
  const Model small = FloatModel(kResidualNet).Quantize({SomeImages(1)});
  const std::string file = SaveNetToBytes(small.net());
  EXPECT_THAT(file, HasSubstr(R"("singa_like_format":"2")"));
  const Tensor y = small.Predict(SomeImages(2));
  for (const char* set : kInstructionSets) {
    const Net net = LoadNetFromBytes(file, {.device = CpuLimitedTo(set, {.threads = 3})}).net;
    EXPECT_TRUE(SameBits(net.Predict(SomeImages(2)), y)) << set;
    EXPECT_TRUE(SameBits(net.Predict(SliceRows(SomeImages(2), 4, 5)), SliceRows(y, 4, 5))) << set;
  }
}

TEST(Quantization, LayersOneByOneGiveNearlyWhatTheFusedOnesDo) {
  const Model fused = FloatModel(kResidualNet).Quantize({SomeImages(1)});
  const Model plain = FloatModel(kResidualNet, {.fuse = false}).Quantize({SomeImages(1)});
  EXPECT_LT(CompareOutputs(fused, plain, {SomeImages(2)}).relative_error, 0.02);
}

TEST(Quantization, WithoutSamplesConvolutionsComputeInFloat) {
  const Warnings warnings;
  const Model model = FloatModel(kResidualNet, {.data_type = kFloat64});
  const Model small = model.Quantize();
  EXPECT_THAT(warnings.messages(), ElementsAre(HasSubstr("compute in float32")));
  EXPECT_EQ(FloatLayersOf(small.net()).size(), 4);
  EXPECT_LT(CompareOutputs(model, small, {SomeImages(2)}).relative_error, 0.02);
}

TEST(Quantization, ATransformerNeedsNoSamplesAndKeepsItsTie) {
  const Model model = FloatModel(kTiedTransformer);
  const Model small = Model::FromBytes(SaveNetToBytes(model.Quantize().net()), {.device = "cpu"});
  const Tensor ids = Tensor::From({2, 4}, std::vector{1, 7, 49, 0, 3, 3, 20, 8});
  EXPECT_LT(CompareOutputs(model, small, {ids}).relative_error, 0.02);
  size_t matrices = 0;
  for (const NetParam& param : small.net().params()) matrices += param.value.data_type() == kInt8;
  EXPECT_EQ(matrices, 1 + (2 * 6));
}

TEST(Quantization, LeavesLayersWithoutAnInt8FormInFloat) {
  const Model model = FloatModel(R"(
    input { shape: [5, 6] }
    layer { name: "rnn" type: "rnn" rnn_conf { hidden_size: 8 } }
    layer { name: "a" type: "dense" dense_conf { num_output: 8 } }
    layer { name: "b" type: "dense" dense_conf { num_output: 8 } }
    layer { name: "c" type: "dense" dense_conf { num_output: 8 }
            param { tie: "b.weight" tie_transposed: true } })");
  const Model small = model.Quantize();
  EXPECT_THAT(FloatLayersOf(small.net()), ElementsAre("rnn", "b", "c"));
  EXPECT_LT(CompareOutputs(model, small, {UniformImages({4, 5, 6}, 1)}).relative_error, 0.02);
}

TEST(Quantization, ALayerThatReadsRawFeaturesNeedsThemToBeOfLikeSize) {
  const Model model = FloatModel(R"(
    input { shape: 4 }
    layer { type: "dropout" }
    layer { name: "first" type: "dense" dense_conf { num_output: 8 } }
    layer { type: "dense" dense_conf { num_output: 3 } })");
  const Tensor alike = UniformImages({50, 4}, 1);
  const Tensor unlike = alike * Tensor::From({4}, std::vector{1.0F, 5000.0F, 4000.0F, 3000.0F});
  const Warnings warnings;
  EXPECT_THAT(FloatLayersOf(model.Quantize({alike}).net()), testing::IsEmpty());
  EXPECT_THAT(FloatLayersOf(model.Quantize({unlike}).net()), ElementsAre("first"));
  EXPECT_THAT(FloatLayersOf(model.Quantize().net()), ElementsAre("first"));
  EXPECT_THAT(warnings.messages(), ElementsAre(HasSubstr("\"first\""), HasSubstr("\"first\"")));
}

TEST(Quantization, WarnsOfAModelThatIsFarFromItsOriginal) {
  const Warnings warnings;
  WarnIfFar({.relative_error = 0.03, .agreement = 0.99});
  WarnIfFar({.relative_error = 0.03, .agreement = 0.5});
  WarnIfFar({.relative_error = 0.4});
  EXPECT_THAT(warnings.messages(), ElementsAre(HasSubstr("50%"), HasSubstr("40%")));
}

TEST(Quantization, AConvolutionThatSawOnlyZerosComputesInFloat) {
  const Warnings warnings;
  const Model small = FloatModel(kResidualNet).Quantize({SomeImages(1) * 0});
  EXPECT_THAT(FloatLayersOf(small.net()), ElementsAre("stem"));
  EXPECT_THAT(warnings.messages(), testing::Contains(HasSubstr("0 for every sample")));
}

TEST(Quantization, FiltersThatCompareTheColoursOfGreyImagesStayInFloat) {
  const Model model = FloatModel(kResidualNet);
  Tensor weight = model.net().params()[0].value;
  weight -= Mean(weight, 1, kKeepAxes) * 0.98;
  const Tensor grey = Mean(SomeImages(1), 1, kKeepAxes) + (SomeImages(1) * 0);
  EXPECT_THAT(FloatLayersOf(model.Quantize({grey}).net()), ElementsAre("stem"));
  EXPECT_THAT(FloatLayersOf(model.Quantize({SomeImages(1)}).net()), testing::IsEmpty());
}

TEST(Quantization, RefusesWhatNeedsTheFloatModel) {
  const TempDir folder;
  const Model model = FloatModel(kResidualNet);
  const Model small = model.Quantize({SomeImages(1)});
  EXPECT_THAT(Rejection([&] { small.Quantize(); }), HasSubstr("int8 already"));
  EXPECT_THAT(Rejection([&] { model.Quantize({SomeImages(1) * kInf}); }), HasSubstr("\"stem\""));
  EXPECT_THAT(Rejection([&] { Export(small.net(), {}, folder / "x.onnx"); }), HasSubstr("int8"));
  Net copy = small.net().Clone();
  CompileWith(copy, "type: 'sgd'");
  EXPECT_THAT(Rejection([&] { copy.TrainOnBatch(SomeImages(1), Tensor({6}, kInt)); }),
              HasSubstr("only predicts"));
  SaveNet(small.net(), folder / "small.safetensors");
  Net fresh = model.net().Clone();
  EXPECT_THAT(Rejection([&] { InitFrom(folder / "small.safetensors", &fresh); }),
              HasSubstr("quantised"));
  SaveNet(model.net(), folder / "float.safetensors");
  EXPECT_THAT(Rejection([&] { InitFrom(folder / "float.safetensors", &copy); }),
              HasSubstr("the net is quantised"));
  EXPECT_EQ(Summarize(small.net()).parameters, Summarize(model.net()).parameters);
}

TEST(Quantization, SaysWhyItRefusesTheNetForATable) {
  const Model model = FloatModel(R"(
    input { shape: 4 }
    layer { type: "columns" }
    layer { type: "ensemble" ensemble_conf { members: 2 hidden: 8 num_output: 1 } })");
  EXPECT_THAT(Rejection([&] { model.Quantize(); }), HasSubstr("or an ensemble"));
}

TEST(Quantization, RoundingKeepsTheSumOfAFiltersTaps) {
  const Tensor weight = UniformImages({20, 7, 3, 3}, 1);
  const Int8Weight rounded = QuantizeWeight(weight, true);
  const Tensor errors = (rounded.Widened() - weight) / Reshape(rounded.scale, {20, 1, 1, 1});
  EXPECT_LT(Max(Abs(errors)).Item(), 1);
  EXPECT_LT(Max(Abs(Sum(errors, {2, 3}))).Item(), 0.501);
  EXPECT_LE(Max(LargestPairSums(rounded.values)).Item(), 128);
}

TEST(Quantization, TheBestRangeLeavesOutARareOutlierAndKeepsABound) {
  Histogram histogram;
  const Tensor usual = Clip(UniformImages({1'000'000}, 1) * 8, 0, 6);
  for (int i = 0; i < 100; ++i) histogram.Add(usual);
  EXPECT_EQ(histogram.BestRange(), std::pair(0.0, 6.0));
  histogram.Add(Full({1}, 12));
  EXPECT_LT(histogram.BestRange().second, 8);
}

TEST(Quantization, AnEvaluatorsUpdatesAreExactAndAgreeWithTheNet) {
  const Model model = FloatModel(kEngine);
  const Model small = model.Quantize({SparseRows{{{3}, {17}}}, SparseRows{{{8}, {9, 2}}}});
  Evaluator evaluator(small.net());
  Evaluator::State updated = evaluator.NewState();
  Evaluator::State refreshed = updated;
  Evaluator::State other = updated;
  evaluator.Refresh({{8}, {9, 2}}, &other);
  evaluator.Refresh({{3}, {17}}, &updated);
  for (int32_t i = 0; i < 1000; ++i)
    evaluator.Update(updated, {{(17 + i) % 50, -1}, {(18 + i) % 50, 1}}, &updated);
  evaluator.Refresh({{3}, {17}}, &refreshed);
  const double score = evaluator.Evaluate(updated, other);
  EXPECT_EQ(score, evaluator.Evaluate(refreshed, other));

  const std::vector<Tensor> rows = {SparseRows{{{3}, {17}}}, SparseRows{{{8}, {9, 2}}}};
  EXPECT_EQ(score, small.Predict(rows).Item());
  EXPECT_NEAR(score, model.Predict(rows).Item(), 0.02);

  EXPECT_THAT(Rejection([&] { evaluator.Update(updated, {{3, 0.5}}, &updated); }),
              HasSubstr("whole numbers"));
  EXPECT_THAT(Rejection([&] { evaluator.Update(updated, {{3, 9000}}, &updated); }),
              HasSubstr("int16"));
  evaluator.Update(updated, {{3, 9000}, {3, -9000}}, &updated);
  EXPECT_EQ(score, evaluator.Evaluate(updated, other));
}

}  // namespace
}  // namespace singa::test
