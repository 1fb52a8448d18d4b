#include "support/sparse.h"

#include "core/tensor/sparse_ops.h"
#include "support/numeric.h"

namespace singa::test {
namespace {

TEST(SparseRows, KeepIndicesAndValuesExact) {
  SparseRows rows = {{{(1 << 24) + 1, 0.1}, {INT32_MAX}}, {}};
  rows.AddRow(rows.row(0));
  const Tensor packed = rows;
  ASSERT_EQ(packed.shape(0), 3);
  EXPECT_TRUE(FeaturesOf(packed, 1).empty());
  const std::span<const Feature> last = FeaturesOf(packed, 2);
  ASSERT_EQ(last.size(), 2);
  EXPECT_EQ(last[0].index, (1 << 24) + 1);
  EXPECT_EQ(last[0].value, 0.1);
  EXPECT_EQ(last[1].index, INT32_MAX);
  EXPECT_EQ(last[1].value, 1);
}

TEST(SparseRows, RefuseANegativeIndexAndStayAsTheyWere) {
  SparseRows rows = {{{1}}};
  EXPECT_EQ(Rejection([&] { rows.AddRow({{2}, {-1}}); }),
            "sparse row 1 has the index -1; indices count from 0");
  EXPECT_THROW(rows.row(1), InputError);
  rows.AddRow({{5}});
  EXPECT_EQ(rows.row(1).size(), 1);
  rows.Clear();
  EXPECT_EQ(Tensor(rows).shape(0), 0);
}

class SparseProducts : public DeviceTest {
 protected:
  Tensor Packed(const SparseRows& rows) const { return Tensor(rows).To(device()); }

  void Check(const SparseRows& rows, size_t inputs, size_t width) {
    SCOPED_TRACE(ToString({rows.size(), inputs, width}));
    const Tensor dense = MadeDense(rows, inputs);
    const auto exact = [&](const Tensor& x) { return x.To(dense.device()).AsType(kFloat64); };
    const Tensor weight = Random({inputs, width});
    const Tensor product = Mult(dense, exact(weight));
    for (const Tensor& start : {Tensor(), Random({width}), Random({rows.size(), width})}) {
      LeaveNaNs(product.shape(), device(), type());
      EXPECT_TRUE(Near(SparseProduct(Packed(rows), weight, start),
                       start.empty() ? product : product + exact(start), tolerance()));
    }
    const Tensor dy = Random(product.shape());
    LeaveNaNs(weight.shape(), device(), type());
    const Tensor dweight = SparseWeightGradient(Packed(rows), dy, inputs);
    EXPECT_TRUE(NearInNorm(dweight, ValuesOf(Mult(Transpose(dense), exact(dy)))));
    EXPECT_TRUE(SameBits(SparseWeightGradient(Packed(rows), dy, inputs), dweight));
  }
};
SINGA_DEVICE_SUITE(SparseProducts);

TEST_P(SparseProducts, EqualDenseOnesAtAnyWidth) {
  for (const size_t width : kAwkwardSizes) Check(RandomRows(7, 19, 5), 19, width);
  Check(RandomRows(3, 9, 8), 9, 256);
  Check(RandomRows(1, 1, 3), 1, 4);
}

TEST_P(SparseProducts, SplitLargeWork) { Check(RandomRows(131, 301, 20), 301, 68); }

TEST_P(SparseProducts, TakeEmptyRowsAndBatches) {
  const Tensor weight = Random({5, 2});
  for (const SparseRows& rows : {RandomRows(0, 5, 0), RandomRows(2, 5, 0)}) {
    const Tensor zeros({rows.size(), 2});
    EXPECT_TRUE(Near(SparseProduct(Packed(rows), weight, {}), zeros));
    EXPECT_TRUE(Near(SparseWeightGradient(Packed(rows), Random(zeros.shape()), 5), Values(10)));
  }
}

TEST_P(SparseProducts, ReadOnlyTheWeightsThatAreNamed) {
  const Tensor weight = Make({3, 1}, {kNaN, 2, kInf});
  EXPECT_TRUE(Near(SparseProduct(Packed({{{1, 3}}, {}}), weight, {}), {6, 0}));
}

TEST_P(SparseProducts, RefuseAnIndexOutsideTheWeight) {
  const Tensor rows = Packed({{{1}}, {{0}, {2}}});
  const Tensor ones = Make({2, 1}, {1, 1});
  if (!device()->is_host()) {
    EXPECT_TRUE(Near(SparseProduct(rows, ones, {}), {1, kNaN}));
    EXPECT_TRUE(Near(SparseWeightGradient(rows, ones, 2), {1, 1}));
    return;
  }
  EXPECT_EQ(Rejection([&] { SparseProduct(rows, ones, {}); }),
            "sparse row 1: the index 2 is outside the input, whose indices are 0 to 1");
  EXPECT_THROW(SparseWeightGradient(rows, ones, 2), InputError);
}

}  // namespace
}  // namespace singa::test
