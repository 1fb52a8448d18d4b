#include "data/table/words.h"

#include <utf8proc.h>

#include <algorithm>
#include <functional>
#include <unordered_set>

#include "data/table/spelling.h"
#include "data/text/unicode.h"

namespace singa {
namespace {

constexpr size_t kMostTerms = 20'000;
constexpr size_t kMostTermsOfCell = 128;
/// Words beyond these would find no room.
constexpr size_t kMostWordsOfCell = 4 * kMostTermsOfCell;
constexpr size_t kStemLetters = 4;

/// Thai to Myanmar, Khmer, the Japanese syllabaries and the Chinese characters.
bool NeedsNoSpaces(int32_t code) {
  return (code >= 0xE00 && code < 0x10A0) || (code >= 0x1780 && code < 0x1800) ||
         (code >= 0x3040 && code < 0xA000) || (code >= 0x20000 && code < 0x32400);
}

/// The words, then the starts of the longer ones as in "paym-", then each pair of neighbours.
std::vector<std::string> TermsOf(std::string_view text) {
  std::vector<std::string> terms = WordsOf(text);
  const size_t words = terms.size();
  terms.reserve(3 * words);
  for (size_t i = 0; i < words; ++i) {
    std::string_view rest = terms[i];
    for (size_t n = 0; n < kStemLetters && !rest.empty(); ++n) TakeCharacter(rest);
    if (!rest.empty()) terms.push_back(terms[i].substr(0, terms[i].size() - rest.size()) + '-');
  }
  for (size_t i = 1; i < words; ++i) terms.push_back(terms[i - 1] + ' ' + terms[i]);
  return terms;
}

}  // namespace

std::vector<std::string> WordsOf(std::string_view text) {
  std::vector<std::string> words;
  bool open = false;
  for (const wchar_t code : FoldCase(text)) {
    const utf8proc_category_t category = utf8proc_category(code);
    const bool mark = category >= UTF8PROC_CATEGORY_MN && category <= UTF8PROC_CATEGORY_ME;
    const bool letter = category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NO;
    const bool alone = category == UTF8PROC_CATEGORY_SO || (letter && NeedsNoSpaces(code));
    if (mark && !words.empty()) {
      AppendCharacter(code, &words.back());
      continue;
    }
    if (alone || (letter && !open)) {
      if (words.size() == kMostWordsOfCell) break;
      words.emplace_back();
    }
    if (alone || letter) AppendCharacter(code, &words.back());
    open = letter && !alone;
  }
  return words;
}

void FitWords(const std::vector<std::string_view>& texts, TableLayout::Column* column) {
  std::unordered_map<std::string, size_t> counts;  // Of the texts that have each term.
  for (const std::string_view text : texts) {
    const std::vector<std::string> terms = TermsOf(text);
    for (const std::string& term : std::unordered_set(terms.begin(), terms.end())) ++counts[term];
  }
  std::vector<std::pair<size_t, std::string_view>> ranked;
  for (const auto& [term, count] : counts) {
    if (count > 1) ranked.emplace_back(count, term);
  }
  std::ranges::sort(ranked, std::greater());
  ranked.resize(std::min(ranked.size(), kMostTerms));
  for (const auto& [count, term] : ranked) column->add_word(std::string(term));
  if (ranked.empty()) return;

  const WordIndex index(*column);
  std::vector<size_t> lengths;
  for (const std::string_view text : texts) {
    if (const size_t length = index.IdsOf(text).size(); length > 0) lengths.push_back(length);
  }
  const auto longest = lengths.end() - 1 - std::ssize(lengths) / 50;
  std::ranges::nth_element(lengths, longest);
  column->set_slots(std::min(*longest, kMostTermsOfCell));
}

WordIndex::WordIndex(const TableLayout::Column& column) {
  for (int32_t id = 0; const std::string& term : column.word()) ids_.emplace(term, ++id);
}

std::vector<int32_t> WordIndex::IdsOf(std::string_view text) const {
  std::vector<int32_t> ids;
  for (const std::string& term : TermsOf(text)) {
    const auto found = ids_.find(term);
    if (found != ids_.end() && std::ranges::count(ids, found->second) == 0)
      ids.push_back(found->second);
  }
  return ids;
}

}  // namespace singa
