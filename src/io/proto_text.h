// Protobuf's text format: jobs, Caffe's nets and the metadata of model files.
#pragma once

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/message.h>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace singa {

inline constexpr uint64_t kMaxTextBytes = uint64_t{64} << 20U;
/// Names, quoted texts and blocks together. Each takes far more memory than text once it is parsed.
inline constexpr size_t kMaxTextItems = 1'000'000;
inline constexpr int kMaxTextDepth = 32;

using Token = google::protobuf::io::Tokenizer::Token;

/// Splits text as the parser does, and calls `visit` until it returns false. The last token is the
/// text's end.
void ForEachToken(std::string_view text, const std::function<bool(const Token&)>& visit);

/// Rejects text that is beyond one of the three limits.
void RequireTextWithinLimits(std::string_view text);

/// A file's text within the limits, without a byte-order mark and with line ends that the parser
/// knows. `expected` says what the file should be: "a job file".
std::string ReadProtoText(const std::string& path, const char* expected);

/// Text that a program wrote. An error gives the line and the parser's own words.
void ParseProtoText(const std::string& text, google::protobuf::Message* message);

/// It escapes every byte outside ASCII, so any name survives in it.
std::string ToProtoText(const google::protobuf::Message& message);

}  // namespace singa
