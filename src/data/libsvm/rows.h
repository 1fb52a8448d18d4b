// LIBSVM's text: a row on each line, "label [qid:N] index:value ... [# comment]".
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace singa {

/// About four million features.
inline constexpr size_t kMaxLibsvmLineBytes = size_t{64} << 20U;

/// A file's rows, at least one. Row r has the features [starts[r], starts[r + 1]), by rising index.
struct LibsvmRows {
  size_t size() const { return lines.size(); }
  double value(size_t feature) const { return values.empty() ? 1 : values[feature]; }
  size_t bytes() const {
    return indices.size() * sizeof(uint32_t) + (values.size() + 3 * size()) * sizeof(double);
  }
  /// The line of the row that has this feature.
  uint64_t LineOfFeature(size_t feature) const;

  /// As the file counts them.
  std::vector<uint32_t> indices;
  /// Empty where all are 1.
  std::vector<double> values;
  std::vector<size_t> starts = {0};
  /// For each row. Lines count from 1, and a row without a label has NaN.
  std::vector<uint64_t> lines;
  std::vector<double> labels;
};

/// The first `limit` rows of a plain or gzip file. Errors name the line, and leave it to the caller
/// to name the file.
LibsvmRows ParseLibsvm(const std::string& path, uint64_t limit = UINT64_MAX);

/// Whether the start of a file's content is LIBSVM's rows. They may have faults, and be cut.
bool LooksLikeLibsvm(std::string_view start);

/// A finite number, which may have a + in front.
std::optional<double> LibsvmNumber(std::string_view word);

}  // namespace singa
