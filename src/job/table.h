// What a job's net needs when its data is a table.
#pragma once

#include "data/formats.h"
#include "singa-like/train/job.h"

namespace singa {

/// Whether the first layer is "columns", which takes some of its settings from the data.
bool StartsWithColumns(const JobConf& job);

/// Rejects a net, a loss or a normalisation that would misread the table's inputs or targets.
void RequireSuitsTable(const Job& job, const ModelInfo& info, const Net& net);

/// Fits the bins of a first layer "columns" that has not learnt anything yet.
void FitBins(const Dataset& train, const ModelInfo& info, Net* net);

}  // namespace singa
