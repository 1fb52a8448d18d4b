#include "cuda/gpu.h"
#include "singa-like/core/nn_ops.h"
#include "singa-like/core/platform.h"

namespace singa::test {
namespace {

// TF32 keeps the first of the two small terms, and bfloat16 neither.
constexpr double kInTf32 = 1 + 0x1p-9;
constexpr double kInFloat32 = kInTf32 + 0x1p-13;

// A product, and a convolution in each direction, that multiply kInFloat32 by 1. They are large
// enough for tensor cores.
std::vector<Tensor> TimesOne(const std::shared_ptr<Device>& gpu, DataType type) {
  constexpr size_t kSide = 32;
  Values ones(kSide * kSide);
  for (size_t i = 0; i < kSide; ++i) ones[i * kSide + i] = 1;
  const auto tensor = [&](const Shape& shape, const Values& values) {
    return Tensor::From(shape, values, gpu).AsType(type);
  };
  // The images have two pixels, since one would make the convolution a matrix product.
  const Shape shape = {kSide, kSide, 1, 2};
  const Tensor x = tensor(shape, Values(Product(shape), kInFloat32));
  const Tensor unit = tensor({kSide, kSide, 1, 1}, ones);
  return {
      Mult(tensor({kSide, kSide}, Values(ones.size(), kInFloat32)), Reshape(unit, {kSide, kSide})),
      Convolve({}, x, unit), ConvolveInputGradient({}, x, unit, shape),
      ConvolveWeightGradient({}, x, Broadcast(unit * 0.5, shape))};
}

void ExpectAll(const std::vector<Tensor>& results, double value, double tolerance = 0) {
  for (const Tensor& result : results)
    EXPECT_TRUE(Near(result, Values(result.Size(), value), tolerance));
}

class CudaPrecision : public GpuTest {
 protected:
  static bool HasTf32() {
    return Platform::ListDevices()[1].description.find("sm_7") == std::string::npos;
  }
};

TEST_F(CudaPrecision, StrictKeepsAllOfFloat32) {
  ExpectAll(TimesOne(NewGpu(), kFloat32), kInFloat32, 1e-6);
}

TEST_F(CudaPrecision, NeverTouchesFloat64) {
  if (!HasTf32()) GTEST_SKIP();
  for (const Precision precision : {Precision::kTf32, Precision::kBfloat16}) {
    ExpectAll(TimesOne(NewGpu(precision), kFloat64), kInFloat32, 1e-14);
  }
}

// The libraries are allowed to round, but never have to.
TEST_F(CudaPrecision, RoundsNoMoreThanItSays) {
  if (!HasTf32()) GTEST_SKIP();
  ExpectAll(TimesOne(NewGpu(Precision::kTf32), kFloat32), kInFloat32, 0x1p-11);
  ExpectAll(TimesOne(NewGpu(Precision::kBfloat16), kFloat32), kInFloat32, 0x1p-8);
}

// The images have two pixels, since one would make the convolution a matrix product.
TEST_F(CudaPrecision, Bfloat16RoundsToNearestAndTiesToEven) {
  if (!HasTf32()) GTEST_SKIP();
  const auto gpu = NewGpu(Precision::kBfloat16);
  const Values given = {1 + 0x1p-8, 1 + 0x3p-8, -1 - 0x1p-8 - 0x1p-20, kInf, kNaN, 3};
  const Values rounded = {1, 1 + 0x1p-6, -1 - 0x1p-7, kInf, kNaN, 3};
  const Tensor x = Tensor::From({3, 1, 1, 2}, given, gpu).AsType(kFloat32);
  const Tensor one = Tensor::From({1, 1, 1, 1}, std::vector<float>{1}, gpu);
  for (const auto& [begin, end] : {std::pair{0, 2}, {1, 3}, {0, 3}}) {
    EXPECT_TRUE(Near(Convolve({}, SliceRows(x, begin, end), one),
                     Values(rounded.begin() + 2L * begin, rounded.begin() + 2L * end)));
  }
}

class CudaMathTypes : public StandInTest {};

TEST_F(CudaMathTypes, ReachBothLibraries) {
  ExpectAll(TimesOne(NewGpu(Precision::kTf32), kFloat32), kInTf32);
  ExpectAll(TimesOne(NewGpu(Precision::kBfloat16), kFloat32), 1);
}

TEST_F(CudaMathTypes, LeaveOnlyOurOwnRoundingWhenTheLibrariesDoNone) {
  settings().rounds = false;
  ExpectAll(TimesOne(NewGpu(Precision::kTf32), kFloat32), kInFloat32);
  const std::vector<Tensor> results = TimesOne(NewGpu(Precision::kBfloat16), kFloat32);
  ExpectAll({results[0]}, kInFloat32);
  ExpectAll({results[1], results[2], results[3]}, 1);
}

}  // namespace
}  // namespace singa::test
