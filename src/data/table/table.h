#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace singa {

inline constexpr size_t kMaxColumnBytes = std::numeric_limits<uint32_t>::max();
/// The remedy for a table that does not fit in memory.
inline constexpr const char* kTableTooLarge = "set a limit on the rows, or allow more memory";

/// A column's cells as trimmed text, packed end to end.
class TextColumn {
 public:
  size_t size() const { return ends_.size(); }
  std::string_view operator[](size_t row) const {
    const size_t begin = row == 0 ? 0 : ends_[row - 1];
    return {text_.data() + begin, ends_[row] - begin};
  }
  void Add(std::string_view cell);
  bool blank() const { return text_.empty(); }

  std::string name;
  /// False where the header has no name for it, and `name` is "column 1" or the like.
  bool named = true;
  /// Whether its cells were numbers in memory, which have a decimal point whatever others have.
  bool typed = false;
  /// What RemoveUnit has taken from its cells.
  std::string unit;

 private:
  std::string text_;
  std::vector<uint32_t> ends_;
};

struct Table {
  size_t rows() const { return numbers.size(); }
  std::vector<std::string> Names() const;
  /// "row 3 (line 5)"
  std::string Place(size_t row) const;
  /// The same with the column's name.
  std::string Place(size_t row, const TextColumn& column) const;
  /// Leaves only these rows, which keep their numbers.
  void Keep(const std::vector<size_t>& kept);

  std::vector<TextColumn> columns;
  /// What the user calls each row: 1 is the first below the header. A row of empty cells counts,
  /// even if it is skipped, but an empty line between rows of several cells does not.
  std::vector<int32_t> numbers;
  /// The line on which each row starts. Empty where the rows are from no file.
  std::vector<size_t> lines;
  char separator = ',';
  /// How the file was read: "UTF-8, separated by commas, header on line 3".
  std::string dialect;
  bool has_header = true;
  /// What the user should know of the file, such as the rows that were skipped.
  std::vector<std::string> warnings;
  /// The rows of empty cells below the last one, which spreadsheets often leave.
  size_t blank_rows_at_end = 0;
};

struct TableRequest {
  /// Names of columns, which help to tell the header from what stands above it.
  std::vector<std::string> expected = {};
  /// The most rows to read.
  size_t limit = std::numeric_limits<size_t>::max();
  /// As in a job's TableConf.
  std::optional<size_t> header_line = {};
  /// Whether a file with none of the expected names is one without a header.
  bool header_optional = false;
  /// Whether a row of empty cells above the last row is a row like any other, and is not skipped.
  bool keep_blank_rows = false;
  /// Columns that have their own name as a value, as a form's checkboxes do. A copy of a header
  /// with no others is a row.
  std::vector<std::string> ticked_by_name = {};
};

/// The rows, at least one, of a CSV or TSV file's content.
Table ParseTable(std::string bytes, const TableRequest& request);

/// Collects the places of rows for a message, and names the first few.
class RowList {
 public:
  void Add(std::string place);
  size_t size() const { return size_; }
  /// "row 2 (line 3), row 5 (line 6) and 8 more"
  std::string Text() const;

 private:
  std::vector<std::string> first_;
  size_t size_ = 0;
};

/// The position of each of `wanted` among `names`, by a Vocabulary's rules.
std::vector<size_t> FindColumns(const std::vector<std::string>& names,
                                const std::vector<std::string>& wanted);
/// The same for a model's inputs, no two of which may be read from one column.
std::vector<size_t> FindInputs(const std::vector<std::string>& names,
                               const std::vector<std::string>& inputs);

}  // namespace singa
