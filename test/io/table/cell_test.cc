#include "io/table/cell.h"

#include "io/table/vocabulary.h"
#include "support/testing.h"

namespace singa::test {
namespace {

TEST(TableCell, NumbersAsPeopleWriteThem) {
  const std::pair<const char*, double> with_point[] = {
      {"12", 12},          {"-0.5", -0.5},         {".5", 0.5},
      {"5.", 5},           {"+1.5E+02", 150},      {"\u22122.5", -2.5},
      {"1,234.5", 1234.5}, {"1 234 567", 1234567}, {"1'000.25", 1000.25}};
  for (const auto& [text, value] : with_point) EXPECT_EQ(ParseNumber(text, '.'), value) << text;
  const std::pair<const char*, double> with_comma[] = {{"12,5", 12.5},
                                                       {"-1.234,5", -1234.5},
                                                       {"1\u00A0234,5", 1234.5},
                                                       {"1,5e3", 1500},
                                                       {"1.234", 1234}};
  for (const auto& [text, value] : with_comma) EXPECT_EQ(ParseNumber(text, ','), value) << text;
}

TEST(TableCell, WhatIsNoNumber) {
  for (const char* text : {"", "-", ".", "e5", "1e", "1e999", "inf", "nan", "0x10", "1,23", "0,123",
                           "1234,567", "1.2.3", "12 kg", "+-1", "1 2", "1,"}) {
    EXPECT_EQ(ParseNumber(text, '.'), std::nullopt) << text;
  }
  EXPECT_EQ(ParseNumber("1.5", ','), std::nullopt);
}

TEST(TableCell, MissingValues) {
  const MissingWords missing(std::vector<std::string>{"-999"});
  for (const char* text : {"", "NA", "NaN", "nan", "?", "-999"}) EXPECT_TRUE(missing(text)) << text;
  for (const char* text : {"0", "Na", "none", "-"}) EXPECT_FALSE(missing(text)) << text;
}

TEST(TableCell, DatesAndUnits) {
  for (const char* text : {"2024-01-31", "2024-01-31T10:00:00Z", "1/31/24", "31.01.2024", "2024/01",
                           "31 Jan 2024", "January 31, 2024", "31-Jan-24", "9:30"}) {
    EXPECT_TRUE(LooksLikeDate(text)) << text;
  }
  for (const char* text : {"May", "18-25", "2010-2019", "N1A1", "3 months", "1/2"}) {
    EXPECT_FALSE(LooksLikeDate(text)) << text;
  }
  EXPECT_EQ(UnitOf("12.5 kg"), "kg");
  EXPECT_EQ(UnitOf("-$1,200"), "$");
  EXPECT_EQ(UnitOf("A12"), "");
}

TEST(TableCell, VocabularyPrefersTheExactSpelling) {
  const Vocabulary names(
      std::vector<std::string>{"Aa", "aa", "Größe_CM", "2", "12345678901234567"});
  EXPECT_EQ(names.Find("aa"), 1);
  EXPECT_EQ(names.Find("AA"), std::nullopt);
  EXPECT_EQ(names.Find("GRÖßE cm"), 2);
  EXPECT_EQ(names.Find("2.0"), 3);
  EXPECT_EQ(names.Find("12345678901234568"), std::nullopt);
}

}  // namespace
}  // namespace singa::test
