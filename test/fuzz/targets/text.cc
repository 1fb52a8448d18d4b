// A file of plain text: as lines, as windows of characters, and as pieces that stay on the disk.
#include <optional>

#include "data/formats.h"
#include "data/text/file.h"
#include "data/text/texts.h"
#include "fuzz/target.h"
#include "fuzz/targets/data_checks.h"
#include "io/text.h"

namespace singa::fuzz {
namespace {

constexpr const char* kEndToken = "<|end|>";

void CheckWindows(const std::string& path) {
  DataConf conf;
  conf.mutable_train()->set_path(path);
  conf.mutable_text()->set_context(3);
  const FittedData fitted = FitText({conf, {}, true, 0});
  const Dataset again = ReadText({conf.train(), fitted.info, Net(Shape{3}), true});
  Expect(FirstValues(again) == FirstValues(fitted.samples), "the same samples");
}

/// Wherever a file is cut into pieces, they must give the tokens of the whole text.
void CheckPieces(std::string text) {
  while (!text.empty() && text.size() < 5000) text += text;
  std::optional<TextFile> file;
  try {
    file.emplace(FileWith("\xEF\xBB\xBF" + text, "long"), kEndToken, 0);
  } catch (const InputError&) {
    return;  // Only UTF-8 can stay on the disk.
  }
  if (text.empty()) return;
  TextLayout layout;
  for (const auto& [token, line] : file->first_lines()) layout.add_token(token);
  if (file->first_lines().contains(kEndToken)) layout.set_end_token(kEndToken);
  const auto tokenizer = Tokenizer::For(layout);
  UnifyLineEnds(text);
  const std::vector<int32_t> ids = file->Read(0, file->size(), *tokenizer);
  Expect(ids == tokenizer->Encode(text), "the pieces' tokens are the text's");
  Expect(tokenizer->Decode(ids) == text, "the tokens spell the text");
}

void CheckText(std::string_view bytes) {
  CheckPieces(std::string(bytes));
  SourceConf source;
  source.set_path(FileWith(bytes));
  FormatOf(source, true);
  for (const std::string& line : ReadLines(source.path()))
    Expect(line.find_first_of("\r\n") == std::string::npos, "a line has no line break");
  CheckWindows(source.path());
}

}  // namespace
}  // namespace singa::fuzz

SINGA_FUZZ_TARGET(text, bytes) { singa::fuzz::CheckText(bytes); }
