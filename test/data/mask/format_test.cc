// Folders of masks, from their files to a batch.
#include <fmt/format.h>

#include "data/batches.h"
#include "data/formats.h"
#include "data/mask/coding.h"
#include "data/mask/layout.h"
#include "data/mask/pairing.h"
#include "data/mask/survey.h"
#include "model/loss/pixel_labels.h"
#include "singa-like/core/tensor_index.h"
#include "singa-like/core/tensor_math.h"
#include "support/confs.h"
#include "support/images.h"
#include "support/raw_png.h"
#include "support/testing.h"

namespace singa::test {
namespace {

using namespace std::string_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;

Net NetFor(const Shape& input, int classes) {
  Net net(input);
  net.Add(Parse<LayerConf>(fmt::format(
      "type: 'convolution' convolution_conf {{ num_output: {} kernel_size: 1 }}", classes)));
  net.Compile(nullptr, CreateLoss());
  return net;
}

class Masks : public testing::Test {
 protected:
  void Put(const std::string& name, const std::string& bytes) const {
    create_directories((dir_.path() / name).parent_path());
    dir_.Write(name, bytes);
  }
  DataConf Conf(const std::string& settings = "") const {
    auto conf = Parse<DataConf>(settings);
    conf.mutable_train()->set_path(dir_ / "images");
    conf.mutable_train()->set_labels(dir_ / "masks");
    return conf;
  }
  /// The classes of masks of 4 × 1 pixels, one after another.
  std::vector<int32_t> Read(const std::vector<std::string>& masks, const std::string& settings = "",
                            std::optional<int> ignored = {}) {
    remove_all(dir_.path() / "images");
    remove_all(dir_.path() / "masks");
    for (uint32_t i = 0; i < masks.size(); ++i) {
      Put(fmt::format("images/{}.png", i), PngOf(Speckles(1, {1, 4}, i)));
      Put(fmt::format("masks/{}.png", i), masks[i]);
    }
    const DataConf conf = Conf(settings);
    const FittedData fitted =
        FitImages({.conf = conf, .inputs = {}, .classifies = true, .seed = 0, .ignored = ignored});
    coding_ = fitted.info.masks();
    return fitted.samples.ReadTargets(0, masks.size()).ToVector<int32_t>();
  }
  static std::string Row(char bits, char colour_type, const std::string& pixels,
                         const std::string& palette = "") {
    return RawPng({1, 4}, bits, colour_type, '\0' + pixels,
                  palette.empty() ? "" : PngChunk("PLTE", palette));
  }

