#include "io/text.h"

#include "support/testing.h"

namespace singa::test {
namespace {

using std::string_literals::operator""s;

TEST(Text, IsTheSameInEachEncoding) {
  for (const std::string& bytes :
       {"é\nb"s, "\xEF\xBB\xBFé\r\nb"s, "\xE9\rb"s, "\xFF\xFE\xE9\0\n\0b\0"s,
        "\xFE\xFF\0\xE9\0\n\0b"s, "\xFF\xFE\0\0\xE9\0\0\0\n\0\0\0b\0\0\0"s}) {
    EXPECT_EQ(DecodeText(bytes).text, "é\nb");
    EXPECT_EQ(StartsAsWideText(bytes), bytes.find('\0') != std::string::npos);
  }
  EXPECT_EQ(WithoutByteOrderMark("\xEF\xBB\xBFx"), "x");
  EXPECT_EQ(WithoutByteOrderMark("\xEF\xBB"), "\xEF\xBB");
}

TEST(Text, ANumberBeyondUnicodeIsNotUtf8) {
  EXPECT_EQ(DecodeText("\xF7\xA9\xA9\xA9").text, "÷©©©");
  EXPECT_THROW(DecodeText("\xEF\xBB\xBF\xF7\xA9\xA9\xA9"), InputError);
}

TEST(Text, AnExcerptIsShortAndValidUtf8) {
  EXPECT_EQ(Excerpt("é€😀\n\x1B"), "é€😀\\x0a\\x1b");
  // Latin-1, an overlong form, a surrogate, and a cut character.
  EXPECT_EQ(Excerpt("\xE9 \xC0\x80 \xED\xA0\x80 \xE2\x82"),
            R"(\xe9 \xc0\x80 \xed\xa0\x80 \xe2\x82)");
  EXPECT_EQ(Excerpt(std::string(59, 'a') + "éé"), std::string(59, 'a') + "é...");
  EXPECT_EQ(Excerpt(std::string(100'000, '\x80')).size(), 63);
}

}  // namespace
}  // namespace singa::test
