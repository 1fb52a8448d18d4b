// A sample of a language model's writing.
#include <algorithm>

#include "singa-like/core/tensor_math.h"
#include "train/report/findings.h"
#include "train/report/html.h"

namespace singa {
namespace {

constexpr size_t kPromptTokens = 16;
constexpr size_t kWrittenCharacters = 400;
constexpr size_t kWrittenSubwords = 80;
constexpr double kWritingTemperature = 0.8;

}  // namespace

// It does not stop at an end token, and slides by halves, which is quick enough for each epoch.
Writing SampleWriting(const Model& model, const Dataset& set) {
  std::vector<int32_t> ids = set.Read(0, 1).at(0).ToVector<int32_t>();
  const size_t context = ids.size();
  ids.resize(std::min(context, kPromptTokens));
  const std::string prompt = model.Detokenize(ids);
  const GenerateOptions options = {
      .tokens = model.info().text().has_tokenizer_json() ? kWrittenSubwords : kWrittenCharacters,
      .temperature = kWritingTemperature,
      .seed = 0,
      .end_token = -1,
      .slide = (context + 1) / 2};
  return {prompt, model.Generate(prompt, options).text};
}

std::string html::WritingCards(const Writing& writing) {
  const auto lines = [](std::string_view text) {
    std::string escaped;
    for (size_t end = 0; end != std::string_view::npos; text.remove_prefix(end + 1)) {
      end = text.find('\n');
      escaped +=
          Escape(text.substr(0, end), SIZE_MAX) + (end != std::string_view::npos ? "\n" : "");
    }
    return escaped;
  };
  return Row(Card(
      "A sample of its writing",
      fmt::format("It continues the set's first tokens, which are in bold, at a "
                  "temperature of {}.",
                  kWritingTemperature),
      fmt::format("<pre><strong>{}</strong>{}</pre>", lines(writing.prompt), lines(writing.text))));
}

}  // namespace singa
