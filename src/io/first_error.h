#pragma once

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/stubs/common.h>

#include <string>

namespace singa {

/// Keeps the first error of protobuf's text parser, which would otherwise print it.
struct FirstError : google::protobuf::io::ErrorCollector {
  // Protobuf 22 renamed these two.
#if GOOGLE_PROTOBUF_VERSION >= 4022000
  void RecordError(int at_line, int at_column, absl::string_view text) final {
    OnError(at_line, at_column, std::string(text));
  }
  void RecordWarning(int at_line, int at_column, absl::string_view text) final {
    OnWarning(at_line, at_column, std::string(text));
  }
#else
  void AddError(int at_line, int at_column, const std::string& text) final {
    OnError(at_line, at_column, text);
  }
  void AddWarning(int at_line, int at_column, const std::string& text) final {
    OnWarning(at_line, at_column, text);
  }
#endif

  virtual void OnWarning(int /*at_line*/, int /*at_column*/, const std::string& /*text*/) {}
  void OnError(int at_line, int at_column, const std::string& text) {
    if (!message.empty()) return;
    line = at_line;
    column = at_column;
    message = text;
  }

  // Counted from 0.
  int line = 0;
  int column = 0;
  std::string message;
};

}  // namespace singa
