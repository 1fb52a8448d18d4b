#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "data/table/survey.h"
#include "data/table/tables.h"
#include "support/gzip.h"
#include "support/shared_data.h"
#include "support/testing.h"

namespace singa::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr const char* kFruitTable =
    "mass,colour,y\n1,red,pear\n?,green,apple\n2,NA,pear\n9,red,fig\n";

TEST_F(Tables, NumbersCategoriesAndClasses) {
  const FittedData fitted = Fit(kFruitTable);
  EXPECT_EQ(Samples(fitted.samples).data_type(), kFloat64);
  EXPECT_TRUE(Near(Samples(fitted.samples), {1, 0, 1, 2, 1, 0, 2, 0, 1, 9, 0, 1}));
  EXPECT_TRUE(Near(fitted.samples.targets(), {2, 0, 2, 1}));
  EXPECT_THAT(fitted.info.class_name(), ElementsAre("apple", "fig", "pear"));
  EXPECT_THAT(fitted.info.preprocessing().mean(), ElementsAre(3.5, 0, 0));
  EXPECT_THAT(fitted.info.preprocessing().std(), ElementsAre(std::sqrt(10.25), 1, 1));
  EXPECT_THAT(fitted.description,
              ElementsAre(HasSubstr("4 rows"), HasSubstr("1 missing, filled with 2"),
                          HasSubstr("2 categories"), HasSubstr("apple (1), fig (1), pear (2)")));
  EXPECT_THAT(warnings_.messages(), IsEmpty());
}

TEST_F(Tables, GzipAndLimit) {
  const std::string path = dir_.Write("fruit.csv.gz", Gzip(kFruitTable));
  EXPECT_EQ(FitFile(path, "target: ' Y'").samples.Checksum(), Fit(kFruitTable).samples.Checksum());
  EXPECT_EQ(FitFile(path, "target: 'y' train { limit: 3 }").samples.size(), 3);
  const std::string packed = dir_.Read("fruit.csv.gz");
  EXPECT_THAT(Fault(packed.substr(0, packed.size() - 10)), HasSubstr("cut short"));
}

TEST_F(Tables, NumericClasses) {
  const FittedData fitted = Fit("x,y\n5,10\n3,9\n4,10.0\n1,-1\n");
  EXPECT_THAT(fitted.info.class_name(), ElementsAre("-1", "9", "10"));
  EXPECT_TRUE(Near(fitted.samples.targets(), {2, 1, 2, 0}));

  const std::string names = "target: 'y' class_name: ['no', 'maybe', 'yes']";
  const FittedData named = Fit("x,y\n5,2\n3,0\n", names);
  EXPECT_TRUE(Near(named.samples.targets(), {2, 0}));
  EXPECT_TRUE(Near(Read("x,y\n1,1\n", named.info, true).targets(), {1}));
  EXPECT_THAT(Fault("x,y\n5,3\n", names), HasSubstr("numbered 0 to 2"));
  EXPECT_THAT(Fault("x,y\n5,0\n6,1\n7,one\n"), HasSubstr("row 3 (line 4)"));
  EXPECT_THAT(Fault(Lines("x,y", 30, [](int i) { return fmt::format("1,{}.5", i); })),
              HasSubstr("mse"));
}

TEST_F(Tables, OnlyTrainingRowsAreFitted) {
  const FittedData fitted =
      Fit(Lines("x,c,y", 10, [](int i) { return fmt::format("{},c{},{}", i * i, i, 10 * i); }),
          "target: 'y' validation_fraction: 0.3 table { category_column: 'c' }", kRegression);
  const std::vector<int32_t>& train = fitted.split.train;
  ASSERT_EQ(train.size(), 7);
  double x_sum = 0;
  double y_sum = 0;
  for (const int32_t i : train) {
    x_sum += i * i;
    y_sum += 10 * i;
  }
  EXPECT_DOUBLE_EQ(fitted.info.preprocessing().mean(0), x_sum / 7);
  EXPECT_DOUBLE_EQ(fitted.info.target_mean(), y_sum / 7);
  EXPECT_DOUBLE_EQ(fitted.info.target_std(), std::sqrt(100 * x_sum / 7 - y_sum * y_sum / 49));
  EXPECT_EQ(fitted.info.table().column(0).fill(), train[3] * train[3]);
  EXPECT_EQ(fitted.info.table().column(1).category_size(), 7);
  EXPECT_TRUE(Near(fitted.samples.targets(), {0, 10, 20, 30, 40, 50, 60, 70, 80, 90}));
  EXPECT_THAT(warnings_.messages(), ElementsAre(HasSubstr("unseen in training in 3 rows")));
}

