#include "cli/prediction_printer.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "serve/prediction.h"

namespace singa::cli {
namespace {

/// The text of `value` where it lies `depth` levels inside the result.
std::string NestedJson(const Json& value, size_t depth) {
  std::string text;
  for (const char c : JsonText(value)) {
    text += c;
    if (c == '\n') text.append(2 * depth, ' ');
  }
  return text;
}

}  // namespace

void PredictionPrinter::Add(const Dataset& set, size_t position, std::span<const double> row,
                            DataType type, bool answered, const std::vector<std::string>& kept) {
  if (added_++ == 0) Begin(row.size());
  const int32_t place = set.rows()[position];
  const std::string own_file = set.source().FileOf(place);
  const size_t number = set.source().NumberOf(place);
  if (layout_.json) {
    Json object =
        own_file.empty() ? Json{{"file", set.name()}, {"row", number}} : Json{{"file", own_file}};
    for (size_t i = 0; i < kept.size(); ++i) object["kept"][layout_.kept[i]] = kept[i];
    AddJson(std::move(object), row, answered);
    return;
  }
  if (!own_file.empty()) {
    text_ += CsvText(own_file);
  } else {
    text_ += layout_.name_files ? CsvText(fmt::format("{}:{}", set.name(), number))
                                : std::to_string(number);
  }
  for (const std::string& cell : kept) text_ += "," + CsvText(cell);
  if (answered) {
    AddCells(row, type);
  } else {
    text_.append(cells_, ',');
  }
  text_ += '\n';
}

void PredictionPrinter::Finish() {
  if (layout_.json) text_ += "\n  ]\n}\n";
}

std::string PredictionPrinter::Take() { return std::exchange(text_, ""); }

void PredictionPrinter::Begin(size_t width) {
  if (layout_.json) {
    text_ = fmt::format("{{\n  \"samples\": {},\n", layout_.samples);
    if (layout_.kind == OutputKind::kLabels || layout_.kind == OutputKind::kMasks) {
      Json names;
      for (size_t i = 0; i < width; ++i) names.push_back(NameOf(i));
      text_ += fmt::format("  \"labels\": {},\n", NestedJson(names, 1));
    }
    text_ += "  \"predictions\": [";
    return;
  }
  text_ = "sample";
  for (const std::string& name : layout_.kept) {
    constexpr std::string_view kOwn[] = {"sample", "class", "probability", "labels"};
    const bool taken = std::ranges::count(kOwn, name) + std::ranges::count(layout_.names, name) > 0;
    text_ += "," + CsvText(taken ? "input_" + name : name);
  }
  const bool named = !layout_.names.empty();
  const auto add_columns = [&](const char* prefix) {
    for (size_t i = 0; i < width; ++i) {
      const std::string column = prefix + NameOf(i);
      text_ += "," + (named ? CsvText(column) : column);
    }
  };
  switch (layout_.kind) {
    case OutputKind::kValues:
      for (size_t i = 0; i < width; ++i)
        text_ +=
            layout_.names.size() == width ? "," + CsvText(NameOf(i)) : fmt::format(",value_{}", i);
      cells_ = width;
      break;
    case OutputKind::kMasks:
      add_columns("share_");
      cells_ = width;
      break;
    case OutputKind::kClasses:
      text_ += ",class,probability";
      for (size_t k = 2; k <= layout_.top; ++k)
        text_ += fmt::format(",class_{0},probability_{0}", k);
      cells_ = 2 * layout_.top;
      break;
    case OutputKind::kLabels:
      text_ += ",labels";
      add_columns("probability_");
      cells_ = 1 + width;
      break;
  }
  text_ += '\n';
}

std::string PredictionPrinter::NameOf(size_t label) const {
  return layout_.names.empty() ? std::to_string(label) : layout_.names[label];
}

std::vector<size_t> PredictionPrinter::Chosen(std::span<const double> row) const {
  return layout_.kind == OutputKind::kLabels ? LabelsOf(row) : TopClasses(row, layout_.top);
}

void PredictionPrinter::AddJson(Json object, std::span<const double> row, bool answered) {
  if (layout_.kind == OutputKind::kClasses || layout_.kind == OutputKind::kLabels) {
    Json& classes = object["classes"] = Json::array();
    for (const size_t label : answered ? Chosen(row) : std::vector<size_t>())
      classes.push_back({{"label", label}, {"class", NameOf(label)}, {"probability", row[label]}});
  }
  if (layout_.kind != OutputKind::kClasses) {
    const char* key = layout_.kind == OutputKind::kMasks ? "shares" : "probabilities";
    object[layout_.kind == OutputKind::kValues ? "values" : key] =
        answered ? Json(std::vector(row.begin(), row.end())) : Json();
  }
  text_ += (added_ > 1 ? ",\n    " : "\n    ") + NestedJson(object, 2);
}

void PredictionPrinter::AddCells(std::span<const double> row, DataType type) {
  const auto out = std::back_inserter(text_);
  switch (layout_.kind) {
    case OutputKind::kValues:
      for (const double value : row) {  // The fewest digits that give the value back.
        text_ += type == kFloat32 ? fmt::format(",{}", static_cast<float>(value))
                                  : fmt::format(",{}", value);
      }
      break;
    case OutputKind::kMasks:
      for (const double share : row) fmt::format_to(out, ",{:.6g}", share);
      break;
    case OutputKind::kClasses:
      for (const size_t label : Chosen(row)) {
        const std::string name = NameOf(label);
        fmt::format_to(out, ",{},{:.6g}", layout_.names.empty() ? name : CsvText(name), row[label]);
      }
      break;
    case OutputKind::kLabels: {
      std::string labels;
      for (const size_t label : Chosen(row)) labels += NameOf(label) + ';';
      if (!labels.empty()) labels.pop_back();
      text_ += "," + CsvText(labels);
      for (const double probability : row) fmt::format_to(out, ",{:.6g}", probability);
      break;
    }
  }
}

}  // namespace singa::cli
