// A cell means the same to a model in every file, and what the model cannot know is said.
#include <fmt/format.h>

#include <cmath>

#include "data/table/tables.h"
#include "io/inputs.h"

namespace singa::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST_F(Tables, TheTrainingFileSettlesNumbersInDoubt) {
  const auto read = [&](const char* text, const ModelInfo& info, const char* settings = "") {
    return Samples(Read(text, info, false, settings)).ToVector<double>().at(0);
  };
  for (const char* settings : {"target: 'y'", "target: 'y' table { decimal_mark: ',' }"}) {
    const ModelInfo info = Fit("m;n;y\n0,5;1;a\n3000;2;b\n", settings).info;
    EXPECT_EQ(read("m;n\n2,125;1\n", info), 2.125);
    EXPECT_EQ(read("m;n\n2.125;1,0\n", info), 2125);
    EXPECT_EQ(read("m,n\n2.125,1\n", info), 2.125);
    EXPECT_EQ(read("m\tn\n2,125\t1\n", info), 2.125);
    EXPECT_EQ(read("m;n\n2.125;1\n", info, "table { decimal_mark: '.' }"), 2.125);
  }
  const ModelInfo english = Fit("m,n,y\n0.5,1,a\n3000,2,b\n").info;
  EXPECT_EQ(read("m,n\n\"2,125\",1\n", english), 2125);
  EXPECT_THAT(Rejection([&] { read("m;n\n2,125;1\n", english); }), HasSubstr("--set"));
  EXPECT_THAT(warnings_.messages(), IsEmpty());
}

TEST_F(Tables, CodesStayApartAndAsWritten) {
  const char* const text = "c,y\n1.2,8.5\n1.20,8.50\n07,8.5\n7,8.50\n7E0,8.5\n";
  const ModelInfo info = Fit(text, "target: 'y' table { category_column: ['c', 'y'] }").info;
  EXPECT_THAT(info.table().column(0).category(), ElementsAre("1.2", "1.20", "07", "7", "7E0"));
  EXPECT_THAT(info.class_name(), ElementsAre("8.5", "8.50"));
  EXPECT_THAT(warnings_.messages(), IsEmpty());
  const Dataset later = Read("c,y\n1.20,8.50\n007,8.5\n", info, true);
  EXPECT_TRUE(Near(Samples(later), {0, 1, 0, 0, 0, 0, 0, 0, 0, 0}));
  EXPECT_TRUE(Near(later.targets(), {1, 0}));
  EXPECT_THAT(warnings_.messages(), ElementsAre(HasSubstr("unseen in training in 1 row")));

  Fit("x,y\n1,8.5\n2,8.50\n3,9\n");
  EXPECT_THAT(warnings_.messages(), Contains(HasSubstr("which count as one number")));
}

TEST_F(Tables, MissingValuesAreMarkedOnRequest) {
  const char* const text = "gift,rush,n,y\nx,,1,a\n,1,2,b\nx,1,3,a\n";
  const FittedData fitted = Fit(text, "target: 'y' table { mark_missing: true }");
  EXPECT_TRUE(Near(Samples(fitted.samples), {1, 0, 1, 1, 1, 0, 1, 1, 0, 2, 1, 0, 1, 0, 3}));
  EXPECT_EQ(fitted.info.preprocessing().std_size(), 5);
  EXPECT_THAT(warnings_.messages(), IsEmpty());
  EXPECT_TRUE(Near(Samples(Read("gift,rush,n\nx,,\n", fitted.info, false)), {1, 0, 1, 1, 2}));
  EXPECT_THAT(warnings_.messages(), ElementsAre(HasSubstr("\"n\" has no value in 1 row")));
}

TEST_F(Tables, FillingThatErasesAColumnIsWarnedOf) {
  EXPECT_EQ(Fit("gift,n,y\nx,1,a\n,2,b\nx,3,a\n").samples.sample_shape(), Shape{2});
  EXPECT_THAT(warnings_.messages(),
              ElementsAre(AllOf(HasSubstr("\"gift\""), HasSubstr("mark_missing"))));
}

TEST_F(Tables, ARowOfBlanksIsPredictedOnlyWhereBlanksMeanSomething) {
  const char* const text = "a,b,y\nx,,p\n,x,q\n";
  const char* const later = "a,b\nx,\n,\n,x\n";
  EXPECT_EQ(Read(later, Fit(text, "target: 'y' table { mark_missing: true }").info, false).size(),
            3);
  EXPECT_THAT(warnings_.messages(), IsEmpty());
  const Dataset skipping = Read(later, Fit(text).info, false);
  EXPECT_EQ(skipping.source().NumberOf(1), 3);
  EXPECT_THAT(warnings_.messages(), Contains(HasSubstr("skipped 1 row with no values: row 2")));
}

