#include "io/proto_text.h"

#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/text_format.h>

#include <algorithm>
#include <tuple>

#include "io/file.h"
#include "io/first_error.h"
#include "io/text.h"
#include "singa-like/core/error.h"

namespace singa {

using google::protobuf::io::Tokenizer;

void ForEachToken(std::string_view text, const std::function<bool(const Token&)>& visit) {
  Require(text.size() <= kMaxTextBytes, "the text has {} bytes, but the limit is {}", text.size(),
          kMaxTextBytes);
  google::protobuf::io::ArrayInputStream stream(text.data(), static_cast<int>(text.size()));
  FirstError ignored;
  Tokenizer tokenizer(&stream, &ignored);
  tokenizer.set_comment_style(Tokenizer::SH_COMMENT_STYLE);
  tokenizer.set_allow_f_after_float(true);
  for (bool more = true; more;) {
    more = tokenizer.Next();
    if (!visit(tokenizer.current())) return;
  }
}

void RequireTextWithinLimits(std::string_view text) {
  size_t items = 0;
  int depth = 0;
  ForEachToken(text, [&](const Token& token) {
    const char symbol = token.type == Tokenizer::TYPE_SYMBOL ? token.text[0] : ' ';
    const bool opens = symbol == '{' || symbol == '<' || symbol == '[';
    if (opens) ++depth;
    if (symbol == '}' || symbol == '>' || symbol == ']') depth = std::max(depth - 1, 0);
    if (opens || token.type == Tokenizer::TYPE_IDENTIFIER || token.type == Tokenizer::TYPE_STRING)
      ++items;
    Require(depth <= kMaxTextDepth,
            "line {}: blocks are nested deeper than the limit of {}; is a }} missing before it?",
            token.line + 1, kMaxTextDepth);
    Require(items <= kMaxTextItems,
            "the text has more names, texts and blocks than the limit of {}", kMaxTextItems);
    return true;
  });
}

std::string ReadProtoText(const std::string& path, const char* expected) {
  std::string text = ReadFile(path, {kMaxTextBytes, expected});
  At(path, [&] {
    Require(!StartsAsWideText(text), "the file is in UTF-16 or UTF-32; save it as UTF-8");
    Require(text.find('\0') == std::string::npos, "this is not text; expected {}", expected);
    text = std::string(WithoutByteOrderMark(text));
    UnifyLineEnds(text);  // To protobuf a lone CR ends no comment.
    RequireTextWithinLimits(text);
  });
  return text;
}

void ParseProtoText(const std::string& text, google::protobuf::Message* message) {
  FirstError error;
  google::protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  if (!parser.ParseFromString(text, message)) Reject("line {}: {}", error.line + 1, error.message);
}

std::string ToProtoText(const google::protobuf::Message& message) {
  std::string text;
  std::ignore = google::protobuf::TextFormat::PrintToString(message, &text);
  return text;
}

}  // namespace singa
