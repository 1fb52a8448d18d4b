#include "train/report/html.h"

#include <cmath>
#include <limits>

#include "support/testing.h"
#include "train/report/axis.h"
#include "train/report/mistakes.h"

namespace singa::test {
namespace {

using testing::ElementsAre;

std::vector<std::string> TickLabels(const html::Axis& axis) {
  std::vector<std::string> labels;
  for (const auto& tick : axis.ticks()) labels.push_back(tick.label);
  return labels;
}

TEST(ReportText, AnyBytesStayText) {
  EXPECT_EQ(html::Escape("<a b='c'>&\""), "&#60;a b=&#39;c&#39;&#62;&#38;&#34;");
  EXPECT_EQ(html::Escape("Adélie 企鹅"), "Adélie 企鹅");
  EXPECT_EQ(html::Escape("caf\xE9<"), "caf\\xe9&#60;");
  EXPECT_EQ(html::Escape(std::string("a\0\n", 3)), "a\\x00\\x0a");
}

TEST(ReportText, LongTextLosesWholeCharactersOfItsMiddle) {
  EXPECT_EQ(html::Escape("äöüßé", 5), "äöüßé");
  EXPECT_EQ(html::Escape("äöüßé<", 5), "äö…é&#60;");
}

TEST(ReportText, Numbers) {
  EXPECT_EQ(html::Number(0.123456), "0.1235");
  EXPECT_EQ(html::Number(-1234567.8), "−1,234,568");
  EXPECT_EQ(html::Number(1e300), "1e+300");
  EXPECT_EQ(html::Number(NAN), "–");
  EXPECT_EQ(html::Count(1, "class"), "1 class");
  EXPECT_EQ(html::Count(1000, "class"), "1,000 classes");
}

TEST(ReportAxis, HasRoundTicks) {
  EXPECT_THAT(TickLabels(html::Axis::Linear({-0.13, 0.3})),
              ElementsAre("−0.2", "−0.1", "0", "0.1", "0.2", "0.3"));
  EXPECT_THAT(TickLabels(html::Axis::Percentages({1, 1})),
              ElementsAre("95%", "96%", "97%", "98%", "99%", "100%"));
  EXPECT_THAT(TickLabels(html::Axis::Magnitudes({2e-5, 0.05})),
              ElementsAre("1e-5", "0.0001", "0.001", "0.01", "0.1"));
  EXPECT_THAT(TickLabels(html::Axis::Epochs(1)), ElementsAre("1"));
  EXPECT_THAT(TickLabels(html::Axis::Epochs(22)), ElementsAre("1", "5", "10", "15", "20"));
}

TEST(ReportAxis, HasALengthWhateverTheValues) {
  const double most = std::numeric_limits<double>::max();
  for (const html::Extent extent : std::vector<html::Extent>{{},
                                                             {0, 0},
                                                             {-3, -3},
                                                             {-most, most},
                                                             {most, most},
                                                             {1, most},
                                                             {0, 5e-324},
                                                             {1e15, 1e15 + 1}}) {
    for (const html::Axis& axis : {html::Axis::Linear(extent), html::Axis::Magnitudes(extent)}) {
      ASSERT_GE(axis.ticks().size(), 2);
      EXPECT_LE(axis.ticks().size(), 8);
      EXPECT_NE(axis.ticks()[0].label, axis.ticks()[1].label);
      EXPECT_LT(axis.Place(axis.ticks()[0].value), axis.Place(axis.ticks()[1].value));
    }
  }
}

TEST(ReportThumbnail, KeepsBytesAndStretchesOtherUnits) {
  const Tensor colour = Tensor::From<uint8_t>({3, 1, 2}, {1, 2, 3, 4, 5, 6});
  EXPECT_TRUE(Near(html::Thumbnail(colour), Tensor::From<uint8_t>({1, 2, 3}, {1, 3, 5, 2, 4, 6})));
  EXPECT_TRUE(Near(html::Thumbnail(Tensor::From<float>({1, 1, 3}, {-1, 0, 4})), {0, 51, 255}));
  EXPECT_TRUE(Near(html::Thumbnail(Tensor::From<float>({1, 1, 2}, {7, 7})), {128, 128}));
}

TEST(ReportThumbnail, AveragesALargeImage) {
  std::vector<uint8_t> stripes(size_t{3} * 255);
  for (size_t i = 0; i < stripes.size(); ++i) stripes[i] = i % 255 % 2 == 0 ? 100 : 200;
  const Tensor small = html::Thumbnail(Tensor::From({1, 3, 255}, stripes));
  EXPECT_EQ(small.shape(), (Shape{2, 128, 1}));
  std::vector<double> expected(256, 150);
  expected[127] = expected[255] = 100;
  EXPECT_TRUE(Near(small, expected));
}

}  // namespace
}  // namespace singa::test