TEST_F(Tables, ALastRowInAKnownCategoryIsNoRowOfTotals) {
  const ModelInfo info = Fit("kind,y\nTotal,a\nPart,b\nTotal,a\nPart,b\n").info;
  EXPECT_EQ(Read("kind\nPart\nPart\nTotal\n", info, false).size(), 3);
  EXPECT_THAT(warnings_.messages(), IsEmpty());
}

TEST_F(Tables, TheNetSeesNoChangeInAnInputThatNeverVaried) {
  const ModelInfo info = Fit("t,volts,y\n1,230,a\n3,230,b\n").info;
  EXPECT_THAT(warnings_.messages(),
              ElementsAre(HasSubstr("\"volts\" is 230 in every training row")));
  const Tensor later = Samples(Read("t,volts\n3,110\n", info, false));
  EXPECT_TRUE(Near(Preprocessor(info.preprocessing(), Net(Shape{2}))(later), {1, 0}, 1e-20));
  EXPECT_THAT(warnings_.messages(), Contains(HasSubstr("was always 230 in training")));
}

TEST_F(Tables, NumbersUnlikeAllOthersAreNamed) {
  const auto with = [](const char* odd) {
    return Lines("x,y", 40, [&](int i) {
      return fmt::format("{},{}", i % 13 == 5 ? odd : std::to_string(i * 7 % 20), i % 2);
    });
  };
  ModelInfo info =
      Fit(with("-999.0"), "target: 'y' table { missing: '-999' mark_missing: true }").info;
  Read("x\n25\n-10\n", info, false);
  EXPECT_THAT(warnings_.messages(), IsEmpty());
  Fit(with("-3.4e38"));
  Read("x\n4\n9999\n", info, false);
  info.mutable_table()->mutable_column(0)->clear_least();  // As version 0.1.0 saved it.
  Read("x\n4\n25\n9999\n", info, false);
  EXPECT_THAT(warnings_.messages(),
              ElementsAre(HasSubstr("row 6 (line 7), column \"x\": \"-3.4e38\" is far from"),
                          HasSubstr("1 row, first \"9999\" in row 2"),
                          HasSubstr("1 row, first \"9999\" in row 3")));
}

TEST_F(Tables, AmountsAreReadInTheirUnit) {
  const FittedData fitted = Fit("w,off,y\n2 kg,5%,\"$1,200\"\n3.5kg,0%,($30.50)\n4,10%,$7\n",
                                "target: 'y' table { amount_column: ['w', 'off'] }", kRegression);
  EXPECT_TRUE(Near(Samples(fitted.samples), {2, 5, 3.5, 0, 4, 10}));
  EXPECT_TRUE(Near(fitted.samples.targets(), {1200, -30.5, 7}));
  const Dataset later = Read("w;off;y\n2,5 KG;7,5 %;$9\n", fitted.info, true);
  EXPECT_TRUE(Near(Samples(later), {2.5, 7.5}));
  EXPECT_TRUE(Near(later.targets(), {9}));
  const auto fault = [&](const char* text) {
    return Rejection([&] { Read(text, fitted.info, false); });
  };
  EXPECT_THAT(fault("w,off\n5 lb,5%\n"), HasSubstr("has the unit \"lb\""));
  EXPECT_THAT(fault("w,off\n5 kg,0.05\n"), HasSubstr("percent sign"));
}

TEST_F(Tables, AFileWithoutAHeaderIsReadByPosition) {
  const FittedData fitted =
      Fit("a,1,red\nb,2,blue\na,3,red\n", "target: 'column 1' table { header_line: 0 }");
  EXPECT_EQ(fitted.samples.size(), 3);
  for (const char* text : {"b,2,red\n", "2,red\n", "column 3,column 2\nred,2\n"})
    EXPECT_TRUE(Near(Samples(Read(text, fitted.info, false)), {2, 0, 1})) << text;
  EXPECT_THAT(Rejection([&] { Read("2\n", fitted.info, false); }),
              HasSubstr("needs the 3 columns"));
}

TEST_F(Tables, TwoInputsAreNeverReadFromOneColumn) {
  const ModelInfo info = Fit("top_speed,top speed,y\n1,5,a\n2,6,b\n").info;
  EXPECT_THAT(Rejection([&] { Read("Top Speed,n\n1,2\n", info, false); }), HasSubstr("for both"));
}

