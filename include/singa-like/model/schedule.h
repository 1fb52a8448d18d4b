#pragma once

#include <cstdint>

#include "singa-like/proto/layer.pb.h"

namespace singa {

/// The learning rate's multiplier over a run; ScheduleConf gives the formulas.
class Schedule {
 public:
  Schedule(const ScheduleConf& conf, uint64_t epochs, uint64_t steps_per_epoch);

  /// Steps are counted from 0.
  double operator()(uint64_t step) const;

 private:
  ScheduleConf conf_;
  uint64_t steps_per_epoch_;
  double steps_;
};

}  // namespace singa
