// A job's starting weights, and the preprocessing that goes with them.
#pragma once

#include <optional>
#include <string>

#include "job/data.h"
#include "singa-like/io/model_file.h"

namespace singa {

/// What the job says outright: "none", "imagenet", or a mean and std. Nothing where it is fitted.
std::optional<Preprocessing> StatedPreprocessing(const DataConf& conf, const Shape& sample);

/// Warns of a stated normalisation that looks meant for other units than the samples'.
void CheckUnits(const DataConf& conf, const Dataset& samples);

/// Warns of the tensors that were skipped, and of the parameters that got none. `source` is their
/// file.
void WarnOfGaps(const InitReport& report, const std::string& source);

/// The ModelInfo of init_from, if the job's table is to be read as that model's was. That needs the
/// same targets, and either the same input_shape and no other setting for columns, or a first layer
/// "columns" whose learnt vectors belong to the model's lists of categories and words.
std::optional<ModelInfo> InheritedTable(const Job& job);

/// For a net whose last layer is that of another model: its outputs keep the units that they had.
void InheritTargetScaling(const Job& job, const ModelInfo& theirs, ModelInfo* info);

/// A job's `own` settings for masks, completed by a model's unless they give other classes.
MaskConf InheritedMasks(MaskConf theirs, const MaskConf& own);

/// The job with the settings of init_from's model for data.image and, if it keeps that model's last
/// layer, for data.masks, where it states none of its own.
Job WithInheritedImage(Job job);

/// Carries out init_from, if the job has it. Unless the job states its normalisation, `info` takes
/// that of one of our models, and other weights get a warning.
std::optional<InitReport> LoadStartingWeights(const Job& job, Net* net, ModelInfo* info);

}  // namespace singa
