// Checks that every kind of settings message shares.
#pragma once

#include <google/protobuf/message.h>

#include <string>
#include <string_view>
#include <vector>

#include "singa-like/core/error.h"

namespace singa {

std::string ToLower(std::string_view text);

/// The end of a message about an unknown `word`: `did you mean "x"?`, or else the list of choices.
std::string Suggest(std::string_view word, const std::vector<std::string>& choices);

/// The pattern, with * and ?, that matches only this name.
std::string AsPattern(std::string_view name);

/// The row of a table that has only names.
struct TypeName {
  std::string_view name;
};

/// The row of `table` whose `name` is `type`, in any letter case. `kind` is for the error.
template <class Table>
const auto& FindType(const Table& table, std::string_view type, std::string_view kind) {
  std::vector<std::string> names;
  for (const auto& row : table) {
    if (row.name == ToLower(type)) return row;
    names.emplace_back(row.name);
  }
  Reject("unknown {} type \"{}\"; {}", kind, type, Suggest(type, names));
}

/// Rejects a setting's value outside [0, 1).
void RequireFraction(const char* setting, double value);
/// Rejects a real value that is not finite, at any depth, by its path.
void RequireFinite(const google::protobuf::Message& conf);

/// Rejects any field that is set but is not among `used`: `<field> has no effect on <user>`.
void RequireOnly(const google::protobuf::Message& conf, const std::vector<std::string_view>& used,
                 std::string_view user);

}  // namespace singa
