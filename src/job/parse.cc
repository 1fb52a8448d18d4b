#include <fmt/format.h>
#include <fmt/ranges.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/text_format.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "io/first_error.h"
#include "io/proto_text.h"
#include "job/syntax.h"
#include "model/net/footprint.h"
#include "model/settings.h"
#include "singa-like/core/error.h"

namespace singa {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;
using google::protobuf::TextFormat;
using google::protobuf::io::Tokenizer;

/// What the parser had read when it failed.
struct Position {
  struct Block {
    const Descriptor* type;
    std::string name;
    int line;
  };
  std::vector<Block> open;
  const FieldDescriptor* field = nullptr;  ///< The last one named in the innermost block.
  int field_line = 0;
  Token before = {};
  Token at = {};
};

Position FindPosition(const std::string& text, const Descriptor& root, const FirstError& error) {
  Position position{.open = {{&root, "", 0}}};
  ForEachToken(text, [&](const Token& token) {
    position.at = token;
    if (token.type == Tokenizer::TYPE_END) return false;
    if (std::pair(token.line, token.end_column) > std::pair(error.line, error.column)) return false;
    const std::string& word = token.text;
    const FieldDescriptor* field = position.field;
    if ((word == "{" || word == "<") && field != nullptr && field->message_type() != nullptr) {
      position.open.push_back({field->message_type(), std::string(field->name()), token.line});
      position.field = nullptr;
    } else if ((word == "}" || word == ">") && position.open.size() > 1) {
      const std::string closed = position.open.back().name;
      position.open.pop_back();
      position.field = position.open.back().type->FindFieldByName(closed);
    } else if (const auto* named = position.open.back().type->FindFieldByName(word)) {
      position.field = named;
      position.field_line = token.line;
    }
    position.before = token;
    return true;
  });
  return position;
}

/// Protobuf's errors name C++ types, and often the line after the fault. This gives the line,
/// counted from 0, and a message in the job's own terms.
std::pair<int, std::string> Explain(const std::string& text, const Descriptor& root,
                                    const FirstError& error) {
  const auto [open, field, field_line, before, at] = FindPosition(text, root, error);
  const auto says = [&](std::string_view words) {
    return error.message.find(words) != std::string::npos;
  };
  if (says("has no field named")) {
    const bool belongs_outside =
        std::any_of(open.begin(), open.end() - 1, [&, name = before.text](const auto& block) {
          return block.type->FindFieldByName(name) != nullptr;
        });
    if (!belongs_outside) return {before.line, UnknownField(*open.back().type, before.text)};
    return {before.line, fmt::format("\"{}\" does not belong in the {} block of line {}; is a }} "
                                     "missing before it?",
                                     before.text, open.back().name, open.back().line + 1)};
  }
  if (says("specified multiple times")) {
    return {before.line, fmt::format("{} is set twice; keep one", before.text)};
  }
  if (says("non ascii")) {
    return {error.line,
            "found a character that is not ASCII outside quotes; retype curly quotes, "
            "long dashes and special spaces as plain ones"};
  }
  if (says("control characters")) return {error.line, "this is not text; expected a job file"};
  if (says("escape sequence")) {
    return {error.line, "a backslash in quotes starts an escape; write / or \\\\ in a path"};
  }
  if (says("String literals cannot cross") || says("Multiline strings") || says("end of string")) {
    return {error.line, "a closing quote is missing"};
  }
  if (at.type == Tokenizer::TYPE_END && open.size() > 1) {
    return {open.back().line, fmt::format("the {} block has no closing }}", open.back().name)};
  }
  if (field != nullptr && before.text == field->name()) {
    const char* form = field->message_type() != nullptr ? " { ... }" : ": VALUE";
    return {before.line, fmt::format("write {}{}", field->name(), form)};
  }
  const bool read_value = says("Unknown enumeration value") || says("Invalid value for boolean");
  const bool at_value = before.text == ":" || before.text == "[" || before.text == "-" ||
                        says("Expected integer") || says("Expected double");
  if (field != nullptr && (read_value || at_value)) {
    const std::string& got = read_value ? before.text : at.text;
    return {field_line, fmt::format("{} takes {}{}, got {}", field->name(), ExpectedValue(*field),
                                    IsInputShape(field->name()) ? ", or -1" : "",
                                    got.empty() ? "nothing" : got)};
  }
  if (says("Expected identifier")) {
    return {error.line, fmt::format("expected a field's name, got {}; a list is written [1, 2], a "
                                    "fraction 0.5, and a comment starts with #",
                                    at.text)};
  }
  return {error.line, error.message};
}

/// The place in `text` where a token begins. The tokenizer has a tab stop every eight columns.
size_t OffsetOf(const std::string& text, const Token& token) {
  size_t at = 0;
  for (int line = 0; line < token.line; ++line) at = text.find('\n', at) + 1;
  for (int column = 0; column < token.column; ++at)
    column += text[at] == '\t' ? 8 - (column % 8) : 1;
  return at;
}

/// An input's sizes are unsigned, so each -1 among them is written out as kVaries. Those of a
/// layer "reshape" are signed.
std::string WithVaryingAxes(std::string text, bool of_reshape) {
  if (text.find("-1") == std::string::npos) return text;
  std::vector<size_t> places;
  bool in_shape = false;
  Token before;
  ForEachToken(text, [&](const Token& token) {
    if (token.type == Tokenizer::TYPE_IDENTIFIER) {
      if (token.text != "shape") of_reshape = token.text == "reshape_conf";
      in_shape = IsInputShape(token.text) && !of_reshape;
    }
    if (in_shape && before.text == "-" && token.text == "1" && token.line == before.line &&
        token.column == before.end_column)
      places.push_back(OffsetOf(text, before));
    before = token;
    return places.size() < kMaxLayers;
  });
  for (; !places.empty(); places.pop_back())
    text.replace(places.back(), 2, std::to_string(kVaries));
  return text;
}

/// Parses `written` into `block`. Returns the first fault, with its line counted from 0.
std::optional<std::pair<int, std::string>> ParseBlock(const std::string& written,
                                                      google::protobuf::Message* block,
                                                      TextFormat::ParseInfoTree* tree) {
  const std::string text =
      WithVaryingAxes(written, block->GetDescriptor() == ReshapeConf::descriptor());
  TextFormat::Parser parser;
  FirstError error;
  parser.RecordErrorsTo(&error);
  parser.WriteLocationsTo(tree);
  if (!parser.ParseFromString(text, block)) return Explain(text, *block->GetDescriptor(), error);
  std::optional<std::pair<int, std::string>> octal;
  ForEachToken(text, [&](const Token& token) {
    const std::string& word = token.text;
    if (token.type == Tokenizer::TYPE_INTEGER && word.size() > 1 && word[0] == '0' &&
        word[1] != 'x' && word[1] != 'X') {
      octal = {token.line, word + " would be read as octal; drop the leading 0"};
    }
    return !octal;
  });
  return octal;
}

void RecordLines(const google::protobuf::Message& block, const TextFormat::ParseInfoTree& tree,
                 const std::string& prefix, std::map<std::string, int>* lines) {
  const auto& reflection = *block.GetReflection();
  std::vector<const FieldDescriptor*> fields;
  reflection.ListFields(block, &fields);
  for (const FieldDescriptor* field : fields) {
    const auto record = [&](const std::string& path, int index) {
      const int line = tree.GetLocation(field, index).line;
      if (line >= 0) (*lines)[path] = line + 1;
    };
    const std::string path = prefix + std::string(field->name());
    record(path, field->is_repeated() ? 0 : -1);
    if (field->message_type() == nullptr) continue;
    if (!field->is_repeated()) {
      RecordLines(reflection.GetMessage(block, field), *tree.GetTreeForNested(field, -1),
                  path + ".", lines);
      continue;
    }
    for (int i = 0; i < reflection.FieldSize(block, field); ++i) {
      const std::string element = fmt::format("{}[{}]", path, i);
      record(element, i);
      RecordLines(reflection.GetRepeatedMessage(block, field, i), *tree.GetTreeForNested(field, i),
                  element + ".", lines);
    }
  }
}

/// The nearest blocks inside `block` that have a field `name`.
std::vector<std::string> BlocksWithField(const Descriptor& block, const std::string& name) {
  std::vector<std::pair<std::string, const Descriptor*>> level = {{"", &block}};
  std::vector<std::string> found;
  // A block could contain its own type, and a hint from deep down would only mislead.
  for (int depth = 0; depth < 2 && found.empty(); ++depth) {
    decltype(level) next;
    for (const auto& [prefix, type] : level) {
      for (int i = 0; i < type->field_count(); ++i) {
        const Descriptor* inner = type->field(i)->message_type();
        if (inner == nullptr) continue;
        const std::string path = prefix + std::string(type->field(i)->name());
        if (inner->FindFieldByName(name) != nullptr) found.push_back(path);
        next.emplace_back(path + ".", inner);
      }
    }
    level = std::move(next);
  }
  return found;
}

}  // namespace

