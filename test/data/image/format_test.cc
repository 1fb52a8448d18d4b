#include "support/images.h"

#include <filesystem>
#include <set>

#include "data/augment.h"
#include "data/formats.h"
#include "data/image/sample.h"
#include "data/image/survey.h"
#include "io/file.h"
#include "support/confs.h"
#include "support/testing.h"

namespace singa::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

class ImageFolders : public testing::Test {
 protected:
  std::string Put(const std::string& name, const std::string& bytes) const {
    std::filesystem::create_directories((dir_.path() / name).parent_path());
    return dir_.Write(name, bytes);
  }
  /// Each call writes another picture.
  std::string PutImage(const std::string& name, size_t channels = 3, Extent size = {6, 8}) {
    return Put(name, PngOf(Speckles(channels, size, ++pictures_)));
  }

  FittedData Fit(const std::string& settings = "", const Shape& shape = {}) const {
    auto conf = Parse<DataConf>(settings);
    conf.mutable_train()->set_path(dir_.path());
    std::vector<InputConf> inputs(shape.empty() ? 0 : 1);
    for (const size_t size : shape) inputs[0].add_shape(size);
    return FitImages({conf, inputs, true, 0});
  }
  std::string FitRefusal(const std::string& settings = "", const Shape& shape = {}) const {
    return Rejection([&] { Fit(settings, shape); });
  }
  static Dataset ReadFor(const std::string& path, const std::string& info, bool with_targets) {
    SourceConf source;
    source.set_path(path);
    return ReadImages({source, Parse<ModelInfo>(info), Net(Shape{1, 4, 4}), with_targets});
  }

  std::vector<std::string> FilesOf(const Dataset& data) const {
    std::vector<std::string> files;
    for (const int32_t row : data.rows()) {
      files.push_back(data.source().FileOf(row).substr(dir_.path().string().size() + 1));
    }
    return files;
  }
  static Tensor AllOfSet(const Dataset& data) { return data.Read(0, data.size()).front(); }

  TempDir dir_;
  Warnings warnings_;
  uint32_t pictures_ = 0;
};

TEST_F(ImageFolders, AreClassesInSortedOrderWithImagesAtAnyDepth) {
  for (const char* name : {"dog/b.png", "dog/a.JPG", "cat/2020/may/no_extension", "cat/z.png"}) {
    PutImage(name);
  }
  const FittedData fitted = Fit("resize: 'pad'", {3, 5, 5});
  EXPECT_THAT(fitted.info.class_name(), ElementsAre("cat", "dog"));
  EXPECT_EQ(fitted.info.resize(), "pad");
  EXPECT_THAT(FilesOf(fitted.samples),
              ElementsAre("cat/z.png", "cat/2020/may/no_extension", "dog/a.JPG", "dog/b.png"));
  EXPECT_TRUE(Near(fitted.samples.targets(), {0, 0, 1, 1}));
  EXPECT_TRUE(Near(fitted.samples.Read(3, 4).front(),
                   ImageSample(ReadFile(dir_ / "dog/b.png"), {3, 5, 5}, "pad")));
  EXPECT_TRUE(Near(fitted.samples.source().tensor(), AllOfSet(fitted.samples)));
  EXPECT_THAT(fitted.description,
              ElementsAre(HasSubstr("4 images, as [3, 5, 5]"), "  cat: 2, dog: 2"));
  EXPECT_THAT(warnings_.messages(), testing::IsEmpty());

  EXPECT_TRUE(Near(Fit("class_name: ['dog', 'cat']").samples.targets(), {1, 1, 0, 0}));
  EXPECT_THAT(FitRefusal("class_name: ['dog', 'fox']"), HasSubstr("cat: class_name has no such"));
  EXPECT_THAT(FitRefusal("class_name: ['dog', 'cat', 'fox']"), HasSubstr("3 names"));
}

TEST_F(ImageFolders, CountWhatTheyPassOver) {
  for (const char* name :
       {"a/1.png", "b/1.png", "b/.hidden.png", "__MACOSX/a/1.png", "loose.png"}) {
    PutImage(name);
  }
  for (const char* name : {"a/Thumbs.db", "a/notes.txt", "b/MORE.TXT"}) Put(name, "text");
  Put("a/phone.jpg", std::string("\0\0\0\30ftypheic", 12));
  Put("b/camera.NEF", std::string("MM\0*", 4));
  std::filesystem::create_directory_symlink(dir_.path(), dir_ / "a/loop");
  const FittedData fitted = Fit();
  EXPECT_THAT(FilesOf(fitted.samples), ElementsAre("a/1.png", "b/1.png"));
  EXPECT_EQ(fitted.description.back(),
            "  skipped: 3 hidden or system, 2 .txt, 1 HEIC, 1 camera raw, 1 linked twice, "
            "1 outside the classes' folders");
  EXPECT_THAT(warnings_.messages(),
              ElementsAre(AllOf(HasSubstr("1 HEIC, 1 camera raw"), HasSubstr("a/phone.jpg"),
                                HasSubstr("convert them")),
                          HasSubstr("in no class's folder")));
}

