#include "data/table/row.h"

#include <google/protobuf/text_format.h>

#include "io/table_layout.h"
#include "support/testing.h"

namespace singa::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TableLayout LayoutOf(const std::string& text) {
  TableLayout layout;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &layout));
  return layout;
}

TableLayout FruitLayout(const std::string& more = "") {
  return LayoutOf(R"(column { name: "Mass" fill: 7 }
      column { name: "colour" category: ["green", "red"] fill_category: "red" })" +
                  more);
}

Tensor EncodeRows(const TableLayout& layout,
                  const std::vector<std::map<std::string, std::string>>& rows) {
  return singa::EncodeRows(std::make_shared<TableCoding>(layout, Preprocessing()), rows);
}

TEST(EncodeRows, MatchesNamesFillsAndWarns) {
  const Warnings warnings;
  const Tensor samples =
      EncodeRows(FruitLayout(), {{{"Mass", "1.234"}, {"colour", "green"}},
                                 {{" mass", "NA"}, {"COLOUR", ""}, {"extra", "x"}},
                                 {{"Mass", " 2 "}, {"colour", "Green"}},
                                 {{"Mass", "3"}, {"colour", "blue"}}});
  EXPECT_EQ(samples.shape(), (Shape{4, 3}));
  EXPECT_TRUE(Near(samples, {1.234, 1, 0, 7, 0, 1, 2, 1, 0, 3, 0, 0}));
  EXPECT_THAT(warnings.messages(),
              ElementsAre(HasSubstr("\"blue\" in row 4"), HasSubstr("typical row: row 2")));
}

TEST(EncodeRows, TakesTheJobsDecimalMarkWhereTheNumbersShowNone) {
  const auto mass = [](const char* text, const char* setting) {
    return EncodeRows(FruitLayout(setting), {{{"Mass", text}, {"colour", "red"}}})
        .ToVector<double>()[0];
  };
  EXPECT_EQ(mass("1,5", ""), 1.5);
  EXPECT_EQ(mass("1,234", "decimal_mark: ','"), 1.234);
  EXPECT_EQ(mass("1.234", "decimal_mark: ','"), 1234);
  EXPECT_THAT(Rejection([&] { mass("1,234", ""); }), HasSubstr("ambiguous"));
  EXPECT_THAT(Rejection([&] { mass("heavy", ""); }), HasSubstr("row 1, column \"Mass\""));
}

TEST(EncodeRows, RejectsMissingColumnsAndDamagedLayouts) {
  EXPECT_THAT(Rejection([] { EncodeRows(FruitLayout(), {{{"Mass", "1"}, {"color", "red"}}}); }),
              HasSubstr("row 1: there is no column \"colour\"; did you mean \"color\"?"));
  EXPECT_EQ(SampleWidth(FruitLayout()), 3);
  for (const char* text :
       {"", "column {}", "column { name: 'a' } column { name: 'a' }",
        "column { name: 'a' fill: nan }", "column { name: 'a' category: ['x', 'x'] }",
        "column { name: 'a' category: 'x' fill_category: 'y' }"}) {
    EXPECT_THAT(Rejection([&] { SampleWidth(LayoutOf(text)); }), HasSubstr("layout")) << text;
  }
}

TEST(EncodeRows, MakesUpNoValueThatTheLayoutLacks) {
  EXPECT_THAT(Rejection([] {
                EncodeRows(LayoutOf("column { name: 'a' }"), {{{"a", "1"}}, {{"a", "NA"}}});
              }),
              HasSubstr("row 2, column \"a\": there is no value"));
}

}  // namespace
}  // namespace singa::test
