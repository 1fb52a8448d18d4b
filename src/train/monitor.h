// The metric by which a run picks its best epoch.
#pragma once

#include "job/data.h"
#include "model/loss/metric_types.h"

namespace singa {

/// The one that the job names, or else the default for a run whose validation gives such metrics.
const MetricType& MonitoredMetric(const JobConf& job, const Metrics& metrics);

/// Whether `a` is better than `b` by that metric, or among equals by the loss.
bool IsBetter(const Metrics& a, const Metrics& b, const JobConf& job);

/// Rejects a `monitor` that the validation set cannot give, and says why.
void RequireMonitored(const Job& job, const JobData& data, const Net& net);

}  // namespace singa
