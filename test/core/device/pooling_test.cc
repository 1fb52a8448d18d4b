#include <algorithm>

#include "singa-like/core/nn_ops.h"
#include "support/numeric.h"

namespace singa::test {
namespace {

// The part of a window, along one axis, that lies in the image.
struct PooledSpan {
  size_t begin, end;
  size_t padded_length;
};

std::vector<PooledSpan> PooledSpans(const PoolingSpec& spec, size_t axis, size_t side) {
  const size_t kernel = spec.window.kernel[axis];
  const size_t stride = spec.window.stride[axis];
  const size_t pad = spec.window.pad[axis];
  const size_t padded = side + 2 * pad;
  std::vector<PooledSpan> spans;
  for (size_t start = 0; start < side + pad; start += stride) {
    if (start + kernel > padded + (spec.ceil ? stride - 1 : 0)) break;
    const size_t end = std::min(start + kernel, padded);
    spans.push_back({std::max(start, pad) - pad, std::min(end - pad, side), end - start});
  }
  return spans;
}

// Pools one window of one plane, and adds its share of the gradient `dy` to dx.
double PoolWindow(bool maximum, const PooledSpan& rows, const PooledSpan& columns, size_t width,
                  const double* x, double dy, double* dx) {
  const auto area = static_cast<double>(rows.padded_length * columns.padded_length);
  size_t best = rows.begin * width + columns.begin;
  double sum = 0;
  for (size_t row = rows.begin; row < rows.end; ++row) {
    for (size_t i = row * width + columns.begin; i < row * width + columns.end; ++i) {
      if (x[i] > x[best]) best = i;
      sum += x[i];
      if (!maximum) dx[i] += dy / area;
    }
  }
  if (!maximum) return sum / area;
  dx[best] += dy;
  return x[best];
}

class Poolings : public DeviceTest {
 protected:
  void Check(const PoolingSpec& spec, const Tensor& x) {
    SCOPED_TRACE(fmt::format("{}, kernel {}x{}, maximum {}, ceil {}", ToString(x.shape()),
                             spec.window.kernel[0], spec.window.kernel[1], spec.maximum,
                             spec.ceil));
    const std::vector<PooledSpan> all_rows = PooledSpans(spec, 0, x.shape(2));
    const std::vector<PooledSpan> all_columns = PooledSpans(spec, 1, x.shape(3));
    const Tensor dy = Random({x.shape(0), x.shape(1), all_rows.size(), all_columns.size()});
    const Values xs = ValuesOf(x);
    const Values dys = ValuesOf(dy);
    Values y;
    Values dx(xs.size());
    for (size_t plane = 0; plane < xs.size(); plane += x.shape(2) * x.shape(3)) {
      for (const PooledSpan& rows : all_rows) {
        for (const PooledSpan& columns : all_columns) {
          y.push_back(PoolWindow(spec.maximum, rows, columns, x.shape(3), &xs[plane], dys[y.size()],
                                 &dx[plane]));
        }
      }
    }

    Tensor choice;
    const Tensor pooled = Pool(spec, x, &choice);
    ASSERT_EQ(pooled.shape(), dy.shape());
    EXPECT_EQ(PoolingShape(spec, x.shape()), dy.shape());
    EXPECT_TRUE(pooled.has_strides(ChannelsLastStrides(dy.shape())));
    EXPECT_TRUE(Near(pooled, y, spec.maximum ? 0 : tolerance()));
    EXPECT_TRUE(SameBits(Pool(spec, x), pooled));
    LeaveNaNs(x.shape(), device(), type());
    const Tensor gradient = PoolGradient(spec, dy, choice, x.shape());
    EXPECT_EQ(gradient.shape(), x.shape());
    EXPECT_TRUE(Near(gradient, dx, tolerance()));
    EXPECT_TRUE(SameBits(PoolGradient(spec, ChannelsLast(dy), choice, x.shape()), gradient));
  }

  void CheckEveryKind(const Window& window, const Tensor& x) {
    for (const bool maximum : {true, false}) {
      for (const bool ceil : {false, true}) Check({window, maximum, ceil}, x);
    }
  }
};
SINGA_DEVICE_SUITE(Poolings);

TEST_P(Poolings, MatchAtAwkwardSizes) {
  // Negative values show padding that takes part in a maximum.
  for (const auto& [shape, window] : check::PoolingSizes())
    CheckEveryKind(window, Random(shape, -2, -1));
}

TEST_P(Poolings, TakeAnyLayoutAndABatchOfZero) {
  for (const Tensor& x : Layouts(Random({2, 3, 4, 5}))) CheckEveryKind({{2, 3}, {2, 1}}, x);
  CheckEveryKind({{2, 2}, {2, 2}}, Random({0, 3, 4, 4}));
}

TEST_P(Poolings, TakeWindowsOfMorePlacesThanAByteCounts) {
  CheckEveryKind({{17, 19}}, Make({1, 2, 17, 19}, Counting(646)));
}

TEST_P(Poolings, GiveTheGradientToTheFirstOfEqualValues) {
  for (const double value : {0.0, -kInf}) {
    const Tensor x = Make({1, 17, 4, 4}, Values(272, value));
    Check({{{2, 2}, {2, 2}}}, x);
    Check({{{4, 4}}}, x);
    Check({{{3, 3}, {2, 2}, {1, 1}}}, x);
  }
}

TEST_P(Poolings, PassNaNFromAnyPlace) {
  const Tensor x = Make({1, 4, 2, 2}, {kNaN, 1, 2, 3, 1, kNaN, 3, 2, 1, 2, kNaN, 3, 3, 2, 1, kNaN});
  for (const bool maximum : {true, false}) {
    const PoolingSpec spec = {{{2, 2}, {2, 2}}, maximum};
    Tensor choice;
    EXPECT_TRUE(Near(Pool(spec, x), Values(4, kNaN)));
    EXPECT_TRUE(Near(Pool(spec, x, &choice), Values(4, kNaN)));
  }
}

TEST_P(Poolings, RefuseWhatDoesNotFit) {
  const Tensor x = Random({1, 2, 4, 4});
  EXPECT_THROW(Pool({{{5, 2}}}, x), InputError);
  EXPECT_THROW(Pool({{{0, 2}}}, x), InputError);
  EXPECT_THROW(Pool({{{2, 2}, {1, 0}}}, x), InputError);
  EXPECT_THROW(Pool({{{2, 2}, {1, 1}, {2, 0}}}, x), InputError);
  EXPECT_THROW(Pool({{.kernel = {2, 2}, .dilation = {2, 2}}}, x), InputError);
  const PoolingSpec spec = {{{2, 2}, {2, 2}}};
  EXPECT_THROW(Pool(spec, Random({4, 4})), InputError);
  Tensor choice;
  const Tensor y = Pool(spec, x, &choice);
  EXPECT_THROW(PoolGradient(spec, x, choice, x.shape()), InputError);
  EXPECT_THROW(PoolGradient(spec, y, {}, x.shape()), InputError);
}

}  // namespace
}  // namespace singa::test
