#pragma once

#include <google/protobuf/io/tokenizer.h>

#include <string>

namespace singa {

/// Keeps the first error of protobuf's text parser, which would otherwise print it.
struct FirstError : google::protobuf::io::ErrorCollector {
  void AddError(int at_line, int at_column, const std::string& text) override {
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
