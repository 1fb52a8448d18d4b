#include "train/monitor.h"

#include <utility>

#include "model/settings.h"
#include "serve/baseline.h"

namespace singa {
namespace {

std::string WhyUndefined(const std::string& metric, const Question& question) {
  if (metric != "auc" && metric != "f1") {
    if (question.kind != Question::kValues)
      return "it needs a regression by a built-in loss, without several quantiles";
    return metric == "r2" ? "the target has the same value in all validation samples"
                          : "no validation sample counts";
  }
  if (!question.classifies()) return "it needs a classifier of whole samples";
  if (metric == "auc" && !question.ranks()) {
    return fmt::format("it is computed for up to {} classes, and there are {}", kMostRankedClasses,
                       question.width);
  }
  if (question.kind == Question::kLabels) {
    return metric == "auc" ? "each label is on all validation samples or on none"
                           : "no validation sample has a label";
  }
  return metric == "auc" ? "all validation samples have the same class"
                         : "no validation sample has the second class";
}

}  // namespace

const MetricType& MonitoredMetric(const JobConf& job, const Metrics& metrics) {
  if (job.has_monitor()) return *FindMetric(ToLower(job.monitor()));
  if (metrics.pixels) return *FindMetric("iou");
  const bool weighted = job.loss().balanced() || !job.loss().class_weight().empty();
  return *FindMetric(metrics.accuracy && !weighted && !job.data().has_text() ? "accuracy" : "loss");
}

bool IsBetter(const Metrics& a, const Metrics& b, const JobConf& job) {
  const MetricType& type = MonitoredMetric(job, a);
  const auto rank = [&](const Metrics& metrics) {
    const double value = type.of(metrics).value_or(0);
    return std::pair(type.best == MetricType::kHighest ? -value : value, metrics.loss);
  };
  return rank(a) < rank(b);
}

void RequireMonitored(const Job& job, const JobData& data, const Net& net) {
  const std::string name = ToLower(job.conf().monitor());
  const MetricType* type = FindMetric(name);
  if (type == nullptr || !(type->of_scorecard || name == "rmse")) return;
  const Dataset& set = data.validation.value();
  const Question question = Question::Of(Model::View(net, data.info), set.targets());
  if (data.validation_stream && question.classifies() && (name == "auc" || name == "f1"))
    return;  // Its first batch need not show all classes.
  // Any prediction will do, since the targets alone decide which metrics are defined.
  const bool defined =
      question.kind != Question::kOther &&
      type->of(EvaluateConstant(question, std::vector<double>(question.width), set));
  job.Require("monitor", defined, R"(there is no {} to monitor, because {}; use "loss")", name,
              WhyUndefined(name, question));
}

}  // namespace singa