TEST_F(Tables, DecimalMarks) {
  EXPECT_TRUE(Near(Samples(Fit("x;y\n1.234;a\n2,5;b\n").samples), {1234, 2.5}));
  EXPECT_TRUE(Near(Samples(Fit("x;y\n1.234;a\n2.5;b\n").samples), {1.234, 2.5}));
  EXPECT_TRUE(Near(Samples(Fit("x,y\n1.234,a\n2,b\n").samples), {1.234, 2}));
  for (const char* text :
       {"x;y\n2;a\n1.234;b\n", "x\ty\n2\ta\n1,234\tb\n", "x,y\n2,a\n\"1,234\",b\n"}) {
    EXPECT_THAT(Fault(text), AllOf(HasSubstr("row 2 (line 3)"), HasSubstr("decimal_mark")));
  }
  const std::string comma = "target: 'y' table { decimal_mark: ',' }";
  EXPECT_TRUE(Near(Samples(Fit("x;y\n2;a\n1,234;b\n", comma).samples), {2, 1.234}));
  EXPECT_THAT(Fault("x;y\n2.5;a\n1;b\n", comma), HasSubstr("a number with a decimal comma"));
  EXPECT_THAT(Fault("x;y\n2.5;a\n1,5;b\n"), HasSubstr("write all numbers in one way"));
}

TEST_F(Tables, StrayWordsAreReported) {
  const std::string text = "x,y\n1,a\n\n5,b\nn/a,a\n";
  EXPECT_THAT(
      Fault(text),
      HasSubstr(R"(train.csv: row 3 (line 5), column "x": expected a finite number, got "n/a")"));
  EXPECT_TRUE(Near(Samples(Fit(text, "target: 'y' table { missing: 'n/a' }").samples), {1, 5, 3}));
  EXPECT_THAT(
      Fault(Lines("x,y", 90, [](int i) { return i % 3 > 0 ? "null,a" : fmt::format("{},b", i); })),
      HasSubstr("\"null\""));
}

TEST_F(Tables, RowsLeftOutAreNamedAndOthersKeepTheirNumbers) {
  const FittedData fitted = Fit("g,y\na,1\nb,\nb,3\nTotal,4\n", "target: 'y'", kRegression);
  EXPECT_TRUE(Near(fitted.samples.targets(), {1, 3}));
  EXPECT_EQ(fitted.samples.source().NumberOf(1), 3);
  EXPECT_THAT(warnings_.messages(),
              ElementsAre(HasSubstr("row 4 (line 5) is taken for a row of totals"),
                          AllOf(HasSubstr("left out 1 row"), HasSubstr("row 2 (line 3)"))));
}

TEST_F(Tables, ColumnsThatAreLeftOut) {
  const std::string text = Lines("n,userId,name,day,note,price,none,year,hour,y", 48, [](int i) {
    return fmt::format("{},{},u{},2024-01-0{},it was seen {} times,${},,{},{},{}", i + 1,
                       i * 7 % 48, i, i % 3 + 1, i % 9, i, 1970 + i, i % 24, i % 2);
  });
  EXPECT_THAT(Inputs(Fit(text)), ElementsAre("year", "hour"));
  EXPECT_THAT(warnings_.messages(),
              ElementsAre(HasSubstr("\"n\""), HasSubstr("\"userId\""), HasSubstr("identifiers"),
                          HasSubstr("dates"), HasSubstr("free text"), HasSubstr("unit \"$\""),
                          HasSubstr("no values")));
  EXPECT_THAT(
      Inputs(Fit(text, "target: 'y' ignore_column: 'Year' table { category_column: 'day' }")),
      ElementsAre("day", "hour"));
  const std::string curve = Lines("x,y", 20, [](int i) { return fmt::format("{},{}", i, i * i); });
  EXPECT_THAT(Inputs(Fit(curve, "target: 'y'", kRegression)), ElementsAre("x"));
}

TEST_F(Tables, TwoSpellingsAreWarnedOf) {
  EXPECT_EQ(Fit("c,y\nred,a\nRed,b\nred,b\n").samples.sample_shape(), Shape{2});
  Fit("c,y\nros\u00E9,a\nrose\u0301,b\nrose,b\n");
  Fit("c,y\nrosa,a\nrose\u0301,b\nrose,b\n");
  EXPECT_THAT(warnings_.messages(), ElementsAre(HasSubstr(R"(both "Red" and "red")"),
                                                HasSubstr("and \"ros\u00E9\" (accents")));
}

