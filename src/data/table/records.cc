#include "data/table/records.h"

#include <fmt/format.h>

#include <utility>
#include "data/table/spelling.h"
#include "io/text.h"

namespace singa {

bool RecordReader::Next(Record& record) {
  if (rest_.empty()) return false;
  record.fields.clear();
  record.fault.clear();
  record.multiline.clear();
  record.line = line_;
  for (bool more = true; more;) {
    SkipSpaces();
    const std::string_view start = rest_;
    if (rest_.starts_with('"')) {
      const size_t opened = line_;
      std::string quoted = TakeQuoted(record.fault);
      record.fields.emplace_back(TrimSpace(quoted));
      if (line_ > opened)
        record.multiline.emplace_back(record.fields.size() - 1, std::move(quoted));
    } else {
      record.fields.emplace_back(TakeBare());
    }
    if (record.fault.empty() && start.size() - rest_.size() > kMaxCellBytes) {
      record.fields.back().clear();
      Stop(record, fmt::format("the cell {} on line {} has more than {} bytes, the limit; check "
                               "its quotes, or shorten it",
                               InQuotes(start), record.line, kMaxCellBytes));
    } else if (record.fields.size() > kMaxTableColumns) {
      Stop(record, fmt::format("line {} has more than {} columns, the limit; save so wide a "
                               "table as a .npy array or LIBSVM rows",
                               record.line, kMaxTableColumns));
    }
    more = rest_.starts_with(separator_);
    if (!rest_.empty()) rest_.remove_prefix(1);
  }
  ++line_;
  return true;
}

void RecordReader::Stop(Record& record, std::string fault) {
  if (record.fault.empty()) record.fault = std::move(fault);
  rest_ = {};
}

void RecordReader::SkipSpaces() {
  while (rest_.starts_with(' ') || (separator_ != '\t' && rest_.starts_with('\t'))) {
    rest_.remove_prefix(1);
  }
}

std::string_view RecordReader::TakeBare() {
  const size_t most = std::min(rest_.size(), kMaxCellBytes + 1);
  size_t end = 0;
  while (end < most && rest_[end] != separator_ && rest_[end] != '\n') ++end;
  const std::string_view field = rest_.substr(0, end);
  rest_.remove_prefix(end);
  return TrimSpace(field);
}

std::string RecordReader::TakeQuoted(std::string& fault) {
  constexpr const char* kRemedy = "close it, and write a quote inside a field as \"\"";
  std::string field;
  while (true) {  // rest_ starts with the opening quote, or the second of a pair.
    const size_t quote = rest_.find('"', 1);
    if (quote == std::string_view::npos) {
      fault = fmt::format("the quote that opens on line {} is never closed; {}", line_, kRemedy);
      rest_ = {};
      return field;
    }
    field += rest_.substr(1, quote - 1);
    rest_.remove_prefix(quote + 1);
    if (!rest_.starts_with('"')) break;
    field += '"';
  }
  const size_t opened = line_;
  line_ += std::ranges::count(field, '\n');
  if (const std::string_view after = TakeBare(); !after.empty() && fault.empty()) {
    fault = fmt::format(
        "the quote that opens on line {} is not closed at the end of its field: {} follows the "
        "next quote, on line {}; {}",
        opened, InQuotes(after), line_, kRemedy);
  }
  return field;
}

}  // namespace singa
