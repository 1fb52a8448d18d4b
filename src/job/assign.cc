#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <map>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include "data/table/vocabulary.h"
#include "io/proto_text.h"
#include "job/syntax.h"
#include "model/layer/layer_types.h"
#include "model/net/footprint.h"
#include "model/net/graph.h"
#include "model/settings.h"
#include "singa-like/core/error.h"
#include "singa-like/core/log.h"

namespace singa {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

std::string_view TrimSpaces(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  return text.substr(0, text.find_last_not_of(' ') + 1);
}

bool IsEnclosed(std::string_view text, char first, char last) {
  return text.size() >= 2 && text.front() == first && text.back() == last;
}

bool IsQuoted(std::string_view text) {
  return IsEnclosed(text, '"', '"') || IsEnclosed(text, '\'', '\'');
}

/// The items of "[a, b]" or "a,b". One that starts with a quote may hold commas.
std::vector<std::string_view> SplitList(std::string_view list) {
  if (IsEnclosed(list, '[', ']')) list = list.substr(1, list.size() - 2);
  std::vector<std::string_view> items;
  for (list = TrimSpaces(list); !list.empty();) {
    const bool quoted = list.front() == '"' || list.front() == '\'';
    const size_t comma = list.find(',', quoted ? list.find(list.front(), 1) : 0);
    items.push_back(TrimSpaces(list.substr(0, comma)));
    list = comma == std::string_view::npos ? "" : TrimSpaces(list.substr(comma + 1));
  }
  return items;
}

/// Sets a field that is no block, or appends to a list of such.
void AssignValue(std::string_view value, const FieldDescriptor& field, Message* block) {
  if (IsQuoted(value)) value = value.substr(1, value.size() - 2);
  std::string text(value);
  if (field.cpp_type() == FieldDescriptor::CPPTYPE_STRING) {
    const auto& reflection = *block->GetReflection();
    if (field.is_repeated()) {
      reflection.AddString(block, &field, text);
    } else if (!text.empty()) {
      reflection.SetString(block, &field, text);
    }
    return;
  }
  // The parser would take anything after the value for further fields.
  const bool one_word = !text.empty() && std::ranges::all_of(text, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '.' || c == '+' || c == '-';
  });
  Require(one_word, "{} takes {}, got \"{}\"", field.name(), ExpectedValue(field), text);
  MergeText(fmt::format("{}: {}", field.name(), text), block);
}

void AssignField(std::string_view value, const FieldDescriptor& field, Message* block) {
  block->GetReflection()->ClearField(block, &field);
  if (field.message_type() != nullptr) {
    if (value.empty()) return;
    Require(IsEnclosed(value, '{', '}') || IsEnclosed(value, '[', ']'),
            "{0} is a block; set one of its fields, as in {0}.{1}=..., or all, as in {0}={{...}}",
            field.name(), field.message_type()->field(0)->name());
    MergeText(fmt::format("{}: {}", field.name(), value), block);
  } else if (field.is_repeated()) {
    for (const std::string_view item : SplitList(value)) AssignValue(item, field, block);
  } else {
    AssignValue(value, field, block);
  }
}

/// A layer without a name has the one that a Net gives it: its type and a count.
std::vector<std::string> LayerNames(const JobConf& conf) {
  std::vector<std::string> names;
  std::vector<std::string> types;
  std::set<std::string> earlier;
  const auto taken = [&](const std::string& name) { return earlier.contains(name); };
  RequireLayerCount(conf.layer_size());
  for (const LayerConf& layer : conf.layer()) {
    names.push_back(layer.name().empty() ? DefaultLayerName(layer.type(), types, taken)
                                         : layer.name());
    types.push_back(PlainLayerType(layer.type()));
    earlier.insert(names.back());
  }
  return names;
}

/// The names of a list's blocks, with layers' default names filled in.
std::vector<std::string> BlockNames(const Message& parent, const FieldDescriptor& list) {
  const auto& reflection = *parent.GetReflection();
  if (list.message_type() == LayerConf::descriptor()) {
    return LayerNames(dynamic_cast<const JobConf&>(parent));
  }
  std::vector<std::string> names(reflection.FieldSize(parent, &list));
  if (const FieldDescriptor* name = list.message_type()->FindFieldByName("name")) {
    for (int i = 0; std::string & text : names) {
      const Message& block = reflection.GetRepeatedMessage(parent, &list, i++);
      text = block.GetReflection()->GetString(block, name);
    }
  }
  return names;
}

/// The block that `key` names, or else whose position it is.
int FindBlock(const Message& parent, const FieldDescriptor& list, std::string_view key) {
  if (IsQuoted(key)) key = key.substr(1, key.size() - 2);
  std::vector<std::string> names = BlockNames(parent, list);
  const auto named = std::ranges::find(names, key);
  if (!key.empty() && named != names.end()) return static_cast<int>(named - names.begin());

  size_t position = 0;
  const auto [end, error] = std::from_chars(key.data(), key.data() + key.size(), position);
  if (error == std::errc() && end == key.data() + key.size()) {
    Require(position < names.size(), "there is no {}[{}]: there are {}, counted from 0",
            list.name(), position, names.size());
    return static_cast<int>(position);
  }
  std::erase(names, "");
  Reject("no {} is named \"{}\"; {}", list.name(), key,
         names.empty() ? "give its position, counted from 0" : Suggest(key, names));
}

