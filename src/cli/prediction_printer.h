#pragma once

#include <nlohmann/json.hpp>
#include <span>
#include <string>
#include <vector>

#include "cli/output.h"
#include "data/dataset.h"
#include "serve/output_kind.h"

namespace singa::cli {

/// Makes the text of predict's result, as CSV or JSON, a few samples at a time.
class PredictionPrinter {
 public:
  struct Layout {
    OutputKind kind;
    bool json;
    /// The samples that will be added.
    size_t samples;
    /// How many classes to print, for kClasses.
    size_t top;
    /// The classes' or labels' names, or that of a single value. They may be missing.
    std::vector<std::string> names;
    /// Whether CSV calls a row FILE:ROW.
    bool name_files;
    /// The input's columns that are copied.
    std::vector<std::string> kept;
  };

  explicit PredictionPrinter(Layout layout) : layout_(std::move(layout)) {}

  /// Adds the sample at `position` of `set`. `row` holds its values, of `type`, its
  /// probabilities, or each class's share of its pixels. Unless it is `answered`, only their number
  /// is used. `kept` has its cells in the kept columns.
  void Add(const Dataset& set, size_t position, std::span<const double> row, DataType type,
           bool answered, const std::vector<std::string>& kept);
  /// Ends the result, after the last sample.
  void Finish();

  size_t size() const { return text_.size(); }
  /// The text that has been made since the last call.
  std::string Take();

 private:
  void Begin(size_t width);
  std::string NameOf(size_t label) const;
  /// The classes or labels that are the answer, the most probable first.
  std::vector<size_t> Chosen(std::span<const double> row) const;
  void AddJson(Json object, std::span<const double> row, bool answered);
  void AddCells(std::span<const double> row, DataType type);

  Layout layout_;
  size_t added_ = 0;
  size_t cells_ = 0;  // Of a CSV row, after the sample's name.
  std::string text_;
};

}  // namespace singa::cli
