#include "model/net/footprint.h"

#include <sys/resource.h>

#include <cstdlib>

#include "core/device/host_limits.h"
#include "singa-like/core/platform.h"
#include "singa-like/model/registry.h"
#include "support/models.h"

namespace singa::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

constexpr size_t kMib = size_t{1} << 20U;

/// The machine seems to have 200 MiB free.
class Footprint : public testing::Test {
 protected:
  void SetUp() override { setenv("SINGA_FREE_MIB", "200", 1); }
  void TearDown() override { unsetenv("SINGA_FREE_MIB"); }

  static NetConf DenseLayers(size_t count, size_t width) {
    NetConf conf;
    conf.add_input()->add_shape(width);
    for (size_t i = 0; i < count; ++i) {
      LayerConf& layer = *conf.add_layer();
      layer.set_type("dense");
      layer.mutable_dense_conf()->set_num_output(width);
      layer.mutable_dense_conf()->set_bias_term(false);
    }
    return conf;
  }

  std::shared_ptr<Device> device_ = Platform::CreateDevice("cpu");
};

// A dense layer's weights are drawn a sixteenth at a time and then transposed, which adds 4 MiB.
TEST_F(Footprint, RefusesANetWhoseLayersFitOnlyOneByOne) {
  EXPECT_THAT(Rejection([&] { Net(DenseLayers(5, 4096), {device_}); }),
              HasSubstr("the net needs 324.0 MiB, but cpu has 200.0 MiB free"));
  EXPECT_EQ(device_->memory_use().system_allocations, 0);
}

TEST_F(Footprint, NamesSizesThatNoMachineHas) {
  EXPECT_THAT(Rejection([&] { Net(DenseLayers(3, 1U << 24U)); }), HasSubstr("needs 3.1 PiB"));
  EXPECT_THAT(Rejection([] { Tensor({size_t{1} << 38U}); }), HasSubstr("1.0 TiB more are needed"));
  EXPECT_THAT(Rejection([] { Tensor({size_t{1} << 62U}); }), HasSubstr("too large"));
  EXPECT_THAT(Rejection([] { Tensor({size_t{1} << 32U, size_t{1} << 32U}); }),
              HasSubstr("too large"));
}

TEST_F(Footprint, RefusesABatchBeforeItsActivationsAreAllocated) {
  Net net(Parse<NetConf>(R"(input { shape: [1, 64, 64] }
      layer { type: "convolution" convolution_conf { num_output: 64 kernel_size: 1 } }
      layer { type: "tanh" } layer { type: "sigmoid" } layer { type: "swish" }
      layer { type: "pooling" pooling_conf { pool: AVE global_pooling: true } })"),
          {device_});
  CompileWith(net, "");
  const auto step = [&](size_t batch) {
    net.TrainOnBatch(Tensor({batch, 1, 64, 64}, device_), Tensor({batch}, kInt));
  };
  // Each activation alone, 100 MiB, would fit.
  EXPECT_THAT(Rejection([&] { step(100); }),
              AllOf(HasSubstr("a training step on 100 samples needs"), HasSubstr("batch_size")));
  EXPECT_LT(device_->memory_use().peak, 4 * kMib);
  EXPECT_EQ(net.steps(), 0);
  step(4);
  EXPECT_EQ(net.steps(), 1);
}

TEST_F(Footprint, CountsTheGradientsAndTheOptimizersState) {
  Net net(DenseLayers(2, 4096), {device_});
  CompileWith(net, "type: 'adam'");
  EXPECT_THAT(Rejection([&] { net.TrainOnBatch(Tensor({1, 4096}), Tensor({1}, kInt)); }),
              HasSubstr("needs 384."));
}

TEST_F(Footprint, ASketchNeedsWhatTheRealStepDoesButForScratchMemory) {
  const auto conf = Parse<NetConf>(R"(input { shape: [3, 32, 32] }
      layer { type: "convolution" convolution_conf { num_output: 32 kernel_size: 3 } }
      layer { type: "batchnorm" } layer { type: "relu" } layer { type: "dropout" }
      layer { type: "dense" dense_conf { num_output: 10 } lipschitz { bound: 1 } })");
  const auto peak = [](Net net) {
    CompileWith(net, "");
    for (int step = 0; step < 2; ++step)
      net.Step(Tensor({32, 3, 32, 32}, net.device()), Tensor({32}, kInt));
    return static_cast<double>(net.device()->memory_use().peak);
  };
  const double real = peak(Net(conf, {Platform::CreateDevice("cpu", {.threads = 1})}));
  const double sketched = peak(Sketch(conf, {}).value());
  EXPECT_LE(sketched, real);
  EXPECT_GT(sketched, 0.9 * real);
}

TEST_F(Footprint, ObeysUlimit) {
  unsetenv("SINGA_FREE_MIB");
  rlimit before = {};
  getrlimit(RLIMIT_AS, &before);
  const rlimit tiny = {kMib, before.rlim_max};
  const size_t free = HostAvailableBytes();
  // In a child, since nothing could be mapped afterwards.
  EXPECT_EXIT(
      _exit(free > 0 && setrlimit(RLIMIT_AS, &tiny) == 0 && HostAvailableBytes() == 0 ? 0 : 1),
      testing::ExitedWithCode(0), "");
}

TEST(LayerLimit, TheLastAllowedLayerWorksAndTheNextIsRefused) {
  NetConf conf;
  conf.add_input()->add_shape(2);
  for (size_t i = 0; i < kMaxLayers; ++i) {
    conf.add_layer()->set_type("relu");
    conf.mutable_layer()->rbegin()->set_name(std::to_string(i));
  }
  Net net(conf);
  EXPECT_TRUE(Near(net.Predict(Tensor::From<float>({1, 2}, {-1, 3})), {0, 3}));
  EXPECT_THAT(Rejection([&] { net.Add(Parse<LayerConf>("type: 'relu'")); }),
              HasSubstr("10000 layers"));
  conf.add_layer();
  EXPECT_THAT(Rejection([&] { const Net longer(conf); }), HasSubstr("10000 layers"));
}

TEST(BareLayer, RefusesSettingsThatItWouldIgnore) {
  const auto layer = CreateLayer("dense");
  EXPECT_THAT(Rejection([&] {
                layer->Setup(Shape{2},
                             Parse<LayerConf>("dense_conf { num_output: 1 } dropout_conf {}"));
              }),
              HasSubstr("dropout_conf"));
  for (const char* setting :
       {"max_gain: 1", "lipschitz { bound: 1 }", "share: 'a'", "optimizer {}"}) {
    layer->Setup(Shape{2},
                 Parse<LayerConf>(std::string("dense_conf { num_output: 1 } ") + setting));
    EXPECT_THAT(Rejection([&] { layer->Forward(kTrain, Tensor({1, 2})); }),
                HasSubstr("only when a Net trains"));
  }
}

}  // namespace
}  // namespace singa::test
