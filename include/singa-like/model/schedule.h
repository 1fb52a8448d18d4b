#pragma once

#include <cstdint>

#include "singa-like/proto/layer.pb.h"

namespace singa {

namespace internal {
/// Whether the schedule's type spreads it over the run, so that it depends on the number of steps.
bool SpansRun(const ScheduleConf& conf);
}  // namespace internal

/// The learning rate's multiplier over a run; ScheduleConf gives the formulas.
class Schedule {
 public:
  Schedule(const ScheduleConf& conf, uint64_t epochs, uint64_t steps_per_epoch);

  /// Steps are counted from 0. `plateaus` is for the schedule of that name: how often its patience
  /// has run out so far.
  double operator()(uint64_t step, uint32_t plateaus = 0) const;

 private:
  ScheduleConf conf_;
  uint64_t steps_per_epoch_;
  double steps_;
};

}  // namespace singa