/// The lists that messages advise adding to, by their paths.
std::map<std::string_view, const google::protobuf::RepeatedPtrField<std::string>*> TableLists(
    const DataConf& conf) {
  return {{"data.ignore_column", &conf.ignore_column()},
          {"data.table.amount_column", &conf.table().amount_column()},
          {"data.table.category_column", &conf.table().category_column()},
          {"data.table.date_column", &conf.table().date_column()},
          {"data.table.embedded_column", &conf.table().embedded_column()},
          {"data.table.word_column", &conf.table().word_column()},
          {"data.table.missing", &conf.table().missing()}};
}

/// The field of FIELD=VALUE, and the value as a list.
std::pair<std::string_view, std::vector<std::string_view>> FieldAndItems(std::string_view text) {
  const size_t sign = text.find('=');
  if (sign == std::string_view::npos) return {};
  return {TrimSpaces(text.substr(0, sign)), SplitList(TrimSpaces(text.substr(sign + 1)))};
}

}  // namespace

std::vector<std::string> JoinTableLists(const std::vector<std::string>& assignments) {
  const auto lists = TableLists(DataConf::default_instance());
  std::vector<std::string> joined;
  for (std::string assignment : assignments) {
    const auto later = FieldAndItems(assignment);
    // The last one for this list, or for a block around it.
    const auto last = std::find_if(joined.rbegin(), joined.rend(), [&](const std::string& other) {
      return later.first.starts_with(FieldAndItems(other).first);
    });
    if (lists.contains(later.first) && !later.second.empty() && last != joined.rend()) {
      if (const auto [field, items] = FieldAndItems(*last);
          field == later.first && !items.empty()) {
        assignment =
            fmt::format("{}=[{},{}]", field, fmt::join(items, ","), fmt::join(later.second, ","));
        joined.erase(std::next(last).base());
      }
    }
    joined.push_back(std::move(assignment));
  }
  return joined;
}

void WarnOfDroppedEntries(const std::string& assignment, const DataConf& before,
                          const DataConf& after) {
  if (FieldAndItems(assignment).second.empty()) return;
  for (const auto& [path, entries] : TableLists(before)) {
    const Vocabulary kept(*TableLists(after).at(path));
    std::vector<std::string> dropped;
    for (const std::string& entry : *entries) {
      if (!kept.Find(entry)) dropped.push_back(entry);
    }
    if (dropped.empty()) continue;
    Warn(fmt::format(
        "--set {0} replaces the job's {1}, which drops {2}; to keep an entry, add --set {1}=ENTRY "
        "after it, or to confirm, put --set {1}= before it",
        assignment, path, ListNames(dropped)));
  }
}

std::string Assign(const std::string& assignment, JobConf* conf) {
  constexpr auto kForm =
      "expected FIELD=VALUE, such as epochs=3 or layer[fc].dense_conf.num_output=5";
  Require(std::min(assignment.find('='), assignment.size()) <= kMaxFieldPathBytes &&
              assignment.size() <= kMaxTextBytes,
          "it is too long: the limits are {} bytes for the field and {} in all", kMaxFieldPathBytes,
          kMaxTextBytes);
  std::string_view rest = assignment;
  Message* block = conf;
  std::string path;
  while (true) {
    const size_t end = rest.find_first_of(".[=");
    Require(end != std::string_view::npos && end > 0, "{}", kForm);
    const std::string name(TrimSpaces(rest.substr(0, end)));
    rest.remove_prefix(end);
    const FieldDescriptor* field = block->GetDescriptor()->FindFieldByName(name);
    if (field == nullptr) Reject("{}", UnknownField(*block->GetDescriptor(), name));
    path += name;
    if (rest.front() == '=') {
      AssignField(TrimSpaces(rest.substr(1)), *field, block);
      return path;
    }

    Require(field->message_type() != nullptr, "{0} has no parts; set all of it, as in {0}=...",
            path);
    const auto& reflection = *block->GetReflection();
    if (field->is_repeated()) {
      const size_t close = rest.find(']');
      Require(rest.front() == '[' && close != std::string_view::npos,
              "say which {0}, as in {0}[NAME].FIELD=VALUE", name);
      const int position = FindBlock(*block, *field, rest.substr(1, close - 1));
      block = reflection.MutableRepeatedMessage(block, field, position);
      path += fmt::format("[{}]", position);
      rest.remove_prefix(close + 1);
    } else {
      block = reflection.MutableMessage(block, field);
    }
    Require(rest.starts_with('.'), "{}", kForm);
    rest.remove_prefix(1);
    path += '.';
  }
}

}  // namespace singa
