#include "data/libsvm/rows.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <utility>

#include "data/content_reader.h"
#include "data/host_memory.h"
#include "data/sample_limit.h"
#include "io/text.h"
#include "singa-like/core/error.h"

namespace singa {
namespace {

/// The words of a line, up to its comment.
class LibsvmWords {
 public:
  // Where files were joined, later lines have a byte-order mark too.
  explicit LibsvmWords(std::string_view line)
      : rest_(WithoutByteOrderMark(line.substr(0, line.find('#')))) {}

  /// Empty at the end.
  std::string_view Next() {
    const auto blank = [](char c) { return c == ' ' || c == '\t'; };
    const auto* begin = std::find_if_not(rest_.begin(), rest_.end(), blank);
    const auto* end = std::find_if(begin, rest_.end(), blank);
    rest_ = {end, rest_.end()};
    return {begin, end};
  }

 private:
  std::string_view rest_;
};

[[noreturn]] void RejectLibsvmWord(const char* expected, std::string_view word,
                                   const char* remedy = "") {
  Reject("expected {}, got {}{}", expected, InQuotes(word), remedy);
}

double LibsvmLabel(std::string_view word) {
  if (const auto label = LibsvmNumber(word)) return *label + 0.0;  // -0 becomes 0.
  RejectLibsvmWord("a finite number as the label", word,
                   word.find(',') == std::string_view::npos
                       ? ""
                       : "; a row has one label, with a decimal point, and spaces after it");
}

std::pair<uint32_t, double> LibsvmFeature(std::string_view word) {
  const size_t colon = word.find(':');
  if (colon == std::string_view::npos) {
    RejectLibsvmWord("index:value", word, "; write it without spaces, as in 3:0.5");
  }
  const std::string_view digits = word.substr(0, colon);
  int32_t index = 0;
  const auto [end, fault] = std::from_chars(digits.data(), digits.data() + digits.size(), index);
  if (fault != std::errc() || end != word.data() + colon || index < 0) {
    RejectLibsvmWord("an index from 0 to 2147483647 before the colon", word);
  }
  const auto value = LibsvmNumber(word.substr(colon + 1));
  if (!value) {
    RejectLibsvmWord("a finite number after the colon", word,
                     word.find(',') == std::string_view::npos
                         ? ""
                         : "; write a decimal point, and spaces between features");
  }
  return {index, *value};
}

class LibsvmParser {
 public:
  explicit LibsvmParser(LibsvmRows* rows) : rows_(*rows) {}

  void AddLine(std::string_view text) {
    ++line_;
    try {
      Require(text.size() <= kMaxLibsvmLineBytes,
              "it has more than {} bytes, the limit; each row needs a line of its own",
              kMaxLibsvmLineBytes);
      AddRow(LibsvmWords(text));
    } catch (Error& error) {
      error.AddPlace(fmt::format("line {}", line_));
      throw;
    }
  }

 private:
  void AddRow(LibsvmWords words) {
    std::string_view word = words.Next();
    if (word.empty()) return;
    double label = std::numeric_limits<double>::quiet_NaN();
    if (word.find(':') == std::string_view::npos) {
      label = LibsvmLabel(word);
      word = words.Next();
    }
    if (word.starts_with("qid:")) {
      if (!LibsvmNumber(word.substr(4))) RejectLibsvmWord("a number after qid:", word);
      word = words.Next();
    }
    features_.clear();
    for (; !word.empty(); word = words.Next()) features_.push_back(LibsvmFeature(word));
    if (!std::ranges::is_sorted(features_)) std::ranges::sort(features_);
    const auto twice = std::ranges::adjacent_find(
        features_, [](const auto& a, const auto& b) { return a.first == b.first; });
    if (twice != features_.end()) Reject("the index {} comes twice; keep one", twice->first);
    RequireSampleCount(rows_.size() + 1);
    guard_.Check(rows_.bytes());

    for (const auto& [index, value] : features_) {
      if (value != 1 || !rows_.values.empty()) {
        rows_.values.resize(rows_.indices.size(), 1);
        rows_.values.push_back(value);
      }
      rows_.indices.push_back(index);
    }
    rows_.starts.push_back(rows_.indices.size());
    rows_.lines.push_back(line_);
    rows_.labels.push_back(label);
  }

