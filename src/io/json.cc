#include "io/json.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "io/text.h"
#include "singa-like/core/error.h"

namespace singa {
namespace {

// The library copies and prints a value by recursion.
void RequireShallow(const nlohmann::json& value, int room) {
  if (!value.is_structured()) return;
  Require(room > 0, "its lists and objects are nested too deeply");
  for (const nlohmann::json& inner : value) RequireShallow(inner, room - 1);
}

}  // namespace

JsonValue JsonValue::Parse(std::string_view text) {
  constexpr int kDeepest = 32;
  try {
    auto value = std::make_shared<const nlohmann::json>(nlohmann::json::parse(text));
    RequireShallow(*value, kDeepest);
    return {std::move(value), ""};
  } catch (const nlohmann::json::parse_error& error) {
    const std::string_view before = text.substr(0, error.byte);
    Reject("line {}: this is not valid JSON{}", std::ranges::count(before, '\n') + 1,
           error.byte > text.size() ? "; the file is cut short" : "");
  } catch (const nlohmann::json::out_of_range&) {
    Reject("it has a number that is too large");
  }
}

bool JsonValue::Has(const std::string& key) const {
  return value_->contains(key) && !value_->at(key).is_null();
}

JsonValue JsonValue::operator[](const std::string& key) const {
  RequireKind(value_->is_object(), "an object");
  const std::string place = place_.empty() ? key : place_ + '.' + key;
  Require(Has(key), "{} is missing", Excerpt(place));
  return {{value_, &value_->at(key)}, place};
}

std::vector<JsonValue> JsonValue::Items() const {
  RequireKind(value_->is_array(), "a list");
  std::vector<JsonValue> items;
  for (const nlohmann::json& item : *value_)
    items.push_back({{value_, &item}, fmt::format("{}[{}]", place_, items.size())});
  return items;
}

std::vector<std::string> JsonValue::Keys() const {
  RequireKind(value_->is_object(), "an object");
  std::vector<std::string> keys;
  for (const auto& member : value_->items()) keys.push_back(member.key());
  return keys;
}

template <class T>
T JsonValue::As() const {
  if constexpr (std::is_same_v<T, bool>) {
    RequireKind(value_->is_boolean(), "true or false");
  } else if constexpr (std::is_same_v<T, uint32_t>) {
    RequireKind(value_->is_number_unsigned() && value_->get<uint64_t>() <= INT32_MAX,
                "a whole number from 0 to 2147483647");
  } else if constexpr (std::is_same_v<T, double>) {
    RequireKind(value_->is_number(), "a number");
  } else {
    RequireKind(value_->is_string(), "text");
  }
  return value_->get<T>();
}

template bool JsonValue::As() const;
template uint32_t JsonValue::As() const;
template double JsonValue::As() const;
template std::string JsonValue::As() const;

void JsonValue::RequireKind(bool holds, const char* kind) const {
  if (holds) return;
  Reject("{} must be {}, but is {}", place_.empty() ? "its content" : Excerpt(place_), kind,
         Excerpt(value_->dump()));
}

void JsonValue::Refuse() const {
  Reject("{} is {}, which is not supported", Excerpt(place_), Excerpt(value_->dump()));
}

void JsonValue::Expect(const std::string& key, std::string_view implemented) const {
  if (Has(key) && value_->at(key) != nlohmann::json::parse(implemented)) (*this)[key].Refuse();
}

}  // namespace singa
