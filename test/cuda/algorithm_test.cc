// How the back end chooses among the algorithms of cuDNN and cuBLAS.
#include "cuda/gpu.h"
#include "singa-like/core/nn_ops.h"
#include "singa-like/core/tensor_math.h"
#include "support/scoped_variable.h"

namespace singa::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

class CudaAlgorithms : public StandInTest {
 protected:
  /// A 3×3 convolution of ones, whose exact result is 18 in every direction.
  static std::vector<Tensor> Eighteens(const std::shared_ptr<Device>& gpu) {
    const auto ones = [&](const Shape& shape) { return Tensor(shape, gpu) + 1; };
    const ConvolutionSpec spec = {{{3, 3}}};
    return {Convolve(spec, ones({2, 2, 5, 5}), ones({3, 2, 3, 3})),
            ConvolveInputGradient(spec, ones({1, 18, 1, 1}), ones({18, 2, 3, 3}), {1, 2, 3, 3}),
            ConvolveWeightGradient(spec, ones({2, 2, 5, 5}), ones({2, 3, 3, 3}))};
  }
  static void ExpectEighteens(const std::shared_ptr<Device>& gpu, double tolerance) {
    for (const Tensor& y : Eighteens(gpu)) EXPECT_TRUE(Near(y, Values(y.Size(), 18), tolerance));
  }
};

TEST_F(CudaAlgorithms, NeverIncludeTheInexactWinograd) {
  ExpectEighteens(NewGpu(), 1e-5);
  ExpectEighteens(NewGpu(Precision::kTf32), 1e-5);
}

TEST_F(CudaAlgorithms, IncludeWinogradOnlyIfTheOptionsAllowIt) {
  EXPECT_NE(Eighteens(NewGpu())[0].ToVector<float>()[0], 18);
  ExpectEighteens(std::make_shared<CudaGPU>(0, DeviceOptions{.winograd = false}), 0);
}

TEST_F(CudaAlgorithms, GiveTheSameInEitherLayout) {
  const Tensor x = Noise({3, 4, 6, 5});
  const Tensor weight = Noise({5, 4, 2, 3});
  const auto results = [&] {
    const auto gpu = NewGpu();
    const ConvolutionSpec spec = {{{2, 3}}};
    const Tensor y = Convolve(spec, x.To(gpu), weight.To(gpu));
    return std::vector{y, ConvolveInputGradient(spec, y, weight.To(gpu), x.shape()),
                       ConvolveWeightGradient(spec, x.To(gpu), y)};
  };
  const std::vector<Tensor> channels_last = results();
  const ScopedVariable row_major("SINGA_CUDNN_NCHW", "1");
  const std::vector<Tensor> others = results();
  for (size_t i = 0; i < others.size(); ++i)
    EXPECT_TRUE(Near(others[i], channels_last[i].ToVector<double>()));
}

TEST_F(CudaAlgorithms, ThatFailMakeWayForTheNextOnce) {
  const auto gpu = NewGpu();
  const Warnings warnings;
  settings().failing_convolutions = 2;
  ExpectEighteens(gpu, 1e-5);
  ExpectEighteens(gpu, 1e-5);
  EXPECT_THAT(warnings.messages(), ElementsAre(HasSubstr("a 3x3 convolution of [2, 2, 5, 5]")));
}

TEST_F(CudaAlgorithms, ThatAllFailGiveTheCauseAndAreTriedAgain) {
  const auto gpu = NewGpu();
  settings().failing_convolutions = 3;
  EXPECT_THAT([&] { Eighteens(gpu); },
              ThrowsMessage<Error>(AllOf(HasSubstr("3x3"), HasSubstr("(the engine gave up)"))));
  ExpectEighteens(gpu, 1e-5);
}

TEST_F(CudaAlgorithms, AreNotSaidToLackTheGpusMemoryWhenItIsTheHosts) {
  settings().failing_convolutions = 3;
  settings().convolution_status = 4003;
  EXPECT_THAT([&] { Eighteens(NewGpu()); }, ThrowsMessage<Error>(HasSubstr("HOST_ALLOCATION")));
}

TEST_F(CudaAlgorithms, AddABiasWithinTheProductAtAnyAlignment) {
  const auto gpu = NewGpu();
  const Tensor a = Noise({6, 7});
  const Tensor b = Noise({7, 5});
  const Tensor bias = Noise({6});
  const Tensor left = SliceRows(a.To(gpu), 1, 6);
  const Tensor right = b.To(gpu);
  const Tensor offset = SliceRows(bias.To(gpu), 1, 6);
  const long before = counts().launches;
  const Tensor c = Affine(left, right, offset);
  EXPECT_EQ(counts().launches, before + 1);
  const Tensor expected = Affine(SliceRows(a, 1, 6), b, SliceRows(bias, 1, 6));
  EXPECT_TRUE(Near(c, expected.ToVector<double>(), 1e-6));
}

}  // namespace
}  // namespace singa::test
