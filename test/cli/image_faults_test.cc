// Images that could be misread without a word: by their pixels, their folders or a mirror.
#include <fmt/format.h>
#include <sys/stat.h>

#include <array>
#include <cmath>
#include <cstring>
#include <filesystem>
#include <functional>
#include <nlohmann/json.hpp>
#include <random>
#include <sstream>

#include "cli/program.h"
#include "data/image/listing.h"
#include "data/image/sample.h"
#include "singa-like/train/job.h"
#include "singa-like/train/train.h"
#include "support/images.h"
#include "support/raw_png.h"

namespace singa::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;

class ImageFaults : public Program {
 protected:
  /// Whether the point x to the right of a figure's centre and y below it is ink.
  using Figure = std::function<bool(int x, int y)>;
  /// The bytes of a pixel of ink and of the ground, in a PNG of these bits and colour type.
  struct Inks {
    std::string ink = "\xF0\x20\x20", ground = "\x10\x10\x10";
    char bits = 8, type = 2;
  };

  static bool Cross(int x, int y) { return x * y == 0 && std::abs(x + y) <= 4; }
  static bool Ring(int x, int y) { return std::abs(std::hypot(x, y) - 4) < 0.6; }
  static bool Arrow(int x, int y) {
    return std::abs(x) <= 4 && (y == 0 || (x >= 0 && std::abs(y) == 4 - x));
  }
  static bool LetterB(int x, int y) {
    return (x == -2 && std::abs(y) <= 4) || std::abs(std::hypot(x, y - 2) - 2) < 0.6;
  }
  static Figure Mirrored(const Figure& figure) {
    return [=](int x, int y) { return figure(-x, y); };
  }

  /// Images of 16×16 pixels, each with the figure in a random place.
  void Draw(const std::string& folder, const Figure& figure, const Inks& inks, int count = 12) {
    std::filesystem::create_directories(dir_ / folder);
    for (int i = 0; i < count; ++i) {
      const int left = 5 + static_cast<int>(random_() % 6);
      const int top = 5 + static_cast<int>(random_() % 6);
      std::string rows;
      for (int y = 0; y < 16; ++y) {
        rows += '\0';
        for (int x = 0; x < 16; ++x) rows += figure(x - left, y - top) ? inks.ink : inks.ground;
      }
      dir_.Write(fmt::format("{}/{}.png", folder, i), RawPng({16, 16}, inks.bits, inks.type, rows));
    }
  }
  void DrawBoth(const std::string& folder, const Inks& inks, int count = 12) {
    Draw(folder + "/cross", Cross, inks, count);
    Draw(folder + "/ring", Ring, inks, count);
  }
  /// White or black ink, whose colour the transparent ground has too.
  static Inks Transparent(char grey) { return {{grey, '\xFF'}, {grey, '\0'}, 8, 4}; }

  DataConf Init(const std::string& folder) {
    said_ = Output({"init", folder, "--overwrite"});
    return Job::Load(job_path()).conf().data();
  }
  /// Trains init's job into run/, and returns the model's accuracy on the folder.
  double Accuracy(const std::string& folder) const {
    EXPECT_EQ(
        WarningsOf({"train", "job.prototxt", "--out", "run", "--overwrite", "--set", "threads=1"}),
        "");
    return JsonOf({"eval", kModel, folder})["accuracy"];
  }
  /// Trains a job of the user's own into run/, and returns its warnings.
  std::string TrainOwn(const std::string& folder, const std::string& data = "",
                       const std::string& more = "") const {
    dir_.Write("own.prototxt",
               fmt::format(R"(data {{ train {{ path: "{}" }} {} }} epochs: 1 threads: 1 {}
                   layer {{ name: "out" type: "dense" dense_conf {{ num_output: 2 }} }}
                   optimizer {{ type: "sgd" learning_rate: 0.01 }})",
                           folder, data, more));
    return WarningsOf({"train", "own.prototxt", "--out", "run", "--overwrite"});
  }
  std::string WarningsOf(const Arguments& arguments) const {
    const Outcome outcome = Run(arguments);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    std::string warnings;
    std::istringstream lines(outcome.err);
    for (std::string line; std::getline(lines, line);) {
      if (line.starts_with("warning")) warnings += line + '\n';
    }
    return warnings;
  }
  Model Load(const std::string& name) const { return Model::Load(dir_ / name, {.device = "cpu"}); }

  static constexpr const char* kModel = "run/model.safetensors";
  std::string said_;
  std::mt19937 random_{1};
};

