#include "data/table/cell.h"

#include "data/table/vocabulary.h"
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
  for (const char* text : {"", "NA", "NaN", "nan", "?", "-999", "-999.0", "-9,99E+02"})
    EXPECT_TRUE(missing(text)) << text;
  EXPECT_FALSE(MissingWords(std::vector<std::string>{"-999"}, false)("-999.0"));
  for (const char* text : {"0", "Na", "none", "-"}) EXPECT_FALSE(missing(text)) << text;
}

TEST(TableCell, Dates) {
  for (const char* text : {"2024-01-31", "2024-01-31T10:00:00Z", "1/31/24", "31.01.2024", "2024/01",
                           "31 Jan 2024", "January 31, 2024", "31-Jan-24", "9:30"}) {
    EXPECT_TRUE(LooksLikeDate(text)) << text;
  }
  for (const char* text : {"May", "18-25", "2010-2019", "N1A1", "3 months", "1/2"}) {
    EXPECT_FALSE(LooksLikeDate(text)) << text;
  }
}

TEST(TableCell, Amounts) {
  const std::tuple<const char*, const char*, const char*> amounts[] = {
      {"12.5 kg", "kg", "12.5"},
      {"-$1,200", "$", "-1,200"},
      {"$-3", "$", "-3"},
      {"($4.50)", "$", "-4.50"},
      {"1.234,50 €", "€", "1.234,50"},
      {"R$ 1,50", "R$", "1,50"},
      {"CHF 1'200", "CHF", "1'200"},
      {"45%", "%", "45"},
      {"80 m2", "m2", "80"},
      {"-5 °C", "°C", "-5"},
      {"12.5-", "", "-12.5"}};
  for (const auto& [text, unit, number] : amounts) {
    EXPECT_THAT(SplitAmount(text), testing::Optional(testing::FieldsAre(unit, number))) << text;
  }
  for (const char* text :
       {"", "12", "A12", "YR2020", "$", "5 May", "kg", "()", "-", "18-25", "1/2"})
    EXPECT_FALSE(SplitAmount(text)) << text;
}

TEST(TableCell, Units) {
  for (const char* unit : {"$", "R$", "€", "CHF"}) EXPECT_TRUE(IsCurrency(unit)) << unit;
  for (const char* unit : {"", "K", "K€", "LBS", "%"}) EXPECT_FALSE(IsCurrency(unit)) << unit;
  EXPECT_TRUE(SameUnit("kg", "KG"));
  EXPECT_FALSE(SameUnit("MB", "Mb"));
  EXPECT_FALSE(SameUnit("mW", "MW"));
}

TEST(TableCell, CodesAreComparedAsText) {
  const Vocabulary codes(std::vector<std::string>{"3.1", "42", "7", "a1"}, true);
  for (const char* text : {"3.10", "042", "4.2e1", "7.00"}) EXPECT_FALSE(codes.Find(text)) << text;
  EXPECT_EQ(codes.Find("3,1"), 0);
  EXPECT_EQ(codes.Find("7.0"), 2);
  EXPECT_EQ(codes.Find("A1"), 3);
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
