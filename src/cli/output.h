// Results go to standard output, and all else to standard error.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "singa-like/model/metric.h"
#include "train/report/grouped.h"

namespace singa::cli {

using Json = nlohmann::ordered_json;

/// Writes to standard output, or throws.
void Print(std::string_view text);
std::string JsonText(const Json& value);
void PrintJson(const Json& value);
/// Writes to standard error if it can: a run does not fail for want of a listener.
void Tell(std::string_view text);

/// Aligned columns. The first `text_columns` are set to the left, and the others to the right.
std::string Table(const std::vector<std::vector<std::string>>& rows, size_t text_columns);

/// "4.2 s", "1:05" or "2:03:04"
std::string Duration(double seconds);
/// Four significant digits, and all those before the point: "0.1830", "3008", "66920".
std::string Figure(double value);
/// "loss 0.1834  accuracy 93.52%  auc 0.9871  f1 0.9310", with any words after the accuracy.
std::string Describe(const Metrics& metrics, std::string_view after_accuracy = "");
Json ToJson(const Metrics& metrics);

/// For JSON, in which an axis that varies is -1.
inline std::vector<int64_t> Signed(const Shape& shape) { return {shape.begin(), shape.end()}; }

/// A CSV cell in quotes. Text that a spreadsheet would run as a formula gets an apostrophe first.
std::string CsvText(std::string_view text);

}  // namespace singa::cli