TEST_F(ImageFaults, InitKeepsDrawingsOnATransparentGroundVisible) {
  DrawBoth("black", Transparent('\0'));
  EXPECT_EQ(Init("black").image().background(), "white");
  EXPECT_EQ(Accuracy("black"), 1.0);
  DrawBoth("white", Transparent('\xFF'));
  EXPECT_THAT(WarningsOf({"predict", kModel, "white/ring/0.png"}),
              AllOf(HasSubstr("ring/0.png"), HasSubstr("colour of the background")));
  EXPECT_EQ(Init("white").image().background(), "black");
  Draw("white/dark", Ring, Transparent('\0'));
  EXPECT_EQ(Init("white").image().background(), "#808080");
  DrawBoth("opaque", {{'\0', '\xFF'}, "\xFF\xFF", 8, 4});
  EXPECT_FALSE(Init("opaque").has_image());
}

TEST_F(ImageFaults, AJobOrModelThatDropsAlphaIsWarned) {
  DrawBoth("pics", Transparent('\0'));
  const auto warned =
      AllOf(HasSubstr("cross/0.png"), HasSubstr(R"(data.image.background: "white")"));
  EXPECT_THAT(TrainOwn("pics"), AllOf(warned, HasSubstr("all 24 images are the same")));
  EXPECT_THAT(WarningsOf({"predict", kModel, "pics/cross/0.png"}), warned);
  EXPECT_THAT(WarningsOf({"eval", kModel, "pics"}), warned);
  EXPECT_EQ(TrainOwn("pics", "image { background: 'white' }"), "");
  EXPECT_EQ(WarningsOf({"predict", kModel, "pics"}), "");
}

TEST_F(ImageFaults, SixteenBitsKeepEveryLevel) {
  DrawBoth("scans", {Big(200, 2), Big(3, 2), 16, 0});
  EXPECT_THAT(TrainOwn("scans"), AllOf(HasSubstr("cross/0.png"), HasSubstr("data.image.bits: 16")));
  EXPECT_THAT(WarningsOf({"predict", kModel, "scans/ring/1.png"}), HasSubstr("bits: 16"));
  EXPECT_EQ(Init("scans").image().bits(), 16);
  EXPECT_EQ(Accuracy("scans"), 1.0);
  const auto values = Load(kModel).SampleFromImage(dir_.Read("scans/ring/0.png")).ToVector<float>();
  EXPECT_FLOAT_EQ(std::ranges::min(values) * 257, 3);
  EXPECT_FLOAT_EQ(std::ranges::max(values) * 257, 200);
}

TEST_F(ImageFaults, BlankImagesAreReported) {
  DrawBoth("pics", {});
  dir_.Write("pics/ring/blank.png", PngOf(Paint(1, {16, 16}, [](auto...) { return 9; })));
  EXPECT_THAT(TrainOwn("pics"), HasSubstr("blank.png: all pixels have the same value"));
}

