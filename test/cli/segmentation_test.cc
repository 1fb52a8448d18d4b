// From folders of images and masks to predicted masks.
#include <nlohmann/json.hpp>

#include "cli/program.h"
#include "data/array/file.h"
#include "data/image/source.h"
#include "support/images.h"

namespace singa::test {
namespace {

using testing::HasSubstr;

using Segmentation = Program;

TEST_F(Segmentation, InitTrainEvalAndPredict) {
  WriteSquares(dir_.path() / "set", 20, 100, 200);
  EXPECT_EQ(JsonOf({"init", "set", "--out", "unet.prototxt", "--set", "epochs=25"})["classes"], 3);
  EXPECT_THAT(dir_.Read("unet.prototxt"), HasSubstr("masks { value: [0, 100, 200] }"));
  const Arguments train = {"train", "unet.prototxt", "--out", "run", "--device", "cpu"};
  const auto trained = JsonOf(train);
  EXPECT_GT(trained["validation"]["iou"], 0.8);
  EXPECT_EQ(trained["validation"]["samples"], 4);
  EXPECT_EQ(trained["train"]["pixels"], 16 * 16 * 24);
  EXPECT_THAT(dir_.Read("run/metrics.csv"), HasSubstr("validation_accuracy,validation_iou\n"));
  EXPECT_THAT(dir_.Read("run/report.html"), HasSubstr("Validation mean IoU"));
  EXPECT_THAT(dir_.Read("run/report.html"), HasSubstr("alt=\"prediction\""));
  const std::string metrics = dir_.Read("run/metrics.csv");
  Output({"train", "unet.prototxt", "--out", "run", "--device", "cpu", "--resume"});
  EXPECT_EQ(dir_.Read("run/metrics.csv"), metrics);

  const std::string model = "run/model.safetensors";
  const auto measured = JsonOf({"eval", model, "set/images", "--labels", "set/masks"});
  EXPECT_EQ(measured["class_iou"].size(), 3);
  EXPECT_EQ(JsonOf({"eval", model, "set"}), measured);
  ExpectRefusal({"eval", model, "set/images"}, {"needs masks"});

  EXPECT_THAT(Output({"predict", model, "set/images", "--masks", "out"}),
              HasSubstr("sample,share_0,share_1,share_2\n\"set/images/0.png\",0."));
  EXPECT_EQ(JsonOf({"eval", model, "set/images", "--labels", "out"})["iou"], 1);
  Output({"predict", model, "set/images", "--masks", "out.npy"});
  EXPECT_EQ(ReadArray(dir_ / "out.npy").shape(), (Shape{20, 16, 24}));
  dir_.Write("large.png", PngOf(Speckles(3, {50, 31})));
  Output({"predict", model, "large.png", "--masks", "out"});
  EXPECT_EQ(DecodeImageFile(dir_ / "out/large.png").full_size, (Extent{50, 31}));
  ExpectRefusal({"predict", model, "set/images", "--masks", "set/images/"}, {"replace the image"});

  const std::string truth = dir_.Read("set/masks/0.png");
  ExpectRefusal({"predict", model, "set/images", "--masks", "set/masks"},
                {"0.png exists", "--overwrite"});
  EXPECT_EQ(dir_.Read("set/masks/0.png"), truth);
  ExpectRefusal({"predict", model, "large.png", "--masks", "out.npy"}, {"out.npy exists"});
  for (const char* masks : {"out", "out.npy"})
    Output({"predict", model, "large.png", "--masks", masks, "--overwrite"});
  EXPECT_EQ(ReadArray(dir_ / "out.npy").shape(0), 1);
}

TEST_F(Segmentation, OneChannelLearnsBlackAndWhiteMasks) {
  WriteSquares(dir_.path(), 12, 255, 255);
  dir_.Write("binary.prototxt", R"(
      data { train { path: "images" labels: "masks" } test { path: "images" labels: "masks" }
             class_name: ["ground", "square"] augment { pad: 3 } }
      layer { type: "convolution" convolution_conf { num_output: 1 kernel_size: 1 } }
      loss { type: "sigmoid_cross_entropy" balanced: true }
      optimizer { learning_rate: 0.2 } batch_size: 4 accumulate: 2 epochs: 10 device: "cpu")");
  const auto trained = JsonOf({"train", "binary.prototxt", "--out", "run"});
  EXPECT_EQ(trained["test"]["iou"], 1);
  EXPECT_EQ(trained["test"]["pixels"], 12 * 16 * 24);
  EXPECT_LT(trained["train"]["pixels"], 12 * 16 * 24);  // Padding does not count.
  Output({"predict", "run/model.safetensors", "images/3.png", "--masks", "out"});
  EXPECT_EQ(dir_.Read("out/3.png"), dir_.Read("masks/3.png"));
}

std::string PixelJob(const std::string& data, int classes) {
  return R"(data { train { path: "images" labels: "masks" } )" + data + R"( }
      layer { type: "convolution" convolution_conf { kernel_size: 1 num_output: 4 } }
      layer { name: "out" type: "convolution" convolution_conf { kernel_size: 1 num_output: )" +
         std::to_string(classes) + R"( } }
      loss { ignore_label: 255 } epochs: 1 device: "cpu")";
}

TEST_F(Segmentation, FurtherTrainingKeepsTheOrderOfTheClasses) {
  WriteSquares(dir_.path(), 4, 100, 200);
  const std::string colours = R"(colour: "#c8c8c8" colour: "#000000" colour: "#646464")";
  dir_.Write("first.prototxt", PixelJob("masks { " + colours + " }", 3));
  Output({"train", "first.prototxt", "--out", "first"});
  dir_.Write("next.prototxt", PixelJob("", 3) + R"( init_from: "first/model.safetensors")");
  Output({"train", "next.prototxt", "--out", "next"});
  Output({"export", "next/model.safetensors", "--out", "further.prototxt"});
  EXPECT_THAT(dir_.Read("further.prototxt"), HasSubstr("masks { " + colours + " }"));

  // A new last layer has classes of its own.
  WriteSquares(dir_.path(), 4, 1, 2);
  Output({"train", "next.prototxt", "--out", "new", "--set", "layer[out].name=fresh"});
}

TEST_F(Segmentation, EvalRefusesToIgnoreAllButTheBackground) {
  WriteSquares(dir_.path(), 4, 1, 1);
  dir_.Write("void.prototxt", PixelJob("", 2));
  Output({"train", "void.prototxt", "--out", "run"});
  Arguments eval = {"eval", "run/model.safetensors", "images", "--labels", "masks"};
  const auto measured = JsonOf(eval);
  WriteSquares(dir_.path(), 4, 255, 255);
  ExpectRefusal(eval, {"only class 0", "data.masks.value to [0, 255]"});
  eval.insert(eval.end(), {"--set", "data.masks.value=[0,255]"});
  EXPECT_EQ(JsonOf(eval), measured);
}

TEST_F(Segmentation, InitTellsSmoothedEdgesFromClasses) {
  const auto classes = [&](const std::vector<uint8_t>& columns) {
    WriteSquares(dir_.path() / "set", 10, 1, 1);
    const Bitmap mask = Paint(1, {16, 24}, [&](size_t, size_t, size_t x) {
      return columns[std::min(std::max<size_t>(x, 6) - 6, columns.size() - 1)];
    });
    for (int i = 0; i < 10; ++i) dir_.Write("set/masks/" + std::to_string(i) + ".png", PngOf(mask));
    return JsonOf({"init", "set", "--out", "unet.prototxt", "--overwrite"})["classes"];
  };
  EXPECT_EQ(classes({0, 64, 128, 191, 255}), 2);
  EXPECT_EQ(classes({0, 3, 1, 7, 249, 253, 255}), 2);
  EXPECT_EQ(classes({0, 150, 150, 200, 200, 255}), 4);
  EXPECT_EQ(classes({0, 1, 2, 3, 4, 255}), 5);
}

TEST_F(Segmentation, OtherJobsRefuseItsSettings) {
  ExpectRefusal(
      {"train", "job.prototxt", "--set", "data.validation_fraction=0.2", "--set", "monitor=iou"},
      {"only a segmentation has an iou"});
  ExpectRefusal({"train", "job.prototxt", "--set", "data.masks.threshold=9"}, {"folder of masks"});
}

}  // namespace
}  // namespace singa::test
