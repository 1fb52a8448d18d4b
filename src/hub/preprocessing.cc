#include "hub/preprocessing.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <sstream>

#include "data/text/tokenizer.h"
#include "singa-like/core/log.h"

namespace singa::hub {
namespace {

using nlohmann::json;

std::vector<std::string> LinesOf(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

/// A token that is written as its text, or as an object with its `content`.
std::string TokenIn(const JsonValue& settings, const std::string& key,
                    const std::string& otherwise) {
  if (!settings.Has(key)) return otherwise;
  return (settings[key].Has("content") ? settings[key]["content"] : settings[key])
      .As<std::string>();
}

json WordPieceJson(const Folder& folder, const JsonValue& settings) {
  settings.Expect("do_basic_tokenize", "true");
  settings.Expect("never_split", "[]");
  json vocabulary = json::object();
  for (size_t id = 0; const std::string& line : LinesOf(folder.Read("vocab.txt")))
    vocabulary[line.substr(0, line.find_last_not_of(" \t") + 1)] = id++;
  json added = json::array();
  std::map<std::string, std::string> named = {{"cls_token", "[CLS]"},
                                              {"mask_token", "[MASK]"},
                                              {"pad_token", "[PAD]"},
                                              {"sep_token", "[SEP]"},
                                              {"unk_token", "[UNK]"}};
  for (auto& [key, token] : named) {
    token = TokenIn(settings, key, token);
    if (vocabulary.contains(token))
      added.push_back({{"content", token}, {"id", vocabulary[token]}});
  }
  const auto with_id = [&](const std::string& token) {
    Require(vocabulary.contains(token), "vocab.txt lacks the token {}", token);
    return json::array({token, vocabulary[token]});
  };
  const bool lower = settings.Get("do_lower_case", true);
  return {{"added_tokens", added},
          {"normalizer",
           {{"type", "BertNormalizer"},
            {"clean_text", true},
            {"handle_chinese_chars", settings.Get("tokenize_chinese_chars", true)},
            {"strip_accents", settings.Get("strip_accents", lower)},
            {"lowercase", lower}}},
          {"pre_tokenizer", {{"type", "BertPreTokenizer"}}},
          {"post_processor",
           {{"type", "BertProcessing"},
            {"cls", with_id(named["cls_token"])},
            {"sep", with_id(named["sep_token"])}}},
          {"decoder", {{"type", "WordPiece"}, {"prefix", "##"}, {"cleanup", true}}},
          {"model",
           {{"type", "WordPiece"},
            {"unk_token", named["unk_token"]},
            {"continuing_subword_prefix", "##"},
            {"max_input_chars_per_word", 100},
            {"vocab", vocabulary}}}};
}

json BytePairJson(const Folder& folder, const JsonValue& settings) {
  settings.Expect("add_bos_token", "false");
  json vocabulary = folder.WithJson("vocab.json", [](const JsonValue& all) { return all.json(); });
  std::vector<std::string> merges = LinesOf(folder.Read("merges.txt"));
  std::erase_if(
      merges, [](const std::string& line) { return line.empty() || line.starts_with("#version"); });
  json added = json::array();
  if (const std::string end = TokenIn(settings, "eos_token", "<|endoftext|>");
      vocabulary.contains(end))
    added.push_back({{"content", end}, {"id", vocabulary[end]}});
  const json bytes = {{"type", "ByteLevel"},
                      {"add_prefix_space", settings.Get("add_prefix_space", false)},
                      {"trim_offsets", true}};
  return {{"added_tokens", added},
          {"pre_tokenizer", bytes},
          {"decoder", bytes},
          {"model", {{"type", "BPE"}, {"vocab", vocabulary}, {"merges", merges}}}};
}

JsonValue OptionalJson(const Folder& folder, const std::string& name) {
  return folder.Find(name) ? folder.WithJson(name, [](const JsonValue& all) { return all; })
                           : JsonValue::Parse("{}");
}

/// The tokenizer.json that `transformers` would make of the older files.
std::string ConvertedTokenizer(const Folder& folder, const JsonValue& settings) {
  // Other classes keep files of the same names, and split a text in their own ways.
  static constexpr std::array<std::string_view, 4> kKnown = {"BertTokenizer", "DistilBertTokenizer",
                                                             "ElectraTokenizer", "GPT2Tokenizer"};
  if (const char* key = "tokenizer_class"; settings.Has(key)) {
    auto name = settings[key].As<std::string>();
    if (name.ends_with("Fast")) name.resize(name.size() - 4);
    if (std::ranges::count(kKnown, name) == 0) settings[key].Refuse();
  }
  json tokenizer =
      folder.Find("vocab.txt") ? WordPieceJson(folder, settings) : BytePairJson(folder, settings);
  std::map<size_t, json> added;
  for (const json& token : tokenizer["added_tokens"])
    added[JsonValue::Parse(token.dump())["id"].As<uint32_t>()] = {{"content", token["content"]},
                                                                  {"special", true}};
  const JsonValue more = OptionalJson(folder, "added_tokens.json");
  for (const std::string& token : more.Keys())
    added.try_emplace(more[token].As<uint32_t>(), json{{"content", token}, {"normalized", true}});
  if (const char* key = "added_tokens_decoder"; settings.Has(key)) {
    for (const std::string& id : settings[key].Keys())
      added[std::strtoul(id.c_str(), nullptr, 10)] = settings[key][id].json();
  }
  tokenizer["added_tokens"].clear();
  for (const auto& [id, token] : added) {
    json entry = {{"id", id},        {"single_word", false}, {"lstrip", false},
                  {"rstrip", false}, {"normalized", false},  {"special", false}};
    if (token.is_object()) entry.update(token);
    tokenizer["added_tokens"].push_back(entry);
  }
  return tokenizer.dump();
}

/// `transformers` lets tokenizer_config.json overrule tokenizer.json, and `tokenizers` does not.
void WarnOfConflicts(const JsonValue& tokenizer, const JsonValue& settings) {
  const auto warn = [](const std::string& key) {
    Warn(
        fmt::format("tokenizer_config.json disagrees with tokenizer.json in {}; the second is "
                    "followed, as by the "
                    "tokenizers package, so transformers may give other ids",
                    key));
  };
  const auto compare = [&](const char* key, const char* step, const char* stated) {
    if (settings.Has(key) && tokenizer.Has(step) && tokenizer[step].Has(stated) &&
        tokenizer[step][stated].json() != settings[key].json())
      warn(key);
  };
  compare("do_lower_case", "normalizer", "lowercase");
  compare("add_prefix_space", "pre_tokenizer", "add_prefix_space");
  if (const char* key = "added_tokens_decoder";
      settings.Has(key) && tokenizer.Has("added_tokens") &&
      settings[key].json().size() > tokenizer["added_tokens"].json().size())
    warn(key);
}

void ReadEndIds(const JsonValue& conf, TextLayout& text) {
  if (!conf.Has("eos_token_id")) return;
  const JsonValue ids = conf["eos_token_id"];
  text.clear_end_id();
  for (const JsonValue& id : ids.json().is_array() ? ids.Items() : std::vector{ids})
    text.add_end_id(static_cast<int32_t>(id.As<uint32_t>()));
}

/// `unit` is the stored value that counts as 1.
void ReadChannels(const JsonValue& values, double unit,
                  google::protobuf::RepeatedField<double>* into) {
  into->Clear();
  for (const JsonValue& value : values.json().is_array() ? values.Items() : std::vector{values})
    into->Add(unit * value.As<double>());
}

}  // namespace

std::optional<TextLayout> ReadTokenizer(const Folder& folder) {
  const bool whole = folder.Find("tokenizer.json").has_value();
  if (!whole && !folder.Find("vocab.txt") && !folder.Find("vocab.json")) return std::nullopt;
  const JsonValue settings = OptionalJson(folder, "tokenizer_config.json");
  At("tokenizer_config.json", [&] {
    settings.Expect("split_special_tokens", "false");
    settings.Expect("truncation_side", R"("right")");
  });
  if (!whole)
    return At("its tokenizer", [&] { return SubwordLayout(ConvertedTokenizer(folder, settings)); });
  const std::string text = folder.Read("tokenizer.json");
  return At("tokenizer.json", [&] {
    const JsonValue parsed = JsonValue::Parse(text);
    WarnOfConflicts(parsed, settings);
    return SubwordLayout(text, parsed);
  });
}

void ReadTextSettings(const Folder& folder, const JsonValue& config, Blueprint& plan) {
  TextLayout& text = *plan.info.mutable_text();
  const std::optional<TextLayout> tokenizer = ReadTokenizer(folder);
  if (tokenizer) text.MergeFrom(*tokenizer);
  if (text.whole_texts()) return;
  At("config.json", [&] { ReadEndIds(config, text); });
  if (const char* name = "generation_config.json"; folder.Find(name))
    folder.WithJson(name, [&](const JsonValue& conf) { ReadEndIds(conf, text); });
  if (folder.Find("chat_template.jinja")) {
    text.set_chat_template(folder.Read("chat_template.jinja"));
  } else if (const char* name = "tokenizer_config.json"; folder.Find(name)) {
    folder.WithJson(name, [&](const JsonValue& conf) {
      if (!conf.Has("chat_template")) return;
      const json given = conf["chat_template"].json();
      text.set_chat_template(given.is_string() ? given.get<std::string>() : given.dump());
    });
  }
}

void ReadVitPreprocessing(const JsonValue& conf, Blueprint& plan) {
  conf.Expect("do_center_crop", "false");
  conf.Expect("crop_pct");
  if (const uint64_t side = plan.net.input(0).shape(1);
      conf.Has("size") && conf["size"].json() != side)
    conf.Expect("size", fmt::format(R"({{"height": {0}, "width": {0}}})", side));
  const auto filter = conf.Get("resample", 2U);  // Pillow's numbers.
  if (filter != 2 && filter != 3) conf["resample"].Refuse();
  plan.info.set_resize("stretch");
  plan.info.mutable_image()->set_filter(filter == 2 ? "bilinear" : "bicubic");

  const double unit = conf.Get("do_rescale", true) ? 1 / conf.Get("rescale_factor", 1.0 / 255) : 1;
  const bool normalizes = conf.Get("do_normalize", true);
  Preprocessing& scaling = *plan.info.mutable_preprocessing();
  scaling.add_mean(normalizes ? unit / 2 : 0);
  scaling.add_std(normalizes ? unit / 2 : unit);
  if (normalizes && conf.Has("image_mean"))
    ReadChannels(conf["image_mean"], unit, scaling.mutable_mean());
  if (normalizes && conf.Has("image_std"))
    ReadChannels(conf["image_std"], unit, scaling.mutable_std());
}

void ReadTimmPreprocessing(const JsonValue& conf, Blueprint& plan) {
  conf.Expect("crop_mode", R"("center")");
  InputConf& input = *plan.net.add_input();
  for (const JsonValue& size : conf["input_size"].Items()) input.add_shape(size.As<uint32_t>());
  if (input.shape_size() != 3 || input.shape(1) != input.shape(2)) conf["input_size"].Refuse();
  plan.info.set_resize("crop");
  plan.info.mutable_image()->set_filter(conf.Get<std::string>("interpolation", "bicubic"));
  plan.info.mutable_image()->set_crop_fraction(conf.Get("crop_pct", 0.875));
  ReadChannels(conf["mean"], 255, plan.info.mutable_preprocessing()->mutable_mean());
  ReadChannels(conf["std"], 255, plan.info.mutable_preprocessing()->mutable_std());
}

}  // namespace singa::hub