TEST_F(Tables, AMarkThatTrainingMayNeverHaveSeenIsReported) {
  const ModelInfo stated =
      Fit("m;y\n0,5;a\n3.000;b\n", "target: 'y' table { decimal_mark: ',' }").info;
  EXPECT_TRUE(Near(Samples(Read("m;n\n1.250;1\n", stated, false)), {1250}));
  EXPECT_THAT(warnings_.messages(), IsEmpty());
  Read("m;n\n1.250;1\n", Fit("m;y\n0,5;a\n900,5;b\n").info, false);
  Read("m;n\n1,250;1\n", Fit("m;y\n0.5;a\n900.5;b\n").info, false);
  EXPECT_THAT(warnings_.messages(),
              ElementsAre(AllOf(HasSubstr("\"1.250\" in row 1"), HasSubstr("decimal_mark=.")),
                          AllOf(HasSubstr("\"1,250\" in row 1"), HasSubstr("decimal_mark=,"))));
}

TEST_F(Tables, ACurrencySettlesTheMarkOnlyWhereNothingElseDoes) {
  const char* const listed = "target: 'y' table { amount_column: 'p' }";
  const FittedData fuel = Fit("p;y\n$ 5,899;a\n$ 4,5;b\n", listed);
  EXPECT_TRUE(Near(Samples(fuel.samples), {5.899, 4.5}));
  EXPECT_TRUE(Near(Samples(Read("p;n\n$ 4,199;1\n", fuel.info, false)), {4.199}));
  EXPECT_TRUE(Near(Samples(Fit("p\ty\n$5,899\ta\n$4\tb\n", listed).samples), {5899, 4}));
  EXPECT_THAT(Fault("p\ty\nR$ 5,899\ta\nR$ 4\tb\n", listed), HasSubstr("ambiguous"));
  EXPECT_THAT(warnings_.messages(), IsEmpty());
}

TEST_F(Tables, ATargetMayLeaveOutOnlyACurrencyOrTheUnitOfZero) {
  const auto text = [](const char* a, const char* b) {
    return fmt::format("x,y\n1,{}\n2,{}\n", a, b);
  };
  for (const char* cell : {"5K", "5 K€", "5a", "5-"}) {
    EXPECT_THAT(Fault(text("900", cell), "target: 'y'", kRegression),
                AllOf(HasSubstr("different units"), HasSubstr(cell)));
  }
  const auto targets = [&](const char* a, const char* b) {
    return Fit(text(a, b), "target: 'y'", kRegression).samples.targets();
  };
  EXPECT_TRUE(Near(targets("900", "5 €"), {900, 5}));
  EXPECT_TRUE(Near(targets("0", "5 kg"), {0, 5}));
  EXPECT_TRUE(Near(targets("900", "5.50-"), {900, -5.5}));
}

TEST_F(Tables, CodesForNoDataOnAShortScaleAreNamed) {
  const auto fit = [&](const std::function<int(int)>& value) {
    Fit(Lines("x,y", 60, [&](int i) { return fmt::format("{},{}", value(i), i % 2); }));
  };
  fit([](int i) { return i % 20 == 7 ? 10 : 1 + i % 2; });
  fit([](int i) { return i < 3 ? 1 + 40 * i : 0; });
  fit([](int i) { return static_cast<int>(std::pow(10, i % 5)); });
  EXPECT_THAT(warnings_.messages(), IsEmpty());
  fit([](int i) { return i % 20 == 7 ? -9999 : i % 10 / 9; });
  fit([](int i) { return i % 20 == 7 ? 997 + i / 20 : 1 + i % 5; });
  fit([](int i) { return i % 3 == 2 ? 999 : i % 3; });
  EXPECT_THAT(warnings_.messages(),
              ElementsAre(HasSubstr("\"-9999\" is far"), HasSubstr("\"997\" is far"),
                          HasSubstr("\"999\" is far")));
}

TEST_F(Tables, ATrailingSeparatorShiftsNoColumn) {
  const char* const settings = "target: 'column 1' table { header_line: 0 }";
  const ModelInfo info = Fit("a,1,5\nb,2,7\n", settings).info;
  EXPECT_TRUE(Near(Samples(Read("2,5,\n", info, false)), {2, 5}));
  EXPECT_TRUE(Near(Samples(Read("b,2,\n", info, false)), {2, 6}));
  const ModelInfo values = Fit("3,1,5\n4,2,7\n", settings, kRegression).info;
  EXPECT_THAT(Rejection([&] { Read("2,5,\n", values, false); }), HasSubstr("add a header"));
}

TEST_F(Tables, CheckboxesMayHoldTheirOwnNames) {
  const ModelInfo info =
      Fit("ham,egg,y\nham,,p\n,egg,q\n", "target: 'y' table { mark_missing: true }").info;
  EXPECT_TRUE(
      Near(Samples(Read("ham,egg\nham,egg\n,egg\n", info, false)), {1, 0, 1, 0, 0, 1, 1, 0}));
  EXPECT_THAT(warnings_.messages(), IsEmpty());
}

}  // namespace
}  // namespace singa::test
