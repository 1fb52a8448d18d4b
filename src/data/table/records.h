#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace singa {

inline constexpr size_t kMaxTableColumns = 100'000;
inline constexpr size_t kMaxCellBytes = size_t{16} << 20U;

struct Record {
  size_t filled() const { return fields.size() - std::ranges::count(fields, std::string_view()); }
  bool blank() const { return filled() == 0 && fault.empty(); }

  /// Without their quotes, and trimmed.
  std::vector<std::string> fields;
  /// Where it starts, counted from 1.
  size_t line = 0;
  /// What is wrong with its quotes or its size, and the remedy. Empty if nothing is.
  std::string fault;
  /// The position and the untrimmed text of each field that has several lines.
  std::vector<std::pair<size_t, std::string>> multiline = {};
};

/// Splits text into RFC 4180's records. It also allows spaces around a quoted field, and quotes
/// inside a field that does not start with one.
class RecordReader {
 public:
  /// `text`, whose lines end in \n, must outlive it.
  RecordReader(std::string_view text, char separator) : rest_(text), separator_(separator) {}

  /// The next record. An empty line is one empty field. False at the end, which a record beyond a
  /// limit is.
  bool Next(Record& record);
  /// Where the next record starts.
  size_t line() const { return line_; }

 private:
  /// Gives up the record, and the rest of the text.
  void Stop(Record& record, std::string fault);
  void SkipSpaces();
  std::string_view TakeBare();
  std::string TakeQuoted(std::string& fault);

  std::string_view rest_;
  char separator_;
  size_t line_ = 1;
};

}  // namespace singa
