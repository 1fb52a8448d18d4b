// A starter for plain text: a small transformer that writes character by character.
#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <sstream>

#include "data/content_reader.h"
#include "data/text/file.h"
#include "io/text.h"
#include "job/init/draft.h"
#include "singa-like/core/error.h"

namespace singa {
namespace {

/// Whether most lines have equally many of one separator outside quotes, or only numbers.
bool HasColumns(const std::string& start) {
  std::map<std::pair<char, size_t>, size_t> lines_by_count;
  size_t lines = 0;
  std::istringstream text(start);
  for (std::string line; std::getline(text, line);) {
    if (line.empty() || line == "\r") continue;
    ++lines;
    std::map<char, size_t> counts;
    for (bool quoted = false; const char c : line) {
      quoted = quoted != (c == '"');
      if (!quoted && std::string_view(",;\t|").find(c) != std::string_view::npos) ++counts[c];
    }
    for (const auto& count : counts) ++lines_by_count[count];
    if (line.find_first_not_of("0123456789+-.eE \r") == std::string::npos)
      ++lines_by_count[{' ', 0}];
  }
  return lines > 1 && std::ranges::any_of(lines_by_count, [&](const auto& entry) {
           return 4 * entry.second >= 3 * lines;
         });
}

struct TextRecipe {
  uint64_t up_to;  // Characters.
  size_t width, layers, context, batch_size;
  double dropout;
};

constexpr auto kTextRecipes = std::to_array<TextRecipe>({{50'000, 64, 2, 64, 8, 0.2},
                                                         {500'000, 128, 3, 64, 16, 0.1},
                                                         {10'000'000, 128, 4, 128, 8, 0},
                                                         {UINT64_MAX, 256, 6, 256, 16, 0}});
/// The tokens to train on, which take a few minutes on two cores.
constexpr uint64_t kStarterTokens = 4'000'000;

}  // namespace

bool LooksLikeProse(const std::string& path) {
  std::string start = StartOfContent(ByteSource::Open(path), size_t{1} << 16U);
  std::erase(start, '\0');  // What is left of UTF-16 shows its separators.
  UnifyLineEnds(start);
  return !HasColumns(start);
}

void DraftForText(Draft* draft) {
  const std::string& path = draft->request.data;
  const TextConf& given = draft->given.data().text();
  RequireEndToken(given.end_token());
  const auto file = At(path, [&] { return std::make_unique<TextFile>(path, given.end_token()); });
  Require(given.end_token().empty() || file->first_lines().contains(given.end_token()),
          "{}: the end_token {} does not occur in it", path, InQuotes(given.end_token()));
  const uint64_t size = file->size();
  constexpr uint64_t kShortest = 200;
  Require(size >= kShortest, "{}: it has {}, and a model needs at least {} to learn from", path,
          Counted(size, "character"), kShortest);
  const TextRecipe& recipe = *std::ranges::lower_bound(kTextRecipes, size, {}, &TextRecipe::up_to);
  const size_t context = given.context() > 0
                             ? given.context()
                             : std::min<size_t>(recipe.context, std::bit_floor(size / 20));
  draft->starter.format = "text";
  draft->starter.samples = (size - 1) / context;
  draft->Say(
      "plain text of {} characters, {} of them different; if it is a table, name its --target",
      size, file->first_lines().size());

  draft->Source("train", path);
  draft->Line(R"(  text {{ tokenizer: "characters" context: {} }}  # The characters seen at once.)",
              context);
  const DataConf& data = draft->given.data();
  if (!data.has_validation() && !data.has_validation_fraction() && draft->starter.samples >= 10) {
    const double fraction = size < 10'000'000 ? 0.1 : size < 1'000'000'000 ? 0.01 : 0.001;
    draft->Line("  validation_fraction: {}  # The end of the text judges each epoch.", fraction);
    draft->Say("the last {}% of the text is set aside for validation", 100 * fraction);
  }
  draft->Line("}}\n");
  draft->Line(R"(layer {{ name: "tokens" type: "embedding" embedding_conf {{ num_output: {} }} }})",
              recipe.width);
  draft->Line(
      R"(layer {{ name: "blocks" type: "transformer" transformer_conf {{ num_layers: {} )"
      R"(num_heads: {} causal: true rotary: true{} }} }})",
      recipe.layers, recipe.width / 32,
      recipe.dropout > 0 ? fmt::format(" dropout: {} attention_dropout: 0", recipe.dropout) : "");
  draft->Line(R"(layer {{ name: "out" type: "dense" dense_conf {{ axis: -1 tie: "tokens" }} }})"
              "\n");
  draft->Say("a transformer of {} blocks of width {}, which predicts the next of {} characters",
             recipe.layers, recipe.width, context);

  const uint64_t epochs = std::clamp<uint64_t>((kStarterTokens + (size / 2)) / size, 1, 40);
  draft->Line(
      R"(optimizer {{ type: "adamw" learning_rate: {} beta_2: 0.99 weight_decay: 0.1 clip_norm: 1 }})",
      recipe.width > 128 ? 0.001 : 0.003);
  draft->Line(R"(schedule {{ type: "cosine" warmup: 0.05 }}  # The rate rises, then falls to 0.)");
  draft->Line("batch_size: {}", recipe.batch_size);
  draft->Line("epochs: {}  # Sized for a CPU. More usually give a better model.", epochs);
  draft->SaySteps(recipe.batch_size, epochs);
  draft->Say(
      "a published model writes far better; to fine-tune one, add --pretrained "
      "hf:HuggingFaceTB/SmolLM2-135M-Instruct");
  if (size > 10 * kStarterTokens)
    draft->Say(
        "an epoch of so much text takes hours on a CPU; data.train.limit takes a part of it");
}

}  // namespace singa
