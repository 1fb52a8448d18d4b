// LIBSVM rows as data sets: what becomes of their labels.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "data/formats.h"
#include "data/libsvm/source.h"
#include "data/standardizer.h"
#include "io/inputs.h"
#include "model/settings.h"

namespace singa {
namespace {

std::shared_ptr<const LibsvmRows> LoadLibsvmRows(const SourceConf& source, bool with_labels) {
  auto rows = std::make_shared<const LibsvmRows>(
      ParseLibsvm(source.path(), source.has_limit() ? source.limit() : UINT64_MAX));
  for (size_t row = 0; with_labels && row < rows->size(); ++row) {
    Require(!std::isnan(rows->labels[row]), "line {}: expected a label before the features",
            rows->lines[row]);
  }
  return rows;
}

/// The distinct labels in numeric order. None for probabilities, which a binary loss takes as they
/// are.
std::vector<std::string> LibsvmClasses(const LibsvmRows& rows) {
  std::vector<double> labels = rows.labels;
  const auto fraction = std::ranges::find_if(labels, [](double x) { return x != std::floor(x); });
  if (fraction != labels.end()) {
    Require(std::ranges::all_of(labels, [](double x) { return x >= 0 && x <= 1; }),
            "line {}: expected a whole number as the class, got {}; to predict values, set "
            "loss {{ type: \"mse\" }}",
            rows.lines[fraction - labels.begin()], *fraction);
    return {};
  }
  std::ranges::sort(labels);
  labels.erase(std::unique(labels.begin(), labels.end()), labels.end());
  Require(labels.size() > 1, "all {} rows have the label {}; expected at least two classes",
          rows.size(), labels[0]);
  std::vector<std::string> names(labels.size());
  std::ranges::transform(labels, names.begin(), [](double x) { return fmt::format("{}", x); });
  return names;
}

Tensor LibsvmTargets(const LibsvmRows& rows, const ModelInfo& info) {
  if (!info.has_libsvm() || info.class_name().empty()) {
    return Tensor::From({rows.size(), 1}, rows.labels);
  }
  std::map<double, int32_t> classes;
  for (int i = 0; i < info.class_name_size(); ++i) {
    if (const auto label = LibsvmNumber(info.class_name(i))) classes.emplace(*label, i);
  }
  std::vector<int32_t> targets(rows.size());
  for (size_t row = 0; row < rows.size(); ++row) {
    const auto found = classes.find(rows.labels[row]);
    Require(found != classes.end(),
            "line {}: the label {} is none of the training rows' {} classes", rows.lines[row],
            rows.labels[row], info.class_name_size());
    targets[row] = found->second;
  }
  return Tensor::From({rows.size()}, targets);
}

}  // namespace

FittedData FitLibsvm(const FitRequest& request) {
  const DataConf& conf = request.conf;
  const std::string& path = conf.train().path();
  Require(conf.mean().empty() && conf.std().empty() &&
              !(conf.has_normalize() && ToLower(conf.normalize()) == "standard"),
          "{}: LIBSVM rows are never normalised, which would make them dense; remove {}", path,
          conf.mean().empty() && conf.std().empty() ? "normalize" : "mean and std");
  Require(conf.class_name().empty(),
          "{}: the classes of LIBSVM rows are named by their labels; remove class_name", path);

  ModelInfo info;
  info.mutable_preprocessing();
  *info.mutable_libsvm() = conf.libsvm();
  const auto rows = At(path, [&] { return LoadLibsvmRows(conf.train(), true); });
  const auto source =
      At(path, [&] { return std::make_shared<LibsvmSource>(rows, conf.libsvm(), request.inputs); });
  if (request.classifies) {
    for (const std::string& name : At(path, [&] { return LibsvmClasses(*rows); })) {
      info.add_class_name(name);
    }
  }
  const Tensor targets = LibsvmTargets(*rows, info);
  FittedData fitted{Dataset(source, targets, path), request.Split(targets), info,
                    source->Describe()};

  if (!request.classifies) {
    const auto [mean, deviation, constant] =
        StandardizerOf(fitted.split.TrainingPart(rows->labels), path + ": the labels");
    fitted.info.set_target_mean(mean);
    fitted.info.set_target_std(deviation);
    fitted.description.push_back(fmt::format(
        "the labels are values, with mean {:.6g} and standard deviation {:.6g}", mean, deviation));
  } else if (info.class_name().empty()) {
    fitted.description.emplace_back("the labels are probabilities");
  } else {
    constexpr int kMostListed = 20;
    const auto& names = info.class_name();
    fitted.description.push_back(fmt::format(
        "{} classes: {}{}", names.size(),
        fmt::join(names.begin(), names.begin() + std::min(names.size(), kMostListed), ", "),
        names.size() > kMostListed ? "..." : ""));
  }
  return fitted;
}

Dataset ReadLibsvm(const ReadRequest& request) {
  const std::string& path = request.source.path();
  const ModelInfo& info = request.info;
  const auto [source, targets] = At(path, [&] {
    Require(!Normalizes(info.preprocessing()),
            "the model normalises its inputs, which LIBSVM rows never are; give it the kind of "
            "data that it was trained on");
    const auto rows = LoadLibsvmRows(request.source, request.with_targets);
    return std::pair(std::make_shared<LibsvmSource>(rows, info.libsvm(), InputConfs(request.net)),
                     request.with_targets ? LibsvmTargets(*rows, info) : Tensor());
  });
  if (request.description != nullptr) {
    for (const std::string& line : source->Describe()) request.description->push_back(line);
  }
  return {source, targets, path};
}

}  // namespace singa
