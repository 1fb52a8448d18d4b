#include <cmath>

#include "singa-like/singa.h"
#include "support/confs.h"
#include "support/testing.h"

namespace singa::test {
namespace {

using testing::DoubleNear;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pointwise;

template <class T>
std::unique_ptr<T> SetUpLayer(size_t width, const std::string& settings) {
  auto layer = std::make_unique<T>();
  layer->Setup(Shape{width}, Parse<LayerConf>(settings));
  return layer;
}

Tensor Rows(size_t width, const std::vector<float>& values) {
  return Tensor::From({values.size() / width, width}, values);
}

TEST(ColumnsLayer, GivesAPiecewiseLinearFunctionWithEqualSharesInItsPieces) {
  auto layer = SetUpLayer<Columns>(1, "columns_conf { bins: 3 number_width: 1 }");
  EXPECT_TRUE(layer->has_even_bins());
  // The zeros take one edge, and the rest share the others: 0, 2, 4, 100.
  layer->FitBins(Rows(1, {0, 0, 0, 0, 1, 2, 3, 4, 5, 100}));
  EXPECT_FALSE(layer->has_even_bins());
  layer->param_values()[0].Detach().CopyData(
      Tensor::From({1, 3, 1}, std::vector{1.F, 10.F, 100.F}));
  const Tensor y = layer->Forward(kEval, Rows(1, {0, -9, 1, 3, 52, 100, 900}));
  const Tensor function = SliceOn(y, 1, 2, 1);
  EXPECT_THAT((function - SliceRows(function, 0, 1)).ToVector<double>(),
              Pointwise(DoubleNear(1e-4), {0.0, 0.0, 0.5, 6.0, 61.0, 111.0, 111.0}));
  EXPECT_THAT(SliceOn(y, 0, 1, 1).ToVector<double>(), ElementsAre(0, -9, 1, 3, 52, 100, 900));
}

TEST(ColumnsLayer, LooksUpCategoriesAndWords) {
  auto layer = SetUpLayer<Columns>(5, R"(columns_conf {
      category_width: 1 text_width: 1 plain: 1 category { position: 0 vocabulary: 2 }
      category { position: 4 vocabulary: 1 } text { position: 2 slots: 2 vocabulary: 2 } })");
  layer->param_values()[0].Detach().CopyData(Rows(1, {9, 1, 2, 9, 3}));
  layer->param_values()[1].Detach().CopyData(Rows(1, {9, 10, 20}));
  const Tensor x = Rows(5, {2, 0.5, 1, 2, 1, /**/ 0, 7, 2, 0, 0, /**/ 1, 0, 0, 0, 1});
  EXPECT_THAT(layer->Forward(kEval, x).ToVector<double>(),
              Pointwise(DoubleNear(1e-5), std::vector<double>{0.5, 2, 3, 30 / std::sqrt(2), /**/ 7,
                                                              0, 0, 20, /**/ 0, 1, 3, 0}));
  EXPECT_THAT(layer->Forward(kEval, Rows(5, {4, 7, -1, 3, 2})).ToVector<double>(),
              ElementsAre(7, 0, 0, 0));
  EXPECT_EQ(layer->param_specs(1).regularizer().coefficient(), ColumnsConf().vector_l2());
}

TEST(ColumnsLayer, RefusesPositionsThatMakeNoSense) {
  EXPECT_THAT(Rejection([] { SetUpLayer<Columns>(2, "columns_conf { plain: 2 }"); }),
              HasSubstr("a row has only 2 values"));
  EXPECT_THAT(Rejection([] {
                SetUpLayer<Columns>(2, "columns_conf { plain: 1 category { position: 1 } }");
              }),
              HasSubstr("twice"));
}

TEST(EnsembleLayer, TrainsOneMemberOnEachSampleAndPredictsTheirMean) {
  auto layer = SetUpLayer<Ensemble>(3, "ensemble_conf { members: 2 hidden: 16 num_output: 1 }");
  const Tensor x = Tile(Rows(3, {0.3, -1, 2}), {400, 1});
  const Tensor members = layer->Forward(kTrain, x);
  const double low = Min(members).Item();
  const double high = Max(members).Item();
  ASSERT_GT(high - low, 1e-3);
  const double lows = Sum(members < low + 1e-5);
  EXPECT_EQ(lows + Sum(members > high - 1e-5), 400);
  EXPECT_NEAR(lows, 200, 50);
  EXPECT_THAT(layer->Forward(kEval, x).ToVector<double>(),
              Each(DoubleNear((low + high) / 2, 1e-6)));
}

}  // namespace
}  // namespace singa::test
