#include "data/text/chat.h"

#include <fmt/format.h>

#include "singa-like/core/error.h"

namespace singa {
namespace {

// A template is compared without its spaces, and with its joined strings run together.
constexpr std::string_view kChatSetUp =
    "{%ifnotadd_generation_promptisdefined%}{%setadd_generation_prompt=false%}{%endif%}";
constexpr std::string_view kChatSystem =
    "{%ifloop.firstandmessages[0]['role']!='system'%}{{'<|im_start|>system\n<|im_end|>\n'}}{%endif%"
    "}";
constexpr std::string_view kChatLoop = "{%formessageinmessages%}";
constexpr std::string_view kChatRest =
    "{{'<|im_start|>'+message['role']+'\n'+message['content']+'<|im_end|>\n'}}{%endfor%}"
    "{%ifadd_generation_prompt%}{{'<|im_start|>assistant\n'}}{%endif%}";

std::string Replaced(std::string text, std::string_view part, std::string_view by) {
  for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + by.size()))
    text.replace(at, part.size(), by);
  return text;
}

}  // namespace

std::string ChatPrompt(const std::string& chat_template, std::string_view message) {
  Require(!chat_template.empty(),
          "the model has no chat template; give a plain prompt, without chat");
  std::string form = Replaced(chat_template, "\\n", "\n");
  std::string system;  // What the template itself says when the user gives no system message.
  constexpr std::string_view kOpening = "<|im_start|>system\n";
  if (const size_t at = form.find(kOpening); at != std::string::npos) {
    const size_t begin = at + kOpening.size();
    const std::string words = form.substr(begin, form.find("<|im_end|>", begin) - begin);
    if (words.find_first_of("'\"\\") == std::string::npos) form.erase(begin, words.size());
    system = fmt::format("{}{}<|im_end|>\n", kOpening, words);
  }
  form = Replaced(Replaced(Replaced(form, " ", ""), "\"", "'"), "'+'", "");
  form = Replaced(Replaced(form, "%}\n", "%}"), kChatSetUp, "");
  Require(
      form == fmt::format("{}{}{}", kChatLoop, system.empty() ? "" : kChatSystem, kChatRest),
      "the model's chat template is not plain ChatML, the only one that is supported; write the "
      "prompt in its format yourself, without chat");
  return fmt::format("{}<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n", system, message);
}

}  // namespace singa
