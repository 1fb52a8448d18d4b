#include "data/table/dates.h"

#include <cmath>

#include "data/table/tables.h"
#include "io/table_layout.h"

namespace singa::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr double kLastOfJanuary = 19753;  // 2024-01-31, a Wednesday.

double DaysOf(std::string_view cell, std::string_view order = "") {
  return ParseMoment(cell, order).value_or(Moment{NAN, false}).days;
}

TEST(Dates, AreReadAsPeopleWriteThem) {
  for (const char* cell : {"2024-01-31", "2024/1/31", "2024.01.31", "20240131", "31 Jan 2024",
                           "31-JAN-24", "January 31, 2024", "Jan 31st, 2024", "31. January 2024",
                           "Wed, 31 Jan 2024", "Wednesday, January 31, 2024", "2024-Jan-31"}) {
    EXPECT_EQ(DaysOf(cell), kLastOfJanuary) << cell;
  }
  EXPECT_EQ(DaysOf("31.01.2024", "dmy"), kLastOfJanuary);
  EXPECT_EQ(DaysOf("1/31/24", "mdy"), kLastOfJanuary);
  EXPECT_EQ(DaysOf("24-01-31", "ymd"), kLastOfJanuary);
  for (const char* cell : {"2024-02", "2/2024", "Feb 2024"})
    EXPECT_EQ(DaysOf(cell), kLastOfJanuary + 1) << cell;
  EXPECT_EQ(DaysOf("1 Sept 1969"), -122);
}

TEST(Dates, HaveTimesAndOffsets) {
  for (const char* cell :
       {"2024-01-31 13:30", "2024-01-31T13:30:00", "2024-01-31T13:30:00.000000Z", "20240131T133000",
        "2024-01-31 13:30:00 UTC", "2024-01-31 13:30:00+01:30", "2024-01-31T13:30:00-0500",
        "2024-01-31 13:30+11", "Jan 31, 2024 at 1:30 PM", "31 Jan 2024 1:30:00\u202Fpm"}) {
    EXPECT_THAT(DaysOf(cell), DoubleNear(kLastOfJanuary + 13.5 / 24, 1e-10)) << cell;
  }
  EXPECT_THAT(DaysOf("12:15 am"), DoubleNear(0.25 / 24, 1e-12));
  EXPECT_THAT(DaysOf("0:00:01,5"), DoubleNear(1.5 / 86400, 1e-12));
}

TEST(Dates, KeepTheirClockAndDifferInTrueTime) {
  const auto part = [](TableLayout::DatePart::Kind kind, const char* cell, const char* since) {
    TableLayout::DatePart wanted;
    wanted.set_kind(kind);
    return PartOf(wanted, ParseMoment(cell, "").value(), ParseMoment(since, "").value());
  };
  const char* const landing = "2024-01-31 19:00-08:00";
  EXPECT_EQ(part(TableLayout::DatePart::HOUR, landing, landing), 19);
  EXPECT_EQ(part(TableLayout::DatePart::WEEKDAY, landing, landing), 3);
  EXPECT_EQ(part(TableLayout::DatePart::HOURS_SINCE, landing, "2024-01-31T16:00Z"), 11);
  EXPECT_EQ(part(TableLayout::DatePart::HOURS_SINCE, landing, "2024-01-31 16:00"), 3);
}

TEST(Dates, AreNotWhatOnlyLooksSo) {
  for (const char* cell :
       {"2023-02-29", "2024-13-01", "31/31/2024", "2024-01-31 25:00", "9:75",
        "2024-01-31 09:30 EST", "2024-01-31x", "May", "1.2.3", "3:1", "2024", "12345678",
        "13:00 pm", "Monday", "Jan-24", "10:30-11:30x", "9:30:100", "23:59:222222222222"}) {
    EXPECT_FALSE(IsMoment(cell)) << cell;
  }
}

class DateColumns : public Tables {
 protected:
  static constexpr const char* kSettings = "target: 'y' table { date_column: 'when' }";

  std::vector<double> Days(const std::string& cells, const std::string& settings = kSettings) {
    return FirstValues(Fit("when,y\n" + cells, settings).samples);
  }
  static std::vector<double> FirstValues(const Dataset& data) {
    return SliceOn(Samples(data), 0, 1, 1).ToVector<double>();
  }
};