  LibsvmRows& rows_;
  GrowthGuard guard_{"set a limit on the rows, or allow more memory"};
  uint64_t line_ = 0;
  std::vector<std::pair<uint32_t, double>> features_;
};

/// Calls `take` with each line until it returns false. A line ends in LF, CRLF or CR.
/// The start of one that is too long is the last.
template <class Take>
void ForEachLibsvmLine(ContentReader& reader, const Take& take) {
  std::string piece(size_t{1} << 16, '\0');
  std::string line;
  bool after_return = false;
  for (size_t count = piece.size(); count == piece.size();) {
    count = reader.Read(piece.data(), piece.size());
    // Before the last line is judged, which a cut would spoil.
    if (count < piece.size()) reader.RequireEnd(reader.position(), "it");
    std::string_view rest(piece.data(), count);
    Require(rest.find('\0') == std::string_view::npos,
            "expected LIBSVM rows, but this is not plain text; save it as UTF-8");
    while (!rest.empty()) {
      if (std::exchange(after_return, false) && rest.front() == '\n') rest.remove_prefix(1);
      const auto* end = std::ranges::find_if(rest, [](char c) { return c == '\n' || c == '\r'; });
      line.append(rest.begin(), end);
      const bool too_long = line.size() > kMaxLibsvmLineBytes;
      if (end == rest.end() && !too_long) break;
      if (!take(line) || too_long) return;
      line.clear();
      after_return = *end == '\r';
      rest = {end + 1, rest.end()};
    }
  }
  take(line);
}

bool LooksLikeLibsvmFeature(std::string_view word) {
  const size_t colon = word.find(':');
  return colon != std::string_view::npos && colon == word.rfind(':') &&
         (word.starts_with("qid:") || LibsvmNumber(word.substr(0, colon)));
}

}  // namespace

uint64_t LibsvmRows::LineOfFeature(size_t feature) const {
  return lines[std::ranges::upper_bound(starts, feature) - starts.begin() - 1];
}

std::optional<double> LibsvmNumber(std::string_view word) {
  if (word.starts_with('+') && !word.starts_with("+-")) word.remove_prefix(1);
  double value = 0;
  const auto [end, fault] = std::from_chars(word.data(), word.data() + word.size(), value);
  const bool whole = fault == std::errc() && end == word.data() + word.size();
  return whole && std::isfinite(value) ? std::optional(value) : std::nullopt;
}

LibsvmRows ParseLibsvm(const std::string& path, uint64_t limit) {
  const ByteSource file = ByteSource::Open(path);
  // Windows PowerShell redirects output as UTF-16.
  const bool wide = StartsAsWideText(StartOfContent(file, 4));
  const std::string text = wide ? DecodeText(WholeContent(file)).text : "";
  const ByteSource decoded = ByteSource::Of(text);
  ContentReader reader(wide ? decoded : file);
  LibsvmRows rows;
  LibsvmParser parser(&rows);
  ForEachLibsvmLine(reader, [&](std::string_view line) {
    parser.AddLine(line);
    return rows.size() < limit;
  });
  Require(rows.size() > 0, "there are no rows; expected lines such as \"1 3:0.5 17:1\"");
  return rows;
}

bool LooksLikeLibsvm(std::string_view start) {
  int votes = 0;  // Most lines decide, since a table's title may look like a row.
  while (!start.empty()) {
    const std::string_view line = start.substr(0, start.find_first_of("\r\n"));
    start.remove_prefix(std::min(line.size() + 1, start.size()));
    LibsvmWords words(line);
    const std::string_view first = words.Next();
    if (first.empty()) continue;
    size_t features = 0;
    size_t others = 0;
    for (std::string_view word = words.Next(); !word.empty(); word = words.Next()) {
      ++(LooksLikeLibsvmFeature(word) ? features : others);
    }
    if (features + others > 0) {
      votes += features >= others + (LibsvmNumber(first) ? 0 : 1) ? 1 : -1;
    } else if (!LibsvmNumber(first)) {
      votes +=
          LooksLikeLibsvmFeature(first) && LibsvmNumber(first.substr(first.find(':') + 1)) ? 1 : -1;
    }
  }
  return votes > 0;
}

}  // namespace singa
