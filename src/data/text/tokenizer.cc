#include "data/text/tokenizer.h"

#include <algorithm>
#include <functional>
#include <mutex>
#include <tuple>

#include "data/text/unicode.h"
#include "io/text.h"
#include "singa-like/core/error.h"

namespace singa {
namespace {

/// How many of the first bytes some continuation would make a character of.
size_t UnfinishedLength(std::string_view bytes) {
  int32_t code = 0;
  for (size_t length = std::min<size_t>(bytes.size(), 3); length > 0; --length) {
    for (const char* rest : {"\x80\x80\x80", "\xBF\xBF\xBF"}) {
      if (ReadCharacter(std::string(bytes.substr(0, length)) + rest, &code) > length) return length;
    }
  }
  return 0;
}

/// A large tokenizer takes a fifth of a second to build, and the one that was last checked or used
/// is usually the next to be wanted.
std::shared_ptr<const Tokenizer> LatestOrNew(const std::string& json,
                                             const std::function<JsonValue()>& parse) {
  static std::mutex mutex;
  static std::string latest_json;
  static std::shared_ptr<const Tokenizer> latest;
  const std::scoped_lock lock(mutex);
  if (!latest || json != latest_json)
    std::tie(latest, latest_json) = std::pair(SubwordTokenizer(parse()), json);
  return latest;
}

}  // namespace

std::shared_ptr<const Tokenizer> Tokenizer::For(const TextLayout& layout) {
  if (layout.tokenizer() == "characters") return CharacterTokenizer(layout);
  Require(layout.tokenizer() == "subwords", "the tokenizer {} needs a newer singa-like",
          InQuotes(layout.tokenizer()));
  const std::string& json = layout.tokenizer_json();
  return At("the tokenizer",
            [&] { return LatestOrNew(json, [&] { return JsonValue::Parse(json); }); });
}

TextLayout SubwordLayout(const std::string& json, const JsonValue& parsed) {
  TextLayout layout;
  layout.set_tokenizer("subwords");
  layout.set_vocabulary(LatestOrNew(json, [&] { return parsed; })->size());
  layout.set_tokenizer_json(json);
  return layout;
}

std::vector<int32_t> Tokenizer::EncodeWhole(std::string_view text, size_t most, bool* cut) const {
  std::vector<int32_t> ids = Encode(text);
  const size_t room = most - std::min(most, frame_.before.size() + frame_.after.size());
  if (cut != nullptr) *cut = ids.size() > room;
  ids.resize(std::min(ids.size(), room));
  ids.insert(ids.begin(), frame_.before.begin(), frame_.before.end());
  ids.insert(ids.end(), frame_.after.begin(), frame_.after.end());
  return ids;
}

std::string Tokenizer::Spell(int32_t id, bool first) const {
  Require(static_cast<size_t>(id) < size(),
          "the id {} is out of range; a vocabulary of {} has the ids 0 to {}", id, size(),
          size() - 1);
  return SpellKnown(id, first);
}

std::string Tokenizer::Decode(const std::vector<int32_t>& ids) const {
  std::string bytes;
  for (size_t i = 0; i < ids.size(); ++i) bytes += Spell(ids[i], i == 0);
  return TakeText(bytes, true);
}

std::string TakeText(std::string& bytes, bool complete) {
  std::string text;
  std::string_view rest = bytes;
  for (int32_t code = 0; !rest.empty();) {
    const size_t whole = ReadCharacter(rest, &code);
    const size_t length = whole > 0 ? whole : UnfinishedLength(rest);
    if (whole == 0 && length == rest.size() && !complete) break;
    text += whole > 0 ? rest.substr(0, whole) : "\uFFFD";
    rest.remove_prefix(std::max<size_t>(length, 1));
  }
  bytes.erase(0, bytes.size() - rest.size());
  return text;
}

}  // namespace singa
