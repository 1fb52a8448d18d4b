#pragma once

#include <functional>
#include <string>
#include <vector>

#include "data/formats.h"
#include "support/confs.h"
#include "support/testing.h"

namespace singa::test {

/// Fits tables that are given as text, reads others by them, and collects the warnings.
class Tables : public testing::Test {
 protected:
  static constexpr bool kRegression = false;

  static FittedData FitFile(const std::string& path, const std::string& settings,
                            bool classifies = true, const std::vector<InputConf>& inputs = {}) {
    auto conf = Parse<DataConf>(settings);
    conf.mutable_train()->set_path(path);
    return FitTable({conf, inputs, classifies, 1});
  }
  FittedData Fit(const std::string& text, const std::string& settings = "target: 'y'",
                 bool classifies = true) const {
    return FitFile(dir_.Write("train.csv", text), settings, classifies);
  }
  std::string Fault(const std::string& text, const std::string& settings = "target: 'y'",
                    bool classifies = true) const {
    return Rejection([&] { Fit(text, settings, classifies); });
  }
  Dataset Read(const std::string& text, const ModelInfo& info, bool with_targets,
               const std::string& settings = "") const {
    const auto conf = Parse<DataConf>(settings);
    SourceConf source;
    source.set_path(dir_.Write("new.csv", text));
    return ReadTable({source, info, Net(Shape{1}), with_targets, conf});
  }

  static Tensor Samples(const Dataset& data) { return data.Read(0, data.size()).front(); }
  static std::vector<std::string> Inputs(const FittedData& fitted) {
    std::vector<std::string> names;
    for (const auto& column : fitted.info.table().column()) names.push_back(column.name());
    return names;
  }
  /// A header, and then line(0), line(1) and so on.
  static std::string Lines(const std::string& header, int count,
                           const std::function<std::string(int)>& line) {
    std::string text = header + "\n";
    for (int i = 0; i < count; ++i) text += line(i) + "\n";
    return text;
  }

  TempDir dir_;
  Warnings warnings_;
};

}  // namespace singa::test
