// Checks that every kind of settings message shares.
#pragma once

#include <google/protobuf/message.h>

#include <string>
#include <string_view>
#include <vector>

namespace singa {

std::string ToLower(std::string_view text);

/// The end of a message about an unknown `word`: `did you mean "x"?`, or else the list of choices.
std::string Suggest(std::string_view word, const std::vector<std::string>& choices);

/// Rejects a real value that is not finite, at any depth, by its path.
void RequireFinite(const google::protobuf::Message& conf);

/// Rejects any field that is set but is not among `used`: `<field> has no effect on <user>`.
void RequireOnly(const google::protobuf::Message& conf, const std::vector<std::string_view>& used,
                 std::string_view user);

}  // namespace singa
