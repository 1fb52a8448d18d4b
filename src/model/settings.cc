#include "model/settings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <numeric>
#include <utility>

#include "singa-like/core/error.h"

namespace singa {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t best = std::min({row[j] + 1, row[j - 1] + 1, diagonal + (letter != b[j - 1])});
      diagonal = std::exchange(row[j], best);
    }
  }
  return row.back();
}

std::vector<const FieldDescriptor*> FieldsThatAreSet(const Message& conf) {
  std::vector<const FieldDescriptor*> fields;
  conf.GetReflection()->ListFields(conf, &fields);
  return fields;
}

void RequireFiniteBelow(const Message& conf, const std::string& prefix) {
  const auto& reflection = *conf.GetReflection();
  for (const FieldDescriptor* field : FieldsThatAreSet(conf)) {
    const bool list = field->is_repeated();
    const std::string path = prefix + std::string(field->name());
    for (int i = 0; i < (list ? reflection.FieldSize(conf, field) : 1); ++i) {
      if (field->cpp_type() == FieldDescriptor::CPPTYPE_MESSAGE) {
        RequireFiniteBelow(list ? reflection.GetRepeatedMessage(conf, field, i)
                                : reflection.GetMessage(conf, field),
                           path + ".");
      } else if (field->cpp_type() == FieldDescriptor::CPPTYPE_DOUBLE) {
        const double value =
            list ? reflection.GetRepeatedDouble(conf, field, i) : reflection.GetDouble(conf, field);
        Require(std::isfinite(value) || field->full_name() == "singa.LipschitzConf.p",
                "{} must be finite, got {}", path, value);
      }
    }
  }
}

}  // namespace

std::string ToLower(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return lower;
}

std::string AsPattern(std::string_view name) {
  std::string pattern;
  for (const char letter : name) {
    if (std::string_view("*?[\\").find(letter) != std::string_view::npos) pattern += '\\';
    pattern += letter;
  }
  return pattern;
}

std::string Suggest(std::string_view word, const std::vector<std::string>& choices) {
  const std::string lower = ToLower(word);
  const auto distance = [&](const std::string& choice) {
    return EditDistance(lower, ToLower(choice));
  };
  const auto nearest = std::ranges::min_element(choices, {}, distance);
  if (nearest != choices.end() && distance(*nearest) <= (word.size() + 2) / 3) {
    return fmt::format("did you mean \"{}\"?", *nearest);
  }
  return fmt::format("expected one of: {}", fmt::join(choices, ", "));
}

void RequireFraction(const char* setting, double value) {
  Require(0 <= value && value < 1, "{} must be in [0, 1), got {}", setting, value);
}

void RequireFinite(const Message& conf) { RequireFiniteBelow(conf, ""); }

void RequireOnly(const Message& conf, const std::vector<std::string_view>& used,
                 std::string_view user) {
  for (const FieldDescriptor* field : FieldsThatAreSet(conf)) {
    const std::string name(field->name());
    Require(std::ranges::count(used, name) > 0, "{} has no effect on {}; remove it", name, user);
  }
}

}  // namespace singa
