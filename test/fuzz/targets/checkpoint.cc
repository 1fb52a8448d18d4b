// A checkpoint's files of settings, and a tokenizer.json.
#include <algorithm>
#include <filesystem>

#include "data/text/chat.h"
#include "data/text/tokenizer.h"
#include "fuzz/target.h"
#include "hub/pretrained_model.h"
#include "model/net/footprint.h"

namespace singa::fuzz {
namespace {

void ExerciseTokenizer(const TextLayout& layout) {
  const auto tokenizer = Tokenizer::For(layout);
  std::vector<int32_t> ids =
      tokenizer->EncodeWhole(" It's 12 cafés,\n\n[SEP] <|end|> 語😀 abab  ", 16);
  if (tokenizer->size() > 0) ids.push_back(static_cast<int32_t>(tokenizer->size() - 1));
  tokenizer->Decode(ids);
  if (layout.has_chat_template()) ChatPrompt(layout.chat_template(), "Hello");
}

// The files follow one another, each ended by a form feed.
void ReadFuzzedCheckpoint(std::string_view bytes) {
  std::filesystem::path folder;
  for (const char* name :
       {"config.json", "tokenizer_config.json", "vocab.txt", "vocab.json", "merges.txt",
        "modules.json", "sentence_bert_config.json", "preprocessor_config.json"}) {
    const std::string_view file = bytes.substr(0, bytes.find('\f'));
    bytes.remove_prefix(std::min(file.size() + 1, bytes.size()));
    const std::filesystem::path path = FileWith(file, name);
    if (file.empty() && !folder.empty()) std::filesystem::remove(path);
    folder = path.parent_path();
  }
  const PretrainedModel model = PretrainedModel::Open(folder, PretrainedModel::kWhole);
  Sketch(model.net, {});
  if (model.info.has_text()) ExerciseTokenizer(model.info.text());
  PretrainedModel::Open(folder, PretrainedModel::kFeatures);
}

}  // namespace
}  // namespace singa::fuzz

SINGA_FUZZ_TARGET(checkpoint, bytes) { singa::fuzz::ReadFuzzedCheckpoint(bytes); }

SINGA_FUZZ_TARGET(tokenizer, bytes) {
  singa::fuzz::ExerciseTokenizer(singa::SubwordLayout(std::string(bytes)));
}
