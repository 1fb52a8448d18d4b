// Depthwise convolutions against the CPU's float64 ones, which take another way and which
// convolution_test.cc checks.
#include "core/tensor/convolution_ops.h"
#include "singa-like/core/platform.h"
#include "singa-like/core/random.h"
#include "support/numeric.h"

namespace singa::test {
namespace {

struct DepthwiseCase {
  // Forward, bare and with an epilogue; each gradient alone; both together.
  std::vector<Tensor> Results(const std::shared_ptr<Device>& device, DataType type) const {
    uint64_t seed = 0;
    const auto random = [&](const Shape& shape) {
      Tensor values(shape);
      Uniform(-1, 1, &values, {.seed = ++seed});
      return ChannelsLast(values.AsType(type).To(device));
    };
    const ConvolutionSpec spec = {window, images[1]};
    const Tensor x = random(images);
    const Tensor w = random({images[1], 1, window.kernel[0], window.kernel[1]});
    const Tensor dy = random(ConvolutionShape(spec, images, w.shape()));
    const Epilogue epilogue = {random({images[1]}), random(dy.shape()), -0.5, 1.5,
                               Pointwise{MapOp::kSwish}};

    std::vector<Tensor> results;
    LeaveNaNs(dy.shape(), device, type);
    results.push_back(Convolve(spec, x, w));
    results.push_back(Convolve(spec, x, FilterBank(w), epilogue));
    LeaveNaNs(images, device, type);
    results.push_back(ConvolveInputGradient(spec, dy, w, images));
    results.push_back(ConvolveWeightGradient(spec, x, dy));
    LeaveNaNs(images, device, type);
    const auto [dx, dweight] = ConvolveGradients(spec, x, dy, w);
    results.insert(results.end(), {dx, dweight});
    return results;
  }

  void ExpectAccurate(const std::vector<Tensor>& actual) const {
    const std::vector<Tensor> exact = Results(Platform::GetDefaultDevice(), kFloat64);
    for (size_t i = 0; i < exact.size(); ++i) {
      EXPECT_TRUE(NearInNorm(actual[i], ValuesOf(exact[i])))
          << ToString(images) << ", " << window.kernel[1] << " taps across, result " << i;
    }
  }

  Shape images;
  Window window;  // Kernel, stride, pad, dilation.
};

class Depthwise : public DeviceTest {};
SINGA_DEVICE_SUITE(Depthwise);

TEST_P(Depthwise, TakesAnyWindowAndChannelCount) {
  for (const DepthwiseCase& c : std::vector<DepthwiseCase>{
           {{2, 43, 5, 19}, {{3, 3}, {1, 1}, {1, 1}}},
           {{2, 32, 7, 7}, {{3, 3}, {1, 1}, {0, 0}}},
           {{3, 2, 1, 1}, {{3, 3}, {1, 1}, {1, 1}}},
           {{2, 27, 8, 21}, {{3, 3}, {2, 2}, {1, 1}}},
           {{1, 17, 6, 20}, {{3, 3}, {2, 2}, {0, 0}}},  // The last row and column are not read.
           {{2, 19, 6, 17}, {{5, 5}, {1, 1}, {2, 2}}},
           {{1, 33, 9, 22}, {{5, 5}, {2, 2}, {2, 2}}},
           {{2, 19, 6, 23}, {{5, 5}, {1, 1}, {4, 4}, {2, 2}}},
           {{1, 9, 9, 40}, {{3, 5}, {1, 1}, {0, 1}, {1, 3}}},
           {{1, 9, 9, 31}, {{5, 5}, {2, 2}, {4, 4}, {2, 2}}},
           {{1, 18, 4, 11}, {{7, 7}, {1, 1}, {3, 3}}},
           {{2, 7, 3, 4}, {{3, 3}, {1, 1}, {5, 4}}},  // Some windows are all padding.
           {{1, 21, 11, 18}, {{3, 3}, {1, 1}, {2, 3}, {2, 3}}},
           {{2, 9, 13, 25}, {{3, 3}, {2, 2}, {2, 2}, {2, 2}}},
           {{1, 20, 17, 41}, {{4, 6}, {3, 4}, {1, 5}, {2, 6}}},
           {{2, 16, 9, 10}, {{2, 3}, {3, 1}, {0, 1}, {3, 1}}},
           {{2, 5, 2, 3}, {{1, 1}, {3, 5}, {0, 0}}},
       }) {
    c.ExpectAccurate(c.Results(device(), type()));
  }
}

TEST(CpuDepthwise, IsAccurateAndRepeatsOnAnyNumberOfThreads) {
  for (const DepthwiseCase& c : std::vector<DepthwiseCase>{
           {{9, 19, 23, 21}, {{3, 3}, {1, 1}, {1, 1}}},
           {{1, 523, 13, 14}, {{3, 3}, {1, 1}, {1, 1}}},
           {{1, 75, 41, 38}, {{5, 5}, {2, 2}, {2, 2}}},
       }) {
    for (const int threads : {1, 2, 3, 16}) {
      SCOPED_TRACE(threads);
      const auto device = std::make_shared<CppCPU>(DeviceOptions{.threads = threads});
      const std::vector<Tensor> first = c.Results(device, kFloat32);
      const std::vector<Tensor> second = c.Results(device, kFloat32);
      c.ExpectAccurate(first);
      for (size_t i = 0; i < first.size(); ++i) EXPECT_TRUE(SameBits(second[i], first[i]));
    }
  }
}

// Only the filter's centre meets an image of one pixel.
TEST(CpuDepthwise, NeverMultipliesPadding) {
  const ConvolutionSpec spec = {{{3, 3}, {1, 1}, {1, 1}}, 2};
  const Tensor infinite = Tensor::From({1, 2, 1, 1}, Values{kInf, -kInf}).AsType(kFloat32);
  Values taps(18, kInf);
  taps[4] = taps[13] = 2;
  const Tensor w = Tensor::From({2, 1, 3, 3}, taps).AsType(kFloat32);
  Values dweight(18, 0);
  dweight[4] = dweight[13] = kInf;
  EXPECT_TRUE(Near(Convolve(spec, infinite, w), infinite));
  EXPECT_TRUE(Near(ConvolveInputGradient(spec, infinite, w, infinite.shape()), infinite));
  EXPECT_TRUE(Near(ConvolveWeightGradient(spec, infinite, infinite), dweight));
}

}  // namespace
}  // namespace singa::test
