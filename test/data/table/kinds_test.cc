// Embedded categories, words, bounds, several targets and labels, and weights.
#include <fmt/format.h>

#include "data/table/tables.h"
#include "data/table/values.h"
#include "data/table/words.h"

namespace singa::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

using TableKinds = Tables;

std::vector<double> Values(const Tensor& tensor) { return tensor.ToVector<double>(); }

TEST_F(TableKinds, AnEmbeddedCategoryIsAnIdIfItRecurs) {
  const FittedData data = Fit("shop,y\nb,0\nb,1\nonce,0\na,1\n,0\na,1\n",
                              "target: 'y' table { embedded_column: 'shop' mark_missing: true }");
  EXPECT_THAT(Values(Samples(data.samples)), ElementsAre(2, 0, 2, 0, 0, 0, 1, 0, 0, 1, 1, 0));
  EXPECT_THAT(Values(Samples(Read("shop\nnew\nB\n", data.info, false))), ElementsAre(0, 0, 2, 0));
  EXPECT_THAT(warnings_.messages(), IsEmpty());
  Read("shop\nnew\n", data.info, false);
  EXPECT_THAT(warnings_.messages(), ElementsAre(HasSubstr("rare or unseen")));
}

TEST(Words, AreFoundInAnyScript) {
  EXPECT_THAT(WordsOf("Late, again: 2x LATE!"), ElementsAre("late", "again", "2x", "late"));
  EXPECT_EQ(WordsOf("CAFÉ crème"), WordsOf("cafe\u0301 CRE\u0300ME"));
  EXPECT_THAT(WordsOf("很好 ok👍"), ElementsAre("很", "好", "ok", "👍"));
  EXPECT_THAT(WordsOf("नमस्ते दुनिया"), testing::SizeIs(2));
  EXPECT_THAT(WordsOf("--"), IsEmpty());
}

TEST_F(TableKinds, TextGivesTheIdsOfItsTermsThatRecur) {
  const FittedData data = Fit("note,y\nnot paid yet,0\nNot paid,1\npayment late,0\npayments,1\n",
                              "target: 'y' table { word_column: 'note' }");
  EXPECT_THAT(data.info.table().column(0).word(), ElementsAre("paym-", "paid", "not paid", "not"));
  EXPECT_THAT(Values(Samples(data.samples)), ElementsAre(4, 2, 3, 4, 2, 3, 1, 0, 0, 1, 0, 0));
  EXPECT_THAT(Values(Samples(Read("note\n\"paid, paid\"\nother\n", data.info, false))),
              ElementsAre(2, 0, 0, 0, 0, 0));
}

TEST_F(TableKinds, BoundsHoldAMistypedNumber) {
  const std::string rows = Lines(
      "size,y", 200, [](int i) { return fmt::format("{},{}", i == 7 ? 9e6 : i % 11, i % 2); });
  const FittedData data = Fit(rows, "target: 'y' table { bound_outliers: true }");
  EXPECT_EQ(Values(Samples(data.samples))[7], 15);  // Half the usual range beyond it.
  EXPECT_LT(data.info.preprocessing().std(0), 4);
  EXPECT_THAT(Values(Samples(Read("size\n-70\n3\n700\n", data.info, false))),
              ElementsAre(0, 3, 15));
  EXPECT_EQ(Values(Samples(Fit(rows).samples))[7], 9e6);
}

TEST_F(TableKinds, SeveralTargetsEachHaveTheirUnitAndScale) {
  const FittedData data =
      Fit("x,cost,days\n1,$10,1\n2,$30,5\n3,,9\n", "targets: ['days', 'Cost']", kRegression);
  EXPECT_THAT(Values(data.samples.targets()), ElementsAre(1, 10, 5, 30));
  EXPECT_THAT(data.info.target_name(), ElementsAre("days", "cost"));
  EXPECT_THAT(data.info.target_means(), ElementsAre(3, 20));
  EXPECT_THAT(data.info.target_stds(), ElementsAre(2, 10));
  EXPECT_THAT(warnings_.messages(), ElementsAre(HasSubstr("no value for the target \"cost\"")));
  EXPECT_THAT(Values(Read("cost,days,x\n$7,2,1\n", data.info, true).targets()), ElementsAre(2, 7));
}

