#include "cli/output.h"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstdio>
#include <nlohmann/json.hpp>
#include <system_error>

#include "model/loss/metric_types.h"
#include "singa-like/core/error.h"

namespace singa::cli {

void Print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0) {
    return;
  }
  throw Error("cannot write to standard output: " + (errno == EPIPE
                                                         ? "its reader has closed the pipe"
                                                         : std::generic_category().message(errno)));
}

std::string JsonText(const Json& value) {
  return value.dump(2, ' ', false, Json::error_handler_t::replace);
}

void PrintJson(const Json& value) { Print(JsonText(value) + '\n'); }

void Tell(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

std::string Table(const std::vector<std::vector<std::string>>& rows, size_t text_columns) {
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string table;
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      table += i < text_columns ? fmt::format("{:<{}}  ", row[i], widths[i])
                                : fmt::format("{:>{}}  ", row[i], widths[i]);
    }
    table.erase(table.find_last_not_of(' ') + 1);
    table += '\n';
  }
  return table;
}

std::string Duration(double seconds) {
  if (seconds < 59.95) return fmt::format("{:.1f} s", seconds);
  const auto whole = std::llround(seconds);
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

std::string Figure(double value) {
  const bool whole = std::abs(value) >= 999.95 && std::abs(value) < 1e9;
  return whole ? fmt::format("{:.0f}", value) : fmt::format("{:#.4g}", value);
}

std::string Describe(const Metrics& metrics, std::string_view after_accuracy) {
  std::string text = "loss " + Figure(metrics.loss);
  if (const auto perplexity = metrics.perplexity()) text += "  perplexity " + Figure(*perplexity);
  if (metrics.accuracy) text += fmt::format("  accuracy {:.2f}%", 100 * *metrics.accuracy);
  if (const auto iou = metrics.iou()) text += fmt::format("  IoU {:.2f}%", 100 * *iou);
  text += after_accuracy;
  if (metrics.rmse) text += "  rmse " + Figure(*metrics.rmse);
  for (const MetricType& type : kMetricTypes) {
    if (const auto value = type.of(metrics); value && type.of_scorecard)
      text += fmt::format("  {} {}", type.name, Figure(*value));
  }
  return text;
}

Json ToJson(const Metrics& metrics) {
  Json json = {{"samples", metrics.samples}};
  for (const MetricType& type : kMetricTypes) {
    if (const auto value = type.of(metrics)) json[type.name] = *value;
  }
  if (metrics.pixels) json["pixels"] = *metrics.pixels;
  for (const Overlap& overlap : metrics.overlaps) {
    const std::optional<double> iou = overlap.iou();
    json["class_iou"].push_back(iou ? Json(*iou) : Json());
  }
  for (const TargetMetrics& target : metrics.targets) {
    Json& errors = json["targets"][target.name] = {{"rmse", target.rmse}, {"mae", target.mae}};
    if (target.r2) errors["r2"] = *target.r2;
  }
  return json;
}

std::string CsvText(std::string_view text) {
  const std::string_view start =
      text.substr(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
  // A class named -1 is a number, and stays one.
  const bool signed_word = (start.starts_with('+') || start.starts_with('-')) &&
                           start.find_first_not_of("0123456789.", 1) != std::string_view::npos;
  const bool formula = signed_word || start.starts_with('=') || start.starts_with('@');
  std::string cell = formula ? "\"'" : "\"";
  for (const char c : text) cell.append(c == '"' ? 2 : 1, c);
  return cell + '"';
}

}  // namespace singa::cli
