#include "data/text/file.h"

#include "support/gzip.h"
#include "support/testing.h"

namespace singa::test {
namespace {

using testing::HasSubstr;

constexpr const char* kEndOfText = "<|end|>";

// Its lines' odd length puts a cut between pieces at every place of a line.
std::string ManyLines(const std::string& line_end) {
  std::string text;
  for (int i = 0; i < 5000; ++i) text += fmt::format("é{}語😀{}{}", i % 7, kEndOfText, line_end);
  return text;
}

std::shared_ptr<const Tokenizer> TokenizerOf(const TextFile& file) {
  TextLayout layout;
  for (const auto& [token, line] : file.first_lines()) layout.add_token(token);
  layout.set_end_token(kEndOfText);
  return Tokenizer::For(layout);
}

TEST(TextFiles, GiveTheSameTokensHoweverTheyAreSavedOrHeld) {
  const TempDir folder;
  const std::string clean = ManyLines("\n");
  const TextFile expected(folder.Write("clean", clean), kEndOfText);
  const auto tokenizer = TokenizerOf(expected);
  EXPECT_EQ(expected.size(), 5000 * 6);
  EXPECT_EQ(expected.first_lines().at("6"), 7);
  const std::vector<int32_t> all = tokenizer->Encode(clean);
  for (const std::string& bytes :
       {clean, "\xEF\xBB\xBF" + ManyLines("\r\n"), ManyLines("\r"), Gzip(ManyLines("\r\n"))}) {
    for (const uint64_t largest_held : {uint64_t{0}, TextFile::kLargestHeld}) {
      const TextFile file(folder.Write("saved", bytes), kEndOfText, largest_held);
      EXPECT_EQ(file.first_lines(), expected.first_lines());
      EXPECT_EQ(file.checksum(), expected.checksum());
      EXPECT_EQ(file.Read(0, file.size(), *tokenizer), all);
      for (ptrdiff_t begin = 0; begin + 50 <= std::ssize(all); begin += 599) {
        EXPECT_EQ(file.Read(begin, begin + 50, *tokenizer),
                  std::vector(all.begin() + begin, all.begin() + begin + 50));
      }
    }
  }
}

TEST(TextFiles, ThatStayOnTheDiskMustBeUtf8AndNotChange) {
  const TempDir folder;
  EXPECT_THAT(Rejection([&] { TextFile(folder.Write("old", "one\ncaf\xE9\n"), "", 0); }),
              HasSubstr("line 2 has the byte \\xe9"));
  const TextFile file(folder.Write("text", "éé11"), kEndOfText, 0);
  folder.Write("text", "111111");
  EXPECT_THAT(Rejection([&] { file.Read(0, 2, *TokenizerOf(file)); }), HasSubstr("has changed"));
}

}  // namespace
}  // namespace singa::test