  TempDir dir_;
  MaskConf coding_;
};

TEST_F(Masks, EveryWayToSaveTwoClassesGivesTheSame) {
  const std::vector<std::string> files = {Row(8, 0, "\0\1\1\0"s),
                                          Row(8, 0, "\0\xFF\xFF\0"s),
                                          Row(1, 0, {0x60}),
                                          Row(16, 0, "\0\0\0\1\0\1\0\0"s),
                                          Row(16, 0, "\0\0\xFF\xFF\xFF\xFF\0\0"s),
                                          Row(8, 3, "\0\1\1\0"s, "\x80\0\0\0\x80\0"s),
                                          Row(1, 3, "\x90", "\xFF\xFF\xFF\0\0\0"s),
                                          Row(8, 2, "\0\0\0\xFF\xFF\xFF\xFF\xFF\xFF\0\0\0"s),
                                          Row(8, 2, "\0\0\0\xFF\0\0\xFF\0\0\0\0\0"s),
                                          Row(8, 4, "\0\0\0\xFF\0\xFF\0\0"s)};
  for (const std::string& file : files) {
    SCOPED_TRACE(&file - files.data());
    EXPECT_THAT(Read({file}), ElementsAre(0, 1, 1, 0));
    // A predicted mask is written in the way in which it is read.
    const MaskCoding coding(coding_);
    const std::string path = dir_.Write("out.png", coding.Encode({1, {1, 4}, {1, 0, 1, 1}}));
    EXPECT_THAT(coding.Read(path).pixels, ElementsAre(1, 0, 1, 1));
  }
}

TEST_F(Masks, ValuesIndicesAndColoursBecomeClasses) {
  EXPECT_THAT(Read({Row(8, 0, "\0\2\xFF\1"s)}, "", 255), ElementsAre(0, 2, kUnlabelled, 1));
  EXPECT_THAT(Read({Row(8, 0, "\0\x80\xFF\0"s)}, "masks { value: [255, 128, 0] }"),
              ElementsAre(2, 1, 0, 2));
  EXPECT_THAT(Read({Row(8, 0, "\0\x7F\x80\xFA"s)}, "masks { threshold: 128 }"),
              ElementsAre(0, 0, 1, 1));
  EXPECT_THAT(Read({Row(16, 0, "\1\x2C\0\0\0\2\1\0"s)}), ElementsAre(300, 0, 2, 256));
  const std::string path = dir_.Write("out.png", MaskCoding({}).Encode({1, {1, 2}, {300, 7}}));
  EXPECT_THAT(MaskCoding({}).Read(path).pixels, ElementsAre(300, 7));

  // Palettes that disagree were made for each file, so only their colours mean anything.
  EXPECT_THAT(
      Read({Row(8, 3, "\0\1\1\0"s, "\0\0\0\xFF\0\0"s), Row(8, 3, "\0\1\1\0"s, "\0\0\0\0\xFF\0"s)}),
      ElementsAre(0, 2, 2, 0, 0, 1, 1, 0));
  EXPECT_THAT(coding_.colour(), ElementsAre("#000000", "#00ff00", "#ff0000"));
  const std::string colours = Row(8, 2, "\0\0\0\xFF\0\0\0\0\xFF\0\0\0"s);
  EXPECT_THAT(Read({colours}, "masks { ignore_colour: '#FF0000' }"),
              ElementsAre(0, kUnlabelled, 1, 0));
  EXPECT_THAT(Rejection([&] { Read({colours}, "masks { colour: ['black', '#ff0000'] }"); }),
              HasSubstr("0.png: at x 2, y 0: the colour #0000ff is no class's"));
}

TEST_F(Masks, OnlyBlackAndWhiteOnesSuitAThreshold) {
  const auto suits = [&](uint8_t ground, uint8_t second, uint8_t third) {
    const Bitmap mask = Paint(1, {4, 12}, [&](size_t, size_t, size_t x) {
      return std::vector{ground, ground, second, third}[x / 3];
    });
    return MaskSurvey({dir_.Write("mask.png", PngOf(mask))}).LookBlackAndWhite();
  };
  EXPECT_TRUE(suits(2, 250, 255));
  EXPECT_FALSE(suits(0, 1, 1));
  EXPECT_FALSE(suits(0, 127, 254));
}

TEST_F(Masks, AlphaMergesNoClasses) {
  // A translucent class, and the faint edge of an opaque one.
  EXPECT_THAT(Read({Row(8, 6, "\0\0\0\0\xFF\0\0\xFF\0\xFF\0\x64\xFF\0\0\x64"s),
                    Row(8, 6, "\0\xFF\0\x64\0\xFF\0\x64\0\xFF\0\x64\0\xFF\0\x64"s)}),
              ElementsAre(0, 2, 1, 0, 1, 1, 1, 1));
  EXPECT_THAT(Read({Row(8, 4, "\xFF\0\0\xFF\0\xFF\xFF\0"s)}), ElementsAre(0, 1, 1, 0));
  EXPECT_THAT(Rejection([&] { Read({Row(8, 4, "\xFF\0\0\xFF\x80\xFF\xFF\0"s)}); }),
              HasSubstr("0.png: the mask has both black and transparent pixels"));
}

TEST_F(Masks, OtherPalettesAreReadByTheTrainingColours) {
  Read({Row(8, 3, "\0\1\2\0"s, "\0\0\0\x80\0\0\0\x80\0"s)});
  const auto read = [&](const std::string& file) {
    return MaskCoding(coding_).Read(dir_.Write("other.png", file)).pixels;
  };
  EXPECT_THAT(read(Row(8, 3, "\0\1\2\0"s, "\0\x80\0\0\0\0\x80\0\0"s)), ElementsAre(2, 0, 1, 2));
  EXPECT_THAT(read(Row(8, 2, "\0\x80\0\0\0\0\x80\0\0\0\0\0"s)), ElementsAre(2, 0, 1, 0));
  EXPECT_THAT(read(Row(8, 0, "\2\1\0\0"s)), ElementsAre(2, 1, 0, 0));
  EXPECT_THAT(Rejection([&] { read(Row(8, 3, "\0\1\1\0"s, "\0\0\0\0\0\x80"s)); }),
              HasSubstr("#000080 is not in the training masks' palette"));
}

TEST_F(Masks, WhiteThatMayBeAClassIsNotIgnoredInSilence) {
  const std::string white = Row(8, 0, "\0\xFF\xFF\0"s);
  const Warnings warnings;
  Read({Row(8, 0, "\0\1\2\xFF"s), white}, "", 255);
  EXPECT_THAT(warnings.messages(), ElementsAre());
  Read({Row(8, 0, "\0\1\1\0"s), white}, "", 255);
  EXPECT_THAT(warnings.messages(), ElementsAre(HasSubstr("masks/1.png; if white is a class")));

  Net net = NetFor({1, 1, 2}, 2);
  net.Compile(nullptr, CreateLoss(Parse<LossConf>("ignore_label: 255")));
  FitTargets(Tensor::From<int32_t>({1, 1, 2}, {0, 255}), net);
  EXPECT_THAT(warnings.messages().back(), HasSubstr("divide them by 255"));
}

TEST_F(Masks, AnOrientationThatOnlyTheImageHasIsPointedOut) {
  const std::string turn =
      PngChunk("eXIf", "MM\0*\0\0\0\x08\0\1\1\x12\0\3\0\0\0\1\0\3\0\0\0\0\0\0"s);
  const std::string turned = RawPng({1, 4}, 8, 0, "\0\0\1\1\1"s, turn);
  Put("images/0.png", turned);
  Put("masks/0.png", turned);
  const DataConf conf = Conf();
  const Warnings warnings;
  FitImages({conf, {}, true, 0});
  EXPECT_THAT(warnings.messages(), ElementsAre());
  Put("masks/0.png", Row(8, 0, "\0\1\1\1"s));
  FitImages({conf, {}, true, 0});
  EXPECT_THAT(warnings.messages(),
              ElementsAre(AllOf(HasSubstr("EXIF"), HasSubstr("images/0.png"))));
}

TEST_F(Masks, AreNotTakenFromAnotherImagesFolder) {
  const std::string png = PngOf(Speckles(1, {1, 4}));
  for (const char* name : {"images/a/1.png", "images/a/2.png", "masks/b/1.png", "masks/b/2.png"})
    Put(name, png);
  const auto list = [&] { return MaskedListing::Of(Conf().train(), {}).masks; };
  EXPECT_THAT(list(), ElementsAre(EndsWith("b/1.png"), EndsWith("b/2.png")));
  Put("masks/a/1.png", png);
  EXPECT_THAT(Rejection(list), AllOf(HasSubstr("no mask for 1 of"), HasSubstr("images/a/2.png")));
}

TEST_F(Masks, WrongSizesAndValuesAreNamed) {
  EXPECT_THAT(
      Rejection([&] { Read({PngOf(Speckles(1, {2, 4}))}); }),
      AllOf(HasSubstr("masks/0.png: the mask has 4x2 pixels"), HasSubstr("images/0.png has 4x1")));
  Read({Row(8, 0, "\0\1\0\0"s), Row(8, 0, "\0\2\xFF\1"s)});
  const DataConf conf = Conf();
  EXPECT_THAT(Rejection([&] { FitImages({conf, {}, true, 0}).samples.For(NetFor({1, 1, 4}, 3)); }),
              HasSubstr("masks/1.png has the value 255, but the net has the classes 0 to 2"));
}

TEST_F(Masks, AreFoundByTheirImagesNames) {
  const std::string png = PngOf(Speckles(1, {1, 4}));
  for (const char* name : {"images/a.jpg", "images/b_img.png", "images/C.JPG", "images/x/d.png",
                           "images/y/d.png", "masks/a_mask.png", "masks/mask-b.bmp",
                           "masks/c.jpg.png", "masks/x/d.png", "masks/y/d_gt.png"}) {
    Put(name, png);
  }
  const auto list = [&](const std::string& settings = "") {
    return MaskedListing::Of(Conf().train(), Parse<MaskConf>(settings)).masks;
  };
  EXPECT_THAT(list(),
              ElementsAre(EndsWith("c.jpg.png"), EndsWith("a_mask.png"), EndsWith("mask-b.bmp"),
                          EndsWith("x/d.png"), EndsWith("y/d_gt.png")));
  Put("images/e.png", png);
  EXPECT_THAT(Rejection(list), AllOf(HasSubstr("no mask for 1 of the 6"), HasSubstr("e.png")));
  EXPECT_EQ(list("skip_missing: true").size(), 5);
  Put("masks/a_seg.png", png);
  EXPECT_THAT(Rejection(list), HasSubstr("a_seg.png may be its mask"));
  EXPECT_THAT(list("suffix: '_seg.png' skip_missing: true"), ElementsAre(EndsWith("a_seg.png")));

  Put("both/1.png", png);
  Put("both/1_mask.png", png);
  SourceConf both;
  both.set_path(dir_ / "both");
  both.set_labels(dir_ / "both/");
  EXPECT_THAT(MaskedListing::Of(both, {}).masks, ElementsAre(EndsWith("1_mask.png")));
}

TEST_F(Masks, TheirFoldersAreFoundInTheUsualLayouts) {
  Put("e/Annotations/1.xml", "");
  for (const auto& [images, masks] :
       std::vector<std::pair<std::string, std::string>>{{"a/images", "a/masks"},
                                                        {"b/train/img", "b/train/labels"},
                                                        {"c/images/train", "c/annotations/train"},
                                                        {"d/train", "d/train_masks"},
                                                        {"e/JPEGImages", "e/SegmentationClass"}}) {
    Put(images + "/1.png", "");
    Put(masks + "/1.png", "");
    const SourceConf found = FindMaskedSets(dir_ / images.substr(0, 1))[SetRole::kTrain];
    EXPECT_EQ(found.path(), dir_ / images);
    EXPECT_EQ(found.labels(), dir_ / masks);
  }
  for (const char* name : {"faces/train/mask/1.png", "faces/train/no_mask/1.png"}) Put(name, "");
  EXPECT_TRUE(FindMaskedSets(dir_ / "faces").empty());
  EXPECT_TRUE(FindMaskedSets(dir_ / "faces/train").empty());
}

// Blocks whose grey level is 60 times one more than their class, so that only padding is black.
uint8_t ClassOfBlock(size_t image, size_t y, size_t x) { return (image + y / 24 * 2 + x / 30) % 4; }

void ExpectMasksOnTheirImages(const Dataset& samples, const AugmentConf& augment, bool pads) {
  const Net net = NetFor(samples.sample_shape(), 4);
  Batches batches(samples, {}, net, {.size = 6, .augment = augment});
  const Batch batch = batches.Get(1, 0);
  const auto levels = batch.inputs[0].ToVector<double>();
  const auto labels = batch.target.ToVector<int32_t>();
  ASSERT_EQ(levels.size(), labels.size());
  size_t wrong = 0;
  for (size_t i = 0; i < labels.size(); ++i) {
    const double level = labels[i] == kUnlabelled ? 0 : 60 * (labels[i] + 1);
    // Resizing blends the pixels at the blocks' edges, and rarely into another block's level.
    if (std::fmod(levels[i], 60) == 0 && levels[i] != level) ++wrong;
  }
  EXPECT_LE(wrong, labels.size() / 100);
  EXPECT_EQ(std::ranges::count(labels, kUnlabelled) > 0, pads);
}

TEST_F(Masks, GoWhereverTheirImagesGo) {
  std::vector<Tensor> images;
  std::vector<Tensor> masks;
  for (size_t i = 0; i < 6; ++i) {
    const auto paint = [&](Extent size, int scale, int offset) {
      return Paint(1, size, [&](size_t, size_t y, size_t x) {
        return scale * ClassOfBlock(i, y, x) + offset;
      });
    };
    const Extent size = {60 + 13 * i, 121 - 9 * i};
    Put(fmt::format("images/{}.png", i), PngOf(paint(size, 60, 60)));
    Put(fmt::format("masks/{}.png", i), PngOf(paint(size, 1, 0)));
    images.push_back(TensorOf(paint({40, 56}, 60, 60)));
    masks.push_back(TensorOf(paint({40, 56}, 1, 0)));
  }
  for (const std::string augment : {"", "flip: true pad: 6", "min_area: 0.2 flip: true"}) {
    const bool pads = augment.find("pad") != std::string::npos;
    for (const std::string way :
         {"resize: 'crop'", "resize: 'stretch' cache_mib: 0", "resize: 'pad'",
          "image { filter: 'bilinear' crop_fraction: 0.8 }"}) {
      SCOPED_TRACE(way + augment);
      const DataConf conf = Conf(fmt::format("{} augment {{ {} }}", way, augment));
      const FittedData fitted =
          FitImages({conf, {Parse<InputConf>("shape: [1, 40, 56]")}, true, 0});
      ExpectMasksOnTheirImages(fitted.samples, conf.augment(), pads || conf.resize() == "pad");
    }
    ExpectMasksOnTheirImages({Stack(images), Stack(masks)}, Parse<AugmentConf>(augment), pads);
  }
}

TEST_F(Masks, MapsOfValuesMoveWithTheirImagesToo) {
  std::vector<Tensor> images;
  images.reserve(6);
  for (uint32_t i = 0; i < 6; ++i) images.push_back(TensorOf(Speckles(3, {5, 7}, i)));
  const Tensor maps = Stack(images).AsType(kFloat32) / 256;
  for (const char* loss : {"type: 'mse'", "type: 'sigmoid_cross_entropy'"}) {
    Net net = NetFor({3, 5, 7}, 3);
    net.Compile(nullptr, CreateLoss(Parse<LossConf>(loss)));
    Batches batches(
        {maps, maps}, {}, net,
        {.size = 6, .shuffle = false, .augment = Parse<AugmentConf>("flip: true pad: 2")});
    const Batch batch = batches.Get(1, 0);
    EXPECT_EQ(batch.target.ToVector<float>(), batch.inputs[0].ToVector<float>());
    EXPECT_NE(batch.target.ToVector<float>(), maps.ToVector<float>());
  }
}

TEST_F(Masks, GoBackToTheirImagesSize) {
  const Mask mask = {1, {2, 4}, {1, 1, 2, 2, 1, 1, 2, 2}};
  const Mask padded = FitMask(mask, {4, 4}, ResizeMode::kPad, {});
  EXPECT_EQ(UnfitMask(padded, mask.size, ResizeMode::kPad, {}).pixels, mask.pixels);
  const Mask cropped = FitMask(mask, {2, 2}, ResizeMode::kCrop, {});
  EXPECT_THAT(UnfitMask(cropped, mask.size, ResizeMode::kCrop, {}).pixels,
              ElementsAre(kUnlabelled, 1, 2, kUnlabelled, kUnlabelled, 1, 2, kUnlabelled));
}

}  // namespace
}  // namespace singa::test
