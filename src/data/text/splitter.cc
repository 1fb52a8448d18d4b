#include "data/text/splitter.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <memory>
#include <new>
#include <string>

#include "data/text/unicode.h"
#include "io/text.h"
#include "singa-like/core/error.h"

namespace singa {
namespace {

/// GPT-2's.
constexpr std::string_view kWordPattern =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
/// With those of Unicode 17.
constexpr std::string_view kDigitPattern = R"([\p{N}\x{11DE0}-\x{11DE9}\x{16FF4}-\x{16FF6}])";

/// Cuts a text before and after each match of a regular expression.
class PatternSplitter {
 public:
  explicit PatternSplitter(std::string_view pattern) {
    std::string spelt;  // PCRE2's own \s has U+180E too.
    for (size_t i = 0; i < pattern.size(); ++i) {
      const std::string_view item = pattern.substr(i, pattern[i] == '\\' ? 2 : 1);
      spelt += item == R"(\s)"   ? R"(\p{White_Space})"
               : item == R"(\S)" ? R"(\P{White_Space})"
                                 : item;
      i += item.size() - 1;
    }
    int error = 0;
    PCRE2_SIZE place = 0;
    code_.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(spelt.data()), spelt.size(),
                              PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C,
                              &error, &place, nullptr),
                pcre2_code_free);
    Require(code_ != nullptr, "the pattern {} is not one that PCRE2 takes", InQuotes(pattern));
    pcre2_jit_compile(code_.get(), PCRE2_JIT_COMPLETE);
  }

  void operator()(std::string_view text, const WordSplitter::Take& take) const {
    const std::string changed = WithOldCharacters(text);
    const auto* subject =
        reinterpret_cast<PCRE2_SPTR>(changed.empty() ? text.data() : changed.data());
    const std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> match(
        pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
    if (!match) throw std::bad_alloc();
    const PCRE2_SIZE* ends = pcre2_get_ovector_pointer(match.get());
    for (size_t done = 0; done < text.size(); done = ends[1]) {
      const int found = pcre2_match(code_.get(), subject, text.size(), done,
                                    PCRE2_NO_UTF_CHECK | PCRE2_NOTEMPTY, match.get(), nullptr);
      if (found == PCRE2_ERROR_NOMATCH) return take(text.substr(done));
      if (found < 0 || ends[0] < done || ends[1] <= ends[0])
        Reject("the tokenizer's pattern fails on {}", InQuotes(text.substr(done)));
      take(text.substr(done, ends[0] - done));
      take(text.substr(ends[0], ends[1] - ends[0]));
    }
  }

 private:
  std::shared_ptr<pcre2_code> code_;
};

/// White space is dropped, and each punctuation mark is a word.
void SplitAsBert(std::string_view text, const WordSplitter::Take& take) {
  const char* word = text.begin();
  while (!text.empty()) {
    const char* at = text.begin();
    const int32_t code = TakeCharacter(text);
    const bool mark = KindOfCharacter(code) == CharacterKind::kPunctuation;
    if (!mark && !IsWhiteSpace(code)) continue;
    take({word, at});
    word = text.begin();
    if (mark) take({at, word});
  }
  take({word, text.end()});
}

void WithLeadingSpace(std::string_view text, const WordSplitter::Take& take) {
  take((text.starts_with(' ') ? "" : " ") + std::string(text));
}

}  // namespace

void WordSplitter::Add(const JsonValue& conf) {
  constexpr size_t kMostSteps = 16;
  const auto type = conf["type"].As<std::string>();
  // A later step would see the characters that stand for the bytes.
  if (byte_level_ || steps_.size() > kMostSteps) conf.Refuse();
  if (type == "Sequence") {
    for (const JsonValue& step : conf["pretokenizers"].Items()) Add(step);
  } else if (type == "BertPreTokenizer") {
    steps_.emplace_back(SplitAsBert);
  } else if (type == "ByteLevel") {
    byte_level_ = true;
    if (conf.Get("add_prefix_space", true)) steps_.emplace_back(WithLeadingSpace);
    if (conf.Get("use_regex", true)) steps_.emplace_back(PatternSplitter(kWordPattern));
  } else if (type == "Digits") {
    steps_.emplace_back(PatternSplitter(std::string(kDigitPattern) +
                                        (conf.Get("individual_digits", false) ? "" : "+")));
  } else if (type == "Split") {
    conf.Expect("behavior", R"("Isolated")");
    if (!conf["pattern"].Has("Regex")) conf["pattern"].Refuse();
    steps_.emplace_back(PatternSplitter(conf["pattern"]["Regex"].As<std::string>()));
  } else {
    conf["type"].Refuse();
  }
}

void WordSplitter::SplitFrom(size_t step, std::string_view text, const Take& take) const {
  if (text.empty()) return;
  if (step == steps_.size()) return take(text);
  steps_[step](text, [&](std::string_view word) { SplitFrom(step + 1, word, take); });
}

}  // namespace singa
