#include <nlohmann/json.hpp>

#include "convert/foreign_net.h"
#include "data/array/file.h"
#include "io/file.h"
#include "support/shared_data.h"
#include "support/testing.h"
#include "train/report/summary.h"

namespace singa::test {
namespace {

TEST(CaffeFiles, FaceDetectorsGiveTheirOutputs) {
  const std::string folder = SharedData("caffe/");
  if (folder.empty()) GTEST_SKIP() << "no test data";
  const Warnings quiet;
  for (const auto& [name, head] : {std::pair("det1", "conv4"), std::pair("det2", "conv5")}) {
    const std::string stem = folder + name + '.';
    const Net net = Realize(ReadCaffe(stem + "prototxt", stem + "caffemodel", {})).net;
    const Tensor x = ReadArray(stem + "input.npy");
    EXPECT_TRUE(Near(net.Predict(x), ReadArray(stem + "prob1.npy"), 1e-5));
    for (const std::string& blob :
         {std::string("prob1"), head + std::string("-1"), head + std::string("-2")}) {
      EXPECT_THAT(net.Predict(x, blob).ToVector<double>(),
                  testing::Pointwise(testing::DoubleNear(1e-5),
                                     ReadArray(stem + blob + ".npy").ToVector<double>()))
          << name << ' ' << blob;
    }
  }
}

TEST(CaffeFiles, NetsWithoutWeightsHaveTheirShapesAndCounts) {
  const std::string folder = SharedData("caffe/");
  if (folder.empty()) GTEST_SKIP() << "no test data";
  const Warnings quiet;
  const auto nets = nlohmann::json::parse(ReadFile(folder + "shapes.json"));
  ASSERT_EQ(nets.size(), 4);
  for (const auto& item : nets.items()) {
    SCOPED_TRACE(item.key());
    const nlohmann::json& expected = item.value();
    const auto input = expected["input_shape"].get<Shape>();
    const bool stated = item.key().starts_with("googlenet");
    const Net net = Realize(ReadCaffe(folder + item.key(), "", stated ? Shape() : input)).net;
    EXPECT_EQ(net.input_shape(), input);
    EXPECT_EQ(net.output_shape(), expected["output_shape"].get<Shape>());
    EXPECT_EQ(net.layers().back()->name(), expected["output_blob"].get<std::string>());
    for (const auto& blob : expected["blob_shapes"].items()) {
      EXPECT_EQ(blob.key() == "data" ? input : net.layer(blob.key()).GetOutputSampleShape(),
                blob.value().get<Shape>())
          << blob.key();
    }
    size_t learnable = 0;
    size_t stored = 0;
    for (const auto& layer : net.layers()) {
      const std::vector<Tensor> values = layer->param_values();
      for (size_t i = 0; i < values.size(); ++i) {
        if (!layer->param_info(i).learnable) {
          stored += values[i].Size();
        } else if (layer->param_specs(i).lr_mult() > 0) {
          learnable += values[i].Size();
        }
      }
      if (layer->layer_type() == "batchnorm") ++stored;  // Caffe's third blob.
    }
    EXPECT_EQ(learnable, expected["learnable_parameters"].get<size_t>());
    EXPECT_EQ(Summarize(net).parameters, learnable);
    EXPECT_EQ(stored, expected["batchnorm_stored_values"].get<size_t>());
  }
}

}  // namespace
}  // namespace singa::test