TEST_F(ImageFolders, RefuseLayoutsThatAreNoClasses) {
  PutImage("1.png");
  EXPECT_THAT(FitRefusal(), HasSubstr("there are no folders"));
  PutImage("train/cat/1.png");
  EXPECT_THAT(FitRefusal(), HasSubstr("at least two classes"));
  PutImage("test/cat/1.png");
  EXPECT_THAT(FitRefusal(), HasSubstr("such as " + dir_ / "train"));
  Put("fox/1.gif", "GIF89a");
  EXPECT_THAT(FitRefusal(), AllOf(HasSubstr("fox: this class has no"), HasSubstr("1 GIF")));
  PutImage("fox/1.png");
  EXPECT_THAT(FitRefusal("", {48}), HasSubstr("[1 or 3, height, width]"));
}

TEST_F(ImageFolders, NameTheFirstDamagedImageOrSkipThemAll) {
  for (const char* name : {"a/1.png", "a/3.png", "b/1.png"}) PutImage(name);
  const FittedData clean = Fit();
  Put("a/0.png", dir_.Read("a/1.png").substr(0, 80));
  Put("a/2.jpg", "");
  std::filesystem::create_symlink("gone", dir_ / "b/0.png");
  EXPECT_THAT(FitRefusal(), AllOf(HasSubstr("a/0.png: the PNG image is cut short"),
                                  HasSubstr("skip_bad_images")));

  const FittedData fitted = Fit("skip_bad_images: true");
  EXPECT_EQ(FilesOf(fitted.samples), FilesOf(clean.samples));
  EXPECT_TRUE(Near(AllOfSet(fitted.samples), AllOfSet(clean.samples)));
  EXPECT_EQ(fitted.samples.Checksum(), clean.samples.Checksum());
  EXPECT_THAT(fitted.description, Contains("  skipped: 3 damaged"));
  EXPECT_THAT(warnings_.messages(), Contains(HasSubstr("a/2.jpg")));
  Put("c/1.png", "");
  EXPECT_THAT(FitRefusal("skip_bad_images: true"), HasSubstr("c: this class has no"));
}

TEST_F(ImageFolders, GiveTheirOwnShapeIfTheyShareOne) {
  PutImage("a/1.png", 1);
  Put("b/1.png", PngOf(Paint(3, {6, 8}, [](size_t, size_t y, size_t x) { return y * x; })));
  EXPECT_EQ(Fit().samples.sample_shape(), (Shape{1, 6, 8}));
  EXPECT_TRUE(SurveyImages(dir_.path()).grey);
  PutImage("b/2.png", 3);
  EXPECT_EQ(Fit().samples.sample_shape(), (Shape{3, 6, 8}));
  EXPECT_TRUE(SurveyImages(dir_.path()).same_size);
  PutImage("b/3.png", 3, {9, 20});
  EXPECT_THAT(FitRefusal(),
              AllOf(HasSubstr("b/3.png has 20x9"), HasSubstr("input_shape: [3, 6, 6]")));
  EXPECT_THAT(SurveyImages(dir_.path()),
              testing::FieldsAre(4U, ElementsAre("a", "b"), ElementsAre(1U, 3U), testing::_, false,
                                 6U, 8U, false, testing::_, testing::_));
}

TEST_F(ImageFolders, AreLimitedEvenly) {
  for (const char* name : {"a/1", "a/2", "a/3", "a/4", "b/1", "c/1", "c/2", "c/3"}) PutImage(name);
  EXPECT_THAT(FilesOf(Fit("train { limit: 5 }").samples),
              ElementsAre("a/1", "a/2", "b/1", "c/1", "c/2"));
  EXPECT_THAT(FitRefusal("train { limit: 2 }"), HasSubstr("some of the 3 classes"));
}

