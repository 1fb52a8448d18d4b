// JSON files of settings. Errors name the setting, and leave it to the caller to name the file.
#pragma once

#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace singa {

/// A value within a parsed file.
class JsonValue {
 public:
  static JsonValue Parse(std::string_view text);

  /// Whether this is an object with such a member that is not null.
  bool Has(const std::string& key) const;
  /// That member, which must be there.
  JsonValue operator[](const std::string& key) const;
  /// The elements of a list.
  std::vector<JsonValue> Items() const;
  /// The names in an object.
  std::vector<std::string> Keys() const;

  /// T is bool, uint32_t, double or std::string.
  template <class T>
  T As() const;
  template <class T>
  T Get(const std::string& key, T otherwise) const {
    return Has(key) ? (*this)[key].As<T>() : std::move(otherwise);
  }

  /// Rejects this value as a setting that is not implemented.
  [[noreturn]] void Refuse() const;
  /// Rejects the member in that way, unless it is missing, null or `implemented`, which is JSON.
  void Expect(const std::string& key, std::string_view implemented = "null") const;

  const nlohmann::json& json() const { return *value_; }

 private:
  JsonValue(std::shared_ptr<const nlohmann::json> value, std::string place)
      : value_(std::move(value)), place_(std::move(place)) {}
  void RequireKind(bool holds, const char* kind) const;

  std::shared_ptr<const nlohmann::json> value_;
  std::string place_;  // "model.vocab"
};

}  // namespace singa
