#pragma once

#include <cstdint>
#include <limits>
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
  /// What the user calls each row: 1 is the first below the header, and blank ones do not count.
  std::vector<int32_t> numbers;
  /// The line on which each row starts. Empty where the rows are from no file.
  std::vector<size_t> lines;
  char separator = ',';
  /// How the file was read: "UTF-8, separated by commas, header on line 3".
  std::string dialect;
};

/// The first `limit` rows, at least one, of a CSV or TSV file's content. The `expected` column
/// names help to tell the header from what stands above it.
Table ParseTable(std::string bytes, const std::vector<std::string>& expected,
                 size_t limit = std::numeric_limits<size_t>::max());

/// The position of each of `wanted` among `names`, by a Vocabulary's rules.
std::vector<size_t> FindColumns(const std::vector<std::string>& names,
                                const std::vector<std::string>& wanted);

}  // namespace singa