TEST_F(DateColumns, GiveTheirPartsAndDifferences) {
  const FittedData data =
      Fit("start,end,y\n2024-01-31 23:30,2024-02-01 01:00,a\n2024-12-31 06:00,2024-12-31 06:15,b\n"
          ",2024-03-01 12:00,a\n",
          "target: 'y' table { date_column: ['start', 'end'] mark_missing: true }");
  const auto row = [&](size_t i) { return data.samples.Read(i, i + 1)[0].ToVector<double>(); };
  const auto near = [](double days) { return DoubleNear(days, 1e-9); };
  EXPECT_THAT(row(0),
              ElementsAre(near(kLastOfJanuary + 23.5 / 24), 31, 3, 23.5, 0,  // Always a 31st.
                          near(kLastOfJanuary + 25.0 / 24), 32, 1, 4, 1, 1.5));
  EXPECT_THAT(row(1), ElementsAre(near(20088.25), 366, 2, 6, 0, near(20088 + 6.25 / 24), 366, 31, 2,
                                  6.25, 0.25));
  EXPECT_EQ(row(2)[4], 1);
  EXPECT_EQ(row(2).back(), 0.875);  // The median.
  EXPECT_THAT(ValuesOfColumns(data.info.table())[0], ElementsAre(0, 1, 2, 3, 4, 10));
}

TEST_F(DateColumns, TakeTheirOrderFromAnyDateThatShowsIt) {
  EXPECT_THAT(Days("01/02/2024,a\n31/01/2024,b\n"), ElementsAre(19754, 19753));
  EXPECT_THAT(Days("01/02/2024,a\n01/31/2024,b\n"), ElementsAre(19724, 19753));
  EXPECT_THAT(Days("01/02/24,a\n31/01/24,b\n"), ElementsAre(19754, 19753));
  EXPECT_THAT(Days("01/01/2024,a\n02/02/2024,b\n"), ElementsAre(19723, 19755));
  EXPECT_THAT(Days("01/02/2024,a\n03/02/2024,b\n",
                   "target: 'y' table { date_column: 'when' date_order: 'dmy' }"),
              ElementsAre(19754, 19756));
}

TEST_F(DateColumns, SayWhereTheOrderIsInDoubt) {
  EXPECT_THAT(Fault("when,y\n01/01/2024,a\n03/02/2024,b\n", kSettings),
              AllOf(HasSubstr("\"03/02/2024\" in row 2"), HasSubstr("day and month cannot be told"),
                    HasSubstr("data.table.date_order")));
  EXPECT_THAT(Fault("when,y\n24-01-31,a\n24-02-01,b\n", kSettings), HasSubstr("day and year"));
  EXPECT_THAT(Fault("when,y\n13/01/2024,a\n01/13/2024,b\n", kSettings),
              AllOf(HasSubstr("row 1"), HasSubstr("row 2"), HasSubstr("in one way")));
  EXPECT_THAT(Fault("when,y\n2024-01-31,a\nsoon,b\n", kSettings),
              HasSubstr("row 2 (line 3), column \"when\": expected a date"));
  EXPECT_THAT(Fault("when,y\n2024-01-31,a\n9:30,b\n", kSettings), HasSubstr("expected a date"));
}

TEST_F(DateColumns, OfLaterFilesFollowTheTrainingFileUnlessTheyCannot) {
  const ModelInfo info = Fit("when,y\n01/02/2024,a\n31/01/2024,b\n", kSettings).info;
  EXPECT_THAT(FirstValues(Read("when\n03/02/2024\n", info, false)), ElementsAre(19756));
  EXPECT_THAT(FirstValues(Read("when\n03/02/2024\n", info, false, "table { date_order: 'mdy' }")),
              ElementsAre(19784));
  EXPECT_THAT(FirstValues(Read("when\n03/02/2024\n1/31/2024\n", info, false)),
              ElementsAre(19784, 19753));
  EXPECT_THAT(warnings_.messages(), Contains(HasSubstr("read in the order \"mdy\"")));

  const ModelInfo iso = Fit("when,y\n2024-02-01,a\n2024-01-31,b\n", kSettings).info;
  EXPECT_THAT(Rejection([&] { Read("when\n03/02/2024\n", iso, false); }), HasSubstr("ambiguous"));
}

}  // namespace
}  // namespace singa::test
