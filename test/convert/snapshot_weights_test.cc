#include "convert/snapshot_weights.h"

#include <cmath>
#include <map>

#include "singa-like/io/model_file.h"
#include "singa-like/io/snapshot.h"
#include "singa-like/train/interchange.h"
#include "support/confs.h"
#include "support/testing.h"

namespace singa::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class SnapshotWeights : public testing::Test {
 protected:
  static constexpr const char* kLayers = R"(
    layer { name: "conv" type: "convolution"
            convolution_conf { num_output: 1 kernel_h: 1 kernel_w: 2 bias_term: false } }
    layer { name: "bn" type: "batchnorm" batchnorm_conf { epsilon: 1 } }
    layer { name: "fc" type: "dense" dense_conf { num_output: 2 } param { name: "W" } })";

  void Save() const {
    Snapshot snapshot(dir_ / "saved", Snapshot::kWrite);
    for (const auto& [name, tensor] : tensors_) snapshot.Write(name, tensor);
  }

  std::map<std::string, Tensor> tensors_ = {
      {"conv_weight", Tensor::From<float>({1, 4}, {1, 2, 3, 4})},
      {"bn/gamma", Tensor::From<float>({1}, {6})},
      {"bn/beta", Tensor::From<float>({1}, {1})},
      {"bn_mean", Tensor::From<float>({1}, {2})},
      {"bn_var", Tensor::From<double>({1}, {3})},
      {"W", Tensor::From<float>({2, 2}, {1, 10, 0, 1})},
      {"fc/bias", Tensor::From<float>({2}, {0.5, 0})},
      {"SINGA_VERSION", Tensor::From<int32_t>({1}, {1200})}};
  TempDir dir_;
};

TEST_F(SnapshotWeights, AreImportedFromEitherFileOrTheirPrefix) {
  Save();
  const std::string job =
      dir_.Write("job.prototxt", "input_shape: [2, 2, 2]" + std::string(kLayers));
  const Warnings of_normalisation;
  for (const char* name : {"saved.bin", "saved.desc", "saved"}) {
    const Net net = Import(job, {.weights = dir_ / name}).net;
    // The convolution gives 2 and 3, and the batch norm 1 and 4.
    const Tensor x = Tensor::From<float>({1, 2, 2, 2}, {0, 1, 0, 0, 0, 0, 1, 0});
    EXPECT_TRUE(Near(net.Predict(x), {1.5, 14}, 1e-6)) << name;
  }
  EXPECT_THAT(Rejection([&] { Import(dir_ / "saved.bin"); }), HasSubstr("as its --weights"));
}

TEST_F(SnapshotWeights, MayHaveTheirVersionAsText) {
  using namespace std::string_literals;
  tensors_.erase("SINGA_VERSION");
  Save();
  dir_.Write("saved.bin", "sg\1\0\15\0\0\0\0\0\0\0SINGA_VERSION\4\0\0\0\0\0\0\0"s + "1101" +
                              dir_.Read("saved.bin"));
  Net net(Parse<NetConf>("input { shape: [2, 2, 2] }" + std::string(kLayers)));
  ReadSnapshotWeights(dir_ / "saved", &net);
  EXPECT_TRUE(Near(net.layer("bn").param_values()[0], {6}));
  EXPECT_THAT(Rejection([&] { InitFrom(dir_ / "saved.bin", &net); }),
              HasSubstr("import JOB --weights"));
}

TEST_F(SnapshotWeights, ListAllThatDoesNotFitAndChangeNothing) {
  tensors_["fc_b"] = tensors_.extract("fc/bias").mapped();
  tensors_["conv_weight"].T();
  tensors_["bn_var"].SetValue(NAN);
  Save();
  Net net(Parse<NetConf>("input { shape: [2, 2, 2] }" + std::string(kLayers)));
  EXPECT_THAT(Rejection([&] { ReadSnapshotWeights(dir_ / "saved", &net); }),
              AllOf(HasSubstr("saved.bin"), HasSubstr("layer \"fc\": no tensor for the bias"),
                    HasSubstr("tensor \"fc_b\": the net has no such"), HasSubstr("got [4, 1]"),
                    HasSubstr("\"bn_var\"")));
  EXPECT_TRUE(Near(net.layer("bn").param_values()[0], {1}));
}

}  // namespace
}  // namespace singa::test