TEST_F(ImageFaults, SettingsAreCheckedAndTravelWithTheModel) {
  DrawBoth("pics", {});
  EXPECT_EQ(TrainOwn("pics", "image { background: '#102030' bits: 16 channels: 'bgr' }"), "");
  for (const char* setting : {"background=blue", "background=#12345g", "bits=12", "channels=gbr"}) {
    const std::string field = "image." + std::string(setting, std::strchr(setting, '='));
    ExpectRefusal(
        {"train", "own.prototxt", "--out", "other", "--set", fmt::format("data.image.{}", setting)},
        {field + " must be"});
  }
  const std::string image = Load(kModel).info().image().SerializeAsString();
  Output({"export", kModel, "--out", "net.onnx"});
  Output({"import", "net.onnx", "--out", "back.safetensors"});
  EXPECT_EQ(Load("back.safetensors").info().image().SerializeAsString(), image);
  Output({"export", kModel, "--out", "again.prototxt"});
  EXPECT_EQ(Job::Load(dir_ / "again.prototxt").conf().data().image().SerializeAsString(), image);

  std::filesystem::rename(dir_ / kModel, dir_ / "first.safetensors");
  EXPECT_EQ(TrainOwn("pics", "", "init_from: 'first.safetensors'"), "");
  EXPECT_EQ(Load(kModel).info().image().SerializeAsString(), image);
  TrainOwn("pics", "image { channels: 'rgb' }", "init_from: 'first.safetensors'");
  EXPECT_EQ(Load(kModel).info().image().channels(), "rgb");
  EXPECT_EQ(Load(kModel).info().image().bits(), 16);
}

TEST_F(ImageFaults, InitFindsSetsAndWrappers) {
  const std::vector<std::array<std::string, 3>> layouts = {
      {"seg_train/seg_train", "", "seg_test/seg_test"},
      {"Train_data", "Validation data", "TestData"},
      {"all/training_set", "all/dev", "all/test_set"},
      {"train2017", "val2017", ""},
      {"archive/images", "", ""},
      {"lernen", "pruefen", ""}};
  for (size_t i = 0; i < layouts.size(); ++i) {
    const auto& [train, validation, test] = layouts[i];
    const std::string root = fmt::format("root{}/", i);
    for (const std::string& set : layouts[i]) {
      if (!set.empty()) DrawBoth(root + set, {}, 6);
    }
    std::filesystem::create_directories(dir_ / (root + "__MACOSX/train"));
    const DataConf data = Init(root);
    EXPECT_THAT(data.train().path(), EndsWith(train));
    EXPECT_EQ(data.has_validation(), !validation.empty()) << train;
    EXPECT_THAT(data.validation().path(), EndsWith(validation));
    EXPECT_THAT(data.test().path(), EndsWith(test));
  }
  Draw("root0/seg_pred/seg_pred", Ring, {});
  Init("root0");
  EXPECT_THAT(said_, HasSubstr("seg_pred\" is not used"));
  Output({"train", "job.prototxt", "--out", "run", "--set", "epochs=1"});
  EXPECT_THAT(Load(kModel).class_names(), ElementsAre("cross", "ring"));
}

TEST_F(ImageFaults, InitKeepsClassesThatHaveFoldersOfTheirOwn) {
  const std::vector<std::array<std::string, 4>> layouts = {
      {"train/steam", "train/diesel", "car/van", "car/coupe"},
      {"train/front", "train/side", "car/front", "car/side"},
      {"cat/2023", "cat/2024", "dog/2023", "dog/2024"},
      {"cat/train", "cat/test", "dog/train", "dog/test"}};
  for (size_t i = 0; i < layouts.size(); ++i) {
    const std::string root = fmt::format("root{}", i);
    for (size_t j = 0; j < 4; ++j) Draw(root + "/" + layouts[i][j], j < 2 ? Cross : Ring, {}, 6);
    EXPECT_THAT(Init(root).train().path(), EndsWith(root));
  }
  EXPECT_EQ(TrainOwn("root0") + TrainOwn("root2") + TrainOwn("root3"), "");
}