TEST_F(TableKinds, LabelsComeFromOneColumnOrFromSeveral) {
  const FittedData joined =
      Fit("x,y\n1,b | a\n2,\n3,c|\n4,NA\n", "target: 'y' table { label_separator: '|' }");
  EXPECT_THAT(joined.info.class_name(), ElementsAre("a", "b", "c"));
  EXPECT_THAT(Values(joined.samples.targets()), ElementsAre(1, 1, 0, 0, 0, 0, 0, 0, 1));
  EXPECT_TRUE(joined.info.multi_label());
  EXPECT_THAT(Rejection([&] { Read("x,y\n1,a|d\n", joined.info, true); }),
              AllOf(HasSubstr("row 1"), HasSubstr("unknown label \"d\"")));

  const FittedData apart = Fit("x,hot,wet\n1,Yes,0\n2,no,TRUE\n", "targets: ['wet', 'hot']");
  EXPECT_THAT(apart.info.class_name(), ElementsAre("wet", "hot"));
  EXPECT_THAT(Values(apart.samples.targets()), ElementsAre(0, 1, 1, 0));
  EXPECT_THAT(Fault("x,hot,wet\n1,yes,2\n", "targets: ['wet', 'hot']"),
              HasSubstr("column \"wet\": expected yes or no"));
}

TEST_F(TableKinds, WeightsAreNoInput) {
  const std::string settings = "target: 'y' table { weight_column: 'w' }";
  const FittedData data = Fit("x;w;y\n1;0,5;a\n2;3;b\n3;9;\n", settings);
  EXPECT_THAT(Inputs(data), ElementsAre("x"));
  EXPECT_THAT(Values(data.samples.weights()), ElementsAre(0.5, 3));
  EXPECT_THAT(Values(Read("y,W,x\na,2,1\n", data.info, true).weights()), ElementsAre(2));
  EXPECT_TRUE(Read("y,x\na,1\n", data.info, true).weights().empty());
  EXPECT_THAT(warnings_.messages(), Contains(HasSubstr("all rows count the same")));
  for (const std::string weight : {"-1", ""}) {
    EXPECT_THAT(Fault("x,w,y\n1,1,a\n2," + weight + ",b\n", settings),
                HasSubstr("row 2 (line 3), column \"w\": expected a weight"));
  }
}

TEST_F(TableKinds, AColumnHasOneUse) {
  const std::string rows = "x,w,y\n1,1,a\n2,1,b\n";
  EXPECT_THAT(Fault(rows, "target: 'y' table { word_column: 'x' date_column: 'x' }"),
              HasSubstr("is in data.table.word_column and in data.table.date_column"));
  EXPECT_THAT(Fault(rows, "target: 'y' table { weight_column: 'y' }"), HasSubstr("in data.target"));
  EXPECT_THAT(Fault(rows, "target: 'y' targets: 'w'"), HasSubstr("keep one"));
  EXPECT_THAT(Fault(rows, "targets: ['w', 'W']"), HasSubstr("twice"));
}

TEST_F(TableKinds, AColumnThatGivesTheTargetAwayIsFound) {
  // The file is sorted by its class, which no column with few values may profit from.
  const std::string classes = Lines("noise,flag,close,score,refund,label,y", 600, [](int i) {
    const bool yes = i >= 500;
    return fmt::format("{},{},{},{},{},{},{}", i * 37 % 101, i % 2, i % 10 == 0 ? !yes : yes,
                       i * 0.01, yes ? "7" : "", yes ? "gone" : "here", yes);
  });
  EXPECT_THAT(GiveawayColumns(Fit(classes, "target: 'y' table { mark_missing: true }")),
              ElementsAre("score", "refund", "label"));

  const std::string values = Lines("rough,tax,y", 600, [](int i) {
    return fmt::format("{},{},{}", i + (i * 37 % 301), i * i * 0.2, i);
  });
  EXPECT_THAT(GiveawayColumns(Fit(values, "target: 'y'", kRegression)), ElementsAre("tax"));
}

}  // namespace
}  // namespace singa::test
