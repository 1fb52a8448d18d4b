#include "singa-like/model/schedule.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "model/settings.h"

namespace singa {

bool internal::SpansRun(const ScheduleConf& conf) {
  const std::string type = ToLower(conf.type());
  return type == "linear" || type == "cosine";
}

Schedule::Schedule(const ScheduleConf& conf, uint64_t epochs, uint64_t steps_per_epoch)
    : conf_(conf),
      steps_per_epoch_(std::max<uint64_t>(steps_per_epoch, 1)),
      steps_(static_cast<double>(epochs) * steps_per_epoch) {
  static constexpr std::array<TypeName, 5> kTypes = {
      {{"constant"}, {"linear"}, {"cosine"}, {"step"}, {"plateau"}}};
  conf_.set_type(std::string(FindType(kTypes, conf.type(), "schedule").name));
  RequireFinite(conf);
  Require(0 <= conf.warmup() && conf.warmup() <= 1,
          "warmup is a share of all steps, in [0, 1], got {}", conf.warmup());
  if (conf_.type() == "step") {
    Require(conf.step_epochs() > 0, "a step schedule needs step_epochs above 0");
    Require(conf.gamma() > 0, "gamma must be above 0, got {}", conf.gamma());
    RequireOnly(conf, {"type", "warmup", "step_epochs", "gamma"}, "a step schedule");
  } else if (conf_.type() == "plateau") {
    Require(0 < conf.gamma() && conf.gamma() < 1, "gamma must lie between 0 and 1, got {}",
            conf.gamma());
    RequireOnly(conf, {"type", "warmup", "patience", "gamma"}, "a plateau schedule");
  } else {
    RequireOnly(conf, {"type", "warmup"}, fmt::format("a {} schedule", conf_.type()));
  }
}

double Schedule::operator()(uint64_t step, uint32_t plateaus) const {
  const auto s = static_cast<double>(step);
  const double warmup = conf_.warmup() * steps_;
  if (s + 1 < warmup) return (s + 1) / warmup;
  const double t = s > warmup ? std::min(1.0, (s - warmup) / (steps_ - warmup)) : 0;
  if (conf_.type() == "linear") return 1 - t;
  if (conf_.type() == "cosine") return (1 + std::cos(std::numbers::pi * t)) / 2;
  if (conf_.type() == "step") {
    const uint64_t drops = step / steps_per_epoch_ / conf_.step_epochs();
    return std::pow(conf_.gamma(), static_cast<double>(drops));
  }
  return conf_.type() == "plateau" ? std::pow(conf_.gamma(), plateaus) : 1;
}

}  // namespace singa