TEST_F(ImageFaults, AFolderAboveTheSetsIsPointedOut) {
  DrawBoth("pics/seg_train/seg_train", {});
  DrawBoth("pics/seg_test/seg_test", {});
  const auto advice = AllOf(HasSubstr("are sets"), HasSubstr("pics/seg_train/seg_train"));
  EXPECT_THAT(TrainOwn("pics"), advice);
  EXPECT_THAT(WarningsOf({"eval", kModel, "pics"}), advice);
  EXPECT_EQ(TrainOwn("pics/seg_train/seg_train"), "");
  ExpectRefusal({"eval", kModel, "pics"}, {"are sets", "pics/seg_test/seg_test"});
  ExpectRefusal({"eval", kModel, "pics/seg_test"}, {"are in pics/seg_test/seg_test"});
  ExpectRefusal(
      {"train", "own.prototxt", "--out", "other", "--set", "data.train.path=pics/seg_train"},
      {"pics/seg_train/seg_train; name that"});
}

TEST_F(ImageFaults, MirrorsOnlyWhatKeepsItsClass) {
  DrawBoth("even", {});
  Draw("even/either/a", Arrow, {});
  Draw("even/either/b", Mirrored(Arrow), {});
  EXPECT_TRUE(Init("even").augment().flip());
  EXPECT_THAT(said_, HasSubstr("data.augment.flip=false"));

  Draw("arrows/one", Arrow, {});
  Draw("arrows/two", Mirrored(Arrow), {});
  EXPECT_FALSE(Init("arrows").augment().flip());
  EXPECT_THAT(said_, HasSubstr(R"("one" would look like "two")"));
  EXPECT_EQ(Accuracy("arrows"), 1.0);
  EXPECT_THAT(TrainOwn("arrows", "augment { flip: true }"), HasSubstr("data.augment.flip: false"));

  Draw("letters/b", LetterB, {});
  Draw("letters/o", Ring, {});
  EXPECT_FALSE(Init("letters").augment().flip());
  EXPECT_THAT(TrainOwn("letters", "augment { flip: true }"), Not(HasSubstr("flip")));
  Draw("letters/d", Mirrored(LetterB), {"\x10\x10\x90", "\xF0\xF0\xE0"});
  Init("letters");
  EXPECT_THAT(said_, HasSubstr(R"("b" would look like "d")"));
}

TEST_F(ImageFaults, ACaffeNetTakesBlueGreenRed) {
  dir_.Write("net.prototxt", R"(
    layer { name: "d" type: "ImageData" top: "data" top: "label"
            transform_param { mean_value: 100 mean_value: 110 mean_value: 120 } }
    layer { name: "p" type: "Pooling" bottom: "data" top: "p"
            pooling_param { pool: AVE global_pooling: true } }
    layer { name: "f" type: "Flatten" bottom: "p" top: "f" })");
  const std::string red =
      PngOf(Paint(3, {8, 8}, [](size_t c, auto...) { return c == 0 ? 250 : 0; }));
  const auto imported = [&](const std::string& name, const std::string& setting) {
    Output({"import", "net.prototxt", "--out", name, "--set", "input_shape=[3,8,8]", "--set",
            setting});
    return Load(name);
  };
  const Model model = imported("bgr.safetensors", "data.class_name=['blue','green','red']");
  EXPECT_TRUE(Near(model.PredictImage(red), {-100, -110, 130}));
  dir_.Write("red.png", red);
  EXPECT_THAT(Output({"predict", "bgr.safetensors", "red.png"}), Not(HasSubstr("blue")));
  const Tensor array = ImageSample(red, {3, 8, 8}, "crop");
  EXPECT_TRUE(Near(model.Predict(array), {150, -110, -120}));
  EXPECT_TRUE(Near(imported("rgb.safetensors", "data.image.channels=rgb").PredictImage(red),
                   {150, -110, -120}));
  EXPECT_DOUBLE_EQ(
      imported("in.safetensors", "data.normalize=imagenet").info().preprocessing().mean(0),
      255 * 0.406);
}

