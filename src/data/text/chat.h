#pragma once

#include <string>
#include <string_view>

namespace singa {

/// A user's message as a chat model expects it, up to where its answer begins. The template is not
/// run but recognised, and one that is not ChatML is refused.
std::string ChatPrompt(const std::string& chat_template, std::string_view message);

}  // namespace singa
