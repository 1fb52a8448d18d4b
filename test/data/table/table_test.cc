#include "data/table/table.h"

#include "support/testing.h"

namespace singa::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Grid = std::vector<std::vector<std::string>>;

/// The names, and then the rows.
Grid ParsedGrid(const std::string& bytes, const std::vector<std::string>& expected = {}) {
  const Table table = ParseTable(bytes, {expected});
  Grid grid = {table.Names()};
  for (size_t row = 0; row < table.rows(); ++row) {
    grid.emplace_back();
    for (const TextColumn& column : table.columns) grid.back().emplace_back(column[row]);
  }
  return grid;
}

std::string ParseFault(const std::string& bytes) {
  return Rejection([&] { ParseTable(bytes, {}); });
}

std::string AsUtf16(std::u16string_view text, bool big_endian) {
  std::string bytes;
  for (const char16_t unit : text) {
    bytes += static_cast<char>(big_endian ? unit >> 8 : unit);
    bytes += static_cast<char>(big_endian ? unit : unit >> 8);
  }
  return bytes;
}

TEST(ParseTable, EveryWayOfSavingGivesTheSameCells) {
  const Grid clean = {{"size", "town", "kind"}, {"1", "Köln", "a"}, {"2", "€", "b"}};
  const std::u16string wide = u"\uFEFFsize\ttown\tkind\r\n1\tKöln\ta\r\n2\t€\tb\r\n";
  const std::string files[] = {
      "size,town,kind\n1,Köln,a\n2,€,b",
      "\uFEFFsize,town,kind\r\n1,Köln,a\r\n2,€,b\r\n",
      "size,town,kind\r1,K\xF6ln,a\r2,\x80,b\r",
      AsUtf16(wide, false),
      AsUtf16(wide, true),
      "size;town;kind\n1;Köln;a\n2;€;b\n",
      "size|town|kind\n1|Köln|a\n2|€|b\n",
      "sep=;\nsize;town;kind\n1;Köln;a\n2;€;b\n",
      "\"size\", \"town\" ,\"kind\"\n\"1\", Köln\u00A0,a\n 2 ,\" € \",b\n",
      "\nsize,town,kind\n\n1,Köln,a\n  \n,,\n2,€,b\n,,\n\n",
      "size,town,kind,\n1,Köln,a,\n2,€,b,\n",
      "size,town,kind\n1,Köln,a,\n2,€,b,\n",
      "size,town,kind,\n1,Köln,a\n2,€,b\n",
      "Towns, by size\n\nsize,town,kind\n1,Köln,a\n2,€,b\n",
      "Kind,,\nMade by,us,\n,,\nsize,town,kind\n1,Köln,a\n2,€,b\n",
      "\"Best\" towns\nsize;town;kind\n1;Köln;a\n2;€;b\n",
  };
  for (const std::string& file : files) {
    EXPECT_EQ(ParsedGrid(file), clean) << file;
    EXPECT_EQ(ParsedGrid(file, {"KIND"}), clean) << file;
  }
}

TEST(ParseTable, QuotesAndMarksInsideFields) {
  EXPECT_EQ(ParsedGrid("a,b\n\"x, \"\"y\"\"\r\nz\",5\" disk\n"),
            (Grid{{"a", "b"}, {"x, \"y\"\nz", "5\" disk"}}));
  EXPECT_EQ(ParsedGrid("a, mm;b, mm\n1,5;2,5\n"), (Grid{{"a, mm", "b, mm"}, {"1,5", "2,5"}}));
  EXPECT_EQ(ParsedGrid("a,b\n1,x;y\n2,x;z\n"), (Grid{{"a", "b"}, {"1", "x;y"}, {"2", "x;z"}}));
  EXPECT_EQ(ParsedGrid("x\n1,5\n2,5\n", {"x"}), (Grid{{"x"}, {"1,5"}, {"2,5"}}));
  EXPECT_EQ(ParsedGrid(",a\n0,5\n1,6\n"), (Grid{{"column 1", "a"}, {"0", "5"}, {"1", "6"}}));
}