std::string UnknownField(const Descriptor& block, const std::string& name) {
  const std::vector<std::string> homes = BlocksWithField(block, name);
  if (!homes.empty()) {
    return fmt::format("unknown field \"{}\" here; it belongs inside {}", name,
                       fmt::join(homes, " or "));
  }
  std::vector<std::string> names;
  names.reserve(block.field_count());
  for (int i = 0; i < block.field_count(); ++i) names.emplace_back(block.field(i)->name());
  return fmt::format("unknown field \"{}\"; {}", name, Suggest(name, names));
}

std::string ExpectedValue(const FieldDescriptor& field) {
  switch (field.cpp_type()) {
    case FieldDescriptor::CPPTYPE_UINT32:
      return fmt::format("a whole number from 0 to {}", UINT32_MAX);
    case FieldDescriptor::CPPTYPE_UINT64:
      return "a whole number from 0 up";
    case FieldDescriptor::CPPTYPE_INT32:
    case FieldDescriptor::CPPTYPE_INT64:
      return "a whole number";
    case FieldDescriptor::CPPTYPE_BOOL:
      return "true or false";
    case FieldDescriptor::CPPTYPE_STRING:
      return "text in quotes";
    case FieldDescriptor::CPPTYPE_MESSAGE:
      return "a block in { }";
    case FieldDescriptor::CPPTYPE_ENUM: {
      std::vector<std::string> names(field.enum_type()->value_count());
      for (int i = 0; std::string & name : names) name = field.enum_type()->value(i++)->name();
      return fmt::format("{}, without quotes", fmt::join(names, " or "));
    }
    default:
      return "a number such as 0.5 or 1e-3";
  }
}

std::map<std::string, int> ParseJob(const std::string& file, JobConf* conf) {
  const std::string text = ReadProtoText(file, "a job file");
  TextFormat::ParseInfoTree tree;
  if (const auto fault = ParseBlock(text, conf, &tree)) {
    Reject("{}:{}: {}", file, fault->first + 1, fault->second);
  }
  std::map<std::string, int> lines;
  RecordLines(*conf, tree, "", &lines);
  return lines;
}

void MergeText(const std::string& text, google::protobuf::Message* block) {
  RequireTextWithinLimits(text);
  const std::unique_ptr<google::protobuf::Message> added(block->New());
  if (const auto fault = ParseBlock(text, added.get(), nullptr)) Reject("{}", fault->second);
  block->MergeFrom(*added);
}

}  // namespace singa
