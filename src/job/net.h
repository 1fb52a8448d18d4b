// From a job to its net. Errors give their place in the job.
#pragma once

#include "job/pretrained.h"
#include "singa-like/model/net.h"
#include "singa-like/train/job.h"

namespace singa {

struct FittedData;

/// More threads than this are a typing mistake, and OpenMP ends a process that cannot start them.
inline constexpr int kMaxJobThreads = 1024;

/// Makes every check that needs no net and no other file.
void CheckSettings(const Job& job);
/// Those of them that are about the data and the training, and not about the net.
void CheckRunSettings(const Job& job);

/// Whether the job's loss takes values, and not classes.
bool PredictsValues(const Job& job);

/// The job's input_shape; empty where it is left to the data.
Shape GivenInputShape(const Job& job);

/// The job's device, type and seed.
NetOptions OpenJobDevice(const Job& job);

/// The job's net on the job's device, with its starting weights, its optimizer and its loss.
Net BuildNet(const Job& job, const Shape& input_shape);
/// The same with the sizes that the job leaves to its data.
Net BuildNet(const Job& job, const FittedData& data, const Base& base = nullptr);

/// The same for callers that want no data: it is read only if a size comes from there.
Net BuildNet(const Job& job);

/// That net without its values, where its layers allow, so that it needs no memory and no device.
Net SketchNet(const Job& job);

}  // namespace singa