TEST(ParseTable, ExpectedNamesFindTheHeaderButNeverARowOfData) {
  EXPECT_EQ(ParsedGrid("Made by,us\nx,y\n1,2\n", {"y"}), (Grid{{"x", "y"}, {"1", "2"}}));
  EXPECT_EQ(ParsedGrid("x,y\n1,cat\n2,dog\n", {"cat"})[0], (Grid::value_type{"x", "y"}));
  EXPECT_EQ(ParsedGrid("x,y\nu,cat\nv,cat\nu,dog\n", {"dog2"})[0], (Grid::value_type{"x", "y"}));
}

TEST(ParseTable, RowsCountFromTheHeaderAndLinesFromTheTop) {
  const Table table = ParseTable("Title\na,b\n\"x\ny\",1\n\nz,2\nnot read\n", {.limit = 2});
  EXPECT_EQ(table.rows(), 2);
  EXPECT_EQ(table.Place(1), "row 2 (line 6)");
}

TEST(ParseTable, SkippedRowsAreNamedAndTheOthersKeepTheirNumbers) {
  const Table table = ParseTable("a,b\n1,2\n,\n\na,b\n3,4\n,\n,\n", {});
  EXPECT_THAT(table.numbers, ElementsAre(1, 4));
  EXPECT_THAT(table.warnings, ElementsAre(HasSubstr("no values: row 2 (line 3)"),
                                          HasSubstr("header is repeated: row 3 (line 5)")));
  EXPECT_EQ(table.blank_rows_at_end, 2);
  EXPECT_THAT(ParseTable("a\n1\n\n\"\"\n4\n", {}).numbers, ElementsAre(1, 4));
  EXPECT_THAT(ParseTable("a,b\n1,2\n,\n3,4\n", {.keep_blank_rows = true}).numbers,
              ElementsAre(1, 2, 3));
}

TEST(ParseTable, QuotesThatSwallowRowsAreNamed) {
  EXPECT_THAT(ParseTable("a;b;c\n1;x;2\n3;\"x;4\n5;y;6\n7;z\";8\n", {}).warnings,
              ElementsAre(HasSubstr("row 2 (lines 3 to 5)")));
  for (const char* text : {"a\tb\tc\n1\t\"\t2\n3\tx\t4\n5\t\"\t6\n", "a,b\n1,\"\n2,\"\n",
                           "a,b\n1,\"x\n\n2,y\n3,z\"\n", "a,b\r\r\n1,\"x\r\r\n2,y\"\r\r\n"}) {
    EXPECT_THAT(ParseTable(text, {}).warnings, ElementsAre(HasSubstr("pair of quotes"))) << text;
  }
  EXPECT_THAT(ParseTable("a,b\n1,\"Yes, sir\n\"\n", {}).warnings, IsEmpty());
  EXPECT_THAT(ParseTable("a,b,c\n1,\"Dear Sir,\nthanks\",2\n", {}).warnings, IsEmpty());
}

TEST(ParseTable, TwoEncodingsInOneFileAreNamed) {
  EXPECT_THAT(ParseFault("a,b\n1,Köln\n2,Malm\xF6\n3,Köln\n"),
              AllOf(HasSubstr("line 3 has the byte \\xf6"), HasSubstr("line 2 has \"ö\"")));
  EXPECT_THAT(ParseFault("\uFEFFa,b\n1,Malm\xF6\n"), HasSubstr("line 2 has the byte"));
  EXPECT_THAT(ParseTable("a,b\n1,K\xF6ln\n2,Malm\xF6\n3,Köln\n", {}).warnings,
              ElementsAre(HasSubstr("line 4 has \"ö\" in UTF-8")));
}

TEST(ParseTable, AFirstRowThatIsLikeTheOthersIsNoHeader) {
  for (const char* text :
       {"41,cook,east,yes\n29,cook,west,no\n35,nurse,east,yes\n",
        "red,round\nred,long\nblue,round\n", "1,2,5\n3,1,4\n2,2,8\n",
        "Al,n/a,east,yes\nBo,29,east,no\nCy,35,west,yes\n", "5.1,-,1.4,0.2\n4.9,3,1.5,0.3\n",
        "2024-01-05,Ann,$4\n2024-02-01,Bo,$7\n"}) {
    EXPECT_THAT(ParseFault(text), HasSubstr("set data.table.header_line to 0")) << text;
    const Table table = ParseTable(text, {.header_line = 0});
    EXPECT_EQ(table.Place(0), "row 1 (line 1)");
    EXPECT_EQ(table.columns[1].name, "column 2");
  }
  EXPECT_THAT(ParseTable("41,yes\n29,no\n35,yes\n", {{"yes"}}).warnings,
              ElementsAre(HasSubstr("line 1 seems to hold values")));
  EXPECT_EQ(ParseTable("note\n1,2\n3,1\n", {.header_line = 2}).columns[1].name, "2");
  EXPECT_THAT(Rejection([] { ParseTable("a,b\n\n1,2\n", {.header_line = 2}); }),
              HasSubstr("no row starts on that line"));
}

