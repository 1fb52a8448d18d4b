#pragma once

#include <google/protobuf/text_format.h>

#include <stdexcept>
#include <string>

namespace singa::test {

/// A settings message from its text form.
template <class Conf>
Conf Parse(const std::string& text) {
  Conf conf;
  if (!google::protobuf::TextFormat::ParseFromString(text, &conf)) {
    throw std::logic_error("the test's settings do not parse: " + text);
  }
  return conf;
}

}  // namespace singa::test