TEST_F(ImageFolders, GiveTheSameBitsFromMemoryAndFromFiles) {
  PutImage("a/1.png", 3, {30, 90});
  PutImage("a/2.png", 1, {5, 4});
  PutImage("b/1.png", 3, {41, 33});
  const std::vector<int32_t> rows = {2, 0, 1, 0};
  for (const std::string resize : {"resize: 'crop'", "resize: 'pad'", "resize: 'stretch'",
                                   "image { bits: 16 channels: 'bgr' }"}) {
    for (const std::string changes : {"pad: 1 flip: true", "min_area: 0.2"}) {
      const std::string settings = fmt::format("{} augment {{ {} }}", resize, changes);
      const Dataset kept = Fit(settings, {3, 8, 10}).samples;
      const Dataset streamed = Fit(settings + " cache_mib: 0", {3, 8, 10}).samples;
      EXPECT_FALSE(kept.source().slow());
      EXPECT_TRUE(streamed.source().slow());
      EXPECT_EQ(kept.Checksum(), streamed.Checksum());
      EXPECT_TRUE(Near(AllOfSet(kept), AllOfSet(streamed)));
      const auto conf = Parse<AugmentConf>(changes);
      const Tensor changed = kept.source().ReadAugmented(rows, {conf, 3, 1}).front();
      EXPECT_TRUE(Near(streamed.source().ReadAugmented(rows, {conf, 3, 1}).front(), changed));
      EXPECT_FALSE(Near(kept.source().Read(rows).front(), changed));
    }
  }
}

TEST_F(ImageFolders, NoticeAChangedImage) {
  PutImage("a/1.png");
  PutImage("b/1.png");
  const Dataset before = Fit("cache_mib: 0").samples;
  PutImage("b/1.png");
  EXPECT_NE(Fit().samples.Checksum(), before.Checksum());
  EXPECT_THAT(Rejection([&] { AllOfSet(before); }), HasSubstr("b/1.png: the image has changed"));
}

TEST_F(ImageFolders, TakeRandomPartsFromBeyondTheCentre) {
  // Only the ends are bright, and the sample is the centre.
  const Bitmap wide =
      Paint(1, {40, 80}, [](size_t, size_t, size_t x) { return x < 10 || x >= 70 ? 200 : 0; });
  Put("a/1.png", PngOf(wide));
  Put("b/1.png", PngOf(wide));
  const Dataset data = Fit("augment { min_area: 0.1 }", {1, 8, 8}).samples;
  EXPECT_THAT(AllOfSet(data).ToVector<int>(), testing::Each(0));
  const auto conf = Parse<AugmentConf>("min_area: 0.1");
  std::set<int> corners;
  for (uint32_t epoch = 0; epoch < 100; ++epoch) {
    corners.insert(
        data.source().ReadAugmented(data.rows(), {conf, 0, epoch})[0].ToVector<int>()[0]);
  }
  EXPECT_THAT(corners, testing::IsSupersetOf({0, 200}));
}

TEST_F(ImageFolders, AreReadByTheModelsClasses) {
  const std::string file = PutImage("10/1.png");
  PutImage("2/1.png");
  const std::string root = dir_.path();
  EXPECT_TRUE(Near(ReadFor(root, "class_name: ['2', 'x', '10']", true).targets(), {2, 0}));
  EXPECT_TRUE(Near(ReadFor(root, "", true).targets(), {10, 2}));
  EXPECT_THAT(Rejection([&] { ReadFor(root, "class_name: ['2', 'x']", true); }),
              HasSubstr("10: the model has no such class, only 2, x"));
  PutImage("cat/1.png");
  EXPECT_THAT(Rejection([&] { ReadFor(root, "", true); }), HasSubstr("by its class's number"));

  PutImage("loose.png");
  const Dataset all = ReadFor(root, "", false);
  EXPECT_THAT(FilesOf(all), ElementsAre("loose.png", "10/1.png", "2/1.png", "cat/1.png"));
  EXPECT_TRUE(all.targets().empty());
  EXPECT_TRUE(Near(AllOfSet(ReadFor(file, "resize: 'stretch'", false)),
                   ImageSample(ReadFile(file), {1, 4, 4}, "stretch")));
  EXPECT_THAT(Rejection([&] { ReadFor(file, "", true); }), HasSubstr("but this is a file"));
  EXPECT_THAT(Rejection([&] { ReadFor(Put("x.gif", "GIF89a"), "", false); }),
              HasSubstr("x.gif: GIF images are not supported"));
}

}  // namespace
}  // namespace singa::test