TEST(ParseTable, HeadersOfNumbersOrWithGapsNeedNoHint) {
  const std::pair<std::string, std::string> headers_and_rows[] = {
      {"0.5,1.0,1.5,2.0,kind", "0.3,1.1,0.2,2.5,u\n0.7,1.9,1.6,0.1,v\n"},
      {"700.2,731.9,kind", "0.3,1.1,u\n0.7,1.9,v\n"},
      {"land,1990,2005", "Peru,2100,1800\nMali,950,3100\n"},
      {"0,1,2,3", "0,9,2,4\n7,0,0,3\n"},
      {"dose,1,2,5", "1,2,3,4\n2,1,2,6\n"},
      {"ham,egg,kind", "ham,,u\n,egg,v\nham,egg,u\n"},
      {",,,size,kind", "a,b,c,1,u\na,b,d,2,v\na,e,c,3,u\n"}};
  for (const auto& [header, rows] : headers_and_rows) {
    const Table table = ParseTable(fmt::format("{}\n{}", header, rows), {});
    EXPECT_EQ(table.Place(0), "row 1 (line 2)") << header;
    EXPECT_THAT(table.warnings, IsEmpty()) << header;
  }
}

TEST(ParseTable, RowsAboveTheHeaderAreNamed) {
  EXPECT_THAT(
      ParseTable("1,u\n2,v\nx,y\n3,u\n4,v\n", {{"y"}}).warnings,
      ElementsAre(HasSubstr("2 rows of values above the header on line 3: line 1, line 2")));
  EXPECT_THAT(ParseTable("Made in,2024\n3,\nx,y\n3,1\n4,2\n", {{"y"}}).warnings, IsEmpty());
}

TEST(ParseTable, FaultsAreNamed) {
  EXPECT_THAT(ParseFault("a,b\n1,2\n3,\"x\n5,6\n"),
              AllOf(HasSubstr("row 2 (line 3)"), HasSubstr("never closed")));
  EXPECT_THAT(ParseFault("a,b\n1,2\n3,\"x\n5,\"y\"\n"), HasSubstr("opens on line 3 is not closed"));
  EXPECT_THAT(ParseFault("a,b\n1,2\n3,4\n5,6,7\n"),
              AllOf(HasSubstr("row 3 (line 4) has 3 fields"), HasSubstr("quotes")));
  EXPECT_THAT(ParseFault("a,b\n1,2\n3,4\n5,6,\n"), HasSubstr("row 3 (line 4) has 3 fields"));
  EXPECT_THAT(ParseFault("a,b\n1,2\n3\n5,6\n"), HasSubstr("row 2 (line 3) has 1 field,"));
  EXPECT_THAT(ParseFault("a,b\nr,1,2\ns,3,4\n"), HasSubstr("row 1 (line 2) has 3 fields"));
  EXPECT_THAT(ParseFault("Age,b,age \n1,2,3\n"), HasSubstr("columns 1 and 3 are both named"));
  EXPECT_THAT(ParseFault("5.1,3.5,setosa\n4.9,3,setosa\n"), HasSubstr("add a header"));
  EXPECT_THAT(ParseFault("a,b\n"), HasSubstr("no rows"));
  EXPECT_THAT(ParseFault(""), HasSubstr("is empty"));
  EXPECT_THAT(ParseFault(",,\n"), HasSubstr("is empty"));
  EXPECT_THAT(ParseFault("PK\3\4..."), HasSubstr("save the sheet as CSV"));
  EXPECT_THAT(ParseFault(AsUtf16(u"a,b\n1,2\n", false)), HasSubstr("UTF-16"));
  EXPECT_THAT(ParseFault(AsUtf16(u"\uFEFFa,b\n1,2\n", false) + "x"), HasSubstr("cut short"));
}

}  // namespace
}  // namespace singa::test