TEST_F(ImageFaults, LinksAreFollowedAndPipesAreNeverOpened) {
  DrawBoth("store", {}, 2);
  std::filesystem::create_directory(dir_ / "pics");
  for (const std::string name : {"cross", "ring"})
    std::filesystem::create_directory_symlink("../store/" + name, dir_ / ("pics/" + name));
  ASSERT_EQ(mkfifo((dir_ / "store/ring/pipe.png").c_str(), 0600), 0);
  std::filesystem::create_symlink("../store/ring/pipe.png", dir_ / "pics/link.png");
  EXPECT_EQ(ImageListing::All(dir_ / "pics").DescribeSkipped(), "2 special");
  Init("pics");
  EXPECT_EQ(TrainOwn("pics"), "");
  EXPECT_EQ(JsonOf({"eval", kModel, "pics"})["samples"], 4);
}

TEST_F(ImageFaults, FaintImagesGetNoBlackBorderAndOthersAreNamed) {
  DrawBoth("scans", {Big(29650, 2), Big(29500, 2), 16, 0});
  EXPECT_THAT(TrainOwn("scans", "image { bits: 16 } augment { pad: 1 }"), HasSubstr("min_area"));
  EXPECT_EQ(Init("scans").augment().pad(), 0);
  EXPECT_EQ(Accuracy("scans"), 1.0);
  EXPECT_EQ(WarningsOf({"predict", kModel, "scans"}), "");

  DrawBoth("bytes", {});
  EXPECT_THAT(WarningsOf({"predict", kModel, "bytes/ring/0.png"}),
              HasSubstr("ring/0.png: the picture is far brighter or darker"));
  const Warnings warnings;
  Load(kModel).PredictImage(dir_.Read("bytes/ring/0.png"));
  EXPECT_THAT(warnings.messages(), ElementsAre(HasSubstr("bit depth")));
  EXPECT_EQ(Init("bytes").augment().pad(), 1);
}

TEST_F(ImageFaults, SetsAndWrappersNeverBecomeClassesInSilence) {
  const std::vector<std::vector<std::string>> layouts = {
      {"train/a", "train/b", "extra/a", "extra/c"},
      {"train/a", "train/b", "new"},
      {"data/train/a", "data/train/b", "data/test/a", "data/test/b", "docs"},
      {"Dataset/a", "Dataset/b", "samples"},
      {"lernen/a", "lernen/b", "lernen/c", "probe/a", "probe/b", "neu"},
      {"seg_train", "seg_test"}};
  for (size_t i = 0; i < layouts.size(); ++i) {
    const std::string root = fmt::format("root{}/", i);
    for (const std::string& folder : layouts[i]) Draw(root + folder, Ring, {}, 3);
    EXPECT_THAT(WarningsOf({"init", root, "--overwrite"}), HasSubstr("classes are taken")) << i;
  }
  EXPECT_THAT(TrainOwn("root1"), HasSubstr("root1/train holds the folders"));
  EXPECT_EQ(TrainOwn("root1", "class_name: ['new', 'train']"), "");

  for (const char* set : {"flat/training_set", "flat/test1"}) Draw(set, Ring, {}, 3);
  ExpectRefusal({"init", "flat", "--overwrite"}, {"are the sets", "a folder for each class, and"});
  for (const char* set : {"m/train_images", "m/train_masks", "m/val_images"}) DrawBoth(set, {}, 3);
  EXPECT_THAT(Init("m").train().path(), EndsWith("train_images"));
  EXPECT_THAT(said_, HasSubstr(R"(the classes are "cross", "ring")"));
}

TEST_F(ImageFaults, FoldersThatGiveNoClassAreNamed) {
  DrawBoth("set/images", {}, 3);
  std::filesystem::create_directory(dir_ / "set/annotations");
  dir_.Write("set/annotations/a.txt", "text");
  ExpectRefusal({"init", "set", "--overwrite"}, {"are in set/images, name that"});
  std::filesystem::create_directory_symlink("gone", dir_ / "set/images/box");
  EXPECT_THAT(TrainOwn("set/images"), HasSubstr("broken links (1), such as set/images/box"));
}

}  // namespace
}  // namespace singa::test
