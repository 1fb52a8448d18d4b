// A checkpoint's folder, and a tokenizer.json. The folder's files follow one another, each as a
// line with its name, its content and a form feed. A file of weights is given as a line "NAME
// SIZE..." for each tensor, since the safetensors target has the format itself.
#include <algorithm>
#include <cctype>
#include <filesystem>
#include <sstream>

#include "data/text/chat.h"
#include "data/text/tokenizer.h"
#include "fuzz/target.h"
#include "fuzz/targets/nets.h"
#include "hub/pretrained_model.h"
#include "io/safetensors.h"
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

std::string WeightsFrom(std::string_view lines) {
  NamedTensors tensors;
  while (!lines.empty()) {
    std::istringstream words{std::string(TakeUpTo('\n', &lines))};
    std::string name;
    words >> name;
    Shape shape;
    for (size_t size = 0; shape.size() < 4 && words >> size;) shape.push_back(size % 16);
    (tensors[TensorName(name)] = Tensor(shape.empty() ? Shape{1} : shape)).SetValue(0.5);
  }
  std::string bytes;
  WriteSafetensors(tensors, {}, [&](std::string_view piece) { bytes += piece; });
  return bytes;
}

/// A file within the folder. It has a dot and its own folder has none, so the two never clash.
bool IsPlainName(const std::string& name) {
  const auto plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '.' || c == '/';
  };
  const size_t dot = name.find('.');
  return name.size() < 100 && std::ranges::all_of(name, plain) && dot != std::string::npos &&
         name.find('/', dot) == std::string::npos && name.back() != '.';
}

std::string FolderWith(std::string_view files) {
  const auto folder = std::filesystem::path(FileWith("", "folder/config.json")).parent_path();
  for (const auto& stale : std::filesystem::directory_iterator(folder)) remove_all(stale);
  while (!files.empty()) {
    std::string_view file = TakeUpTo('\f', &files);
    const std::string name(TakeUpTo('\n', &file));
    Require(IsPlainName(name), "a file needs a plain name");
    FileWith(name.ends_with(".safetensors") ? WeightsFrom(file) : std::string(file),
             "folder/" + name);
  }
  return folder;
}

void ReadFuzzedSettings(const std::string& folder) {
  const PretrainedModel model = PretrainedModel::Open(folder, PretrainedModel::kWhole);
  Sketch(model.net, {});
  if (model.info.has_text()) ExerciseTokenizer(model.info.text());
  PretrainedModel::Open(folder, PretrainedModel::kFeatures);
}

}  // namespace
}  // namespace singa::fuzz

SINGA_FUZZ_TARGET(checkpoint, bytes) {
  singa::fuzz::ReadFuzzedSettings(singa::fuzz::FolderWith(bytes));
}

SINGA_FUZZ_TARGET(shards, bytes) {
  singa::LoadedNet loaded = singa::LoadPretrained(singa::fuzz::FolderWith(bytes));
  singa::fuzz::Exercise(loaded.net, loaded.info);
}

SINGA_FUZZ_TARGET(tokenizer, bytes) {
  singa::fuzz::ExerciseTokenizer(singa::SubwordLayout(std::string(bytes)));
}