TEST_F(Tables, WrongSettings) {
  EXPECT_THAT(Fault(kFruitTable, ""), HasSubstr(R"("mass", "colour", "y")"));
  EXPECT_THAT(Fault(kFruitTable, "target: 'color'"), HasSubstr("did you mean \"colour\"?"));
  EXPECT_THAT(Fault(kFruitTable, "target: 'y' ignore_column: 'size'"), HasSubstr("ignore_column"));
  EXPECT_THAT(Fault(kFruitTable, "target: 'y' ignore_column: ['mass', 'colour']"),
              HasSubstr("no column is left"));
  EXPECT_THAT(Fault(kFruitTable, "target: 'y'", kRegression), HasSubstr("classification loss"));
  InputConf input;
  input.add_shape(2);
  EXPECT_THAT(Rejection([&] { FitFile(dir_ / "train.csv", "target: 'y'", true, {input}); }),
              HasSubstr("make it [3]"));
}

TEST_F(Tables, ReadingMatchesColumnsByName) {
  const ModelInfo info = Fit(kFruitTable).info;
  const Dataset data = Read("Colour;other;MASS\nblue;x;1,5\nGREEN;x;\npink;x;3\n", info, false);
  EXPECT_TRUE(Near(Samples(data), {1.5, 0, 0, 2, 1, 0, 3, 0, 0}));
  EXPECT_TRUE(data.targets().empty());
  EXPECT_THAT(warnings_.messages(), ElementsAre(AllOf(HasSubstr("2 rows"), HasSubstr("\"blue\""))));
  EXPECT_TRUE(Near(Read("y,colour,mass\nfig,red,1\n", info, true).targets(), {1}));

  const auto fault = [&](const char* text, const ModelInfo& model) {
    return Rejection([&] { Read(text, model, true); });
  };
  EXPECT_THAT(fault("mass,y\n1,fig\n", info), HasSubstr("new.csv: there is no column \"colour\""));
  EXPECT_THAT(fault("mass,colour\n1,red\n", info),
              HasSubstr("the target: there is no column \"y\""));
  EXPECT_THAT(fault("mass,colour,y\n1,red,plum\n", info), HasSubstr("unknown class \"plum\""));
  EXPECT_THAT(fault(kFruitTable, {}), HasSubstr("not trained on one"));
}

TableSurvey SurveyOf(const std::string& path) {
  DataConf conf;
  conf.mutable_train()->set_path(path);
  return SurveyTable(conf);
}

TEST_F(Tables, Survey) {
  const auto is = [](auto... fields) {
    const auto basics = [](const ColumnSurvey& column) {
      return std::tie(column.name, column.kind, column.distinct, column.missing,
                      column.whole_numbers, column.codes, column.amounts, column.merged,
                      column.mixed_units, column.dates);
    };
    return testing::ResultOf(basics,
                             testing::FieldsAre(fields..., false, 0, std::nullopt, false, false));
  };
  const TableSurvey survey = SurveyOf(dir_.Write("fruit.csv", kFruitTable));
  EXPECT_EQ(survey.rows, 4);
  EXPECT_THAT(survey.columns, ElementsAre(is("mass", ColumnSurvey::kNumber, 3, 1, true),
                                          is("colour", ColumnSurvey::kCategory, 2, 1, false),
                                          is("y", ColumnSurvey::kCategory, 3, 0, false)));
}

TEST_F(Tables, Penguins) {
  const std::string path = SharedData("tables/penguins_raw.csv");
  if (path.empty()) GTEST_SKIP() << "the penguins' table is absent";
  const TableSurvey survey = SurveyOf(path);
  EXPECT_EQ(survey.rows, 344);
  std::vector<size_t> missing(survey.columns.size());
  std::ranges::transform(survey.columns, missing.begin(), &ColumnSurvey::missing);
  EXPECT_THAT(missing, ElementsAre(0, 0, 0, 0, 0, 0, 0, 0, 0, 2, 2, 2, 2, 11, 14, 13, 290));

  const FittedData fitted = FitFile(path, "target: 'species'");
  EXPECT_EQ(fitted.samples.size(), 344);
  EXPECT_THAT(fitted.description,
              Contains(AllOf(HasSubstr("adeliae) (152)"), HasSubstr("antarctica) (68)"),
                             HasSubstr("papua) (124)"))));
  EXPECT_THAT(
      warnings_.messages(),
      ElementsAre(HasSubstr("Sample Number"), HasSubstr("Individual ID"), HasSubstr("Date Egg"),
                  HasSubstr("Comments"), HasSubstr("Region"), HasSubstr("Stage")));
}

}  // namespace
}  // namespace singa::test
