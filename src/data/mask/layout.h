// Finds the folders of images and of masks within a data set's folder, by their names.
#pragma once

#include <map>
#include <string>

#include "data/image/sets.h"
#include "singa-like/proto/job.pb.h"

namespace singa {

/// The sets in layouts such as images/ and masks/, train/images/ and train/masks/, images/train/
/// and masks/train/, or train_images/ and train_masks/. Each has a path and labels.
std::map<SetRole, SourceConf> FindMaskedSets(const std::string& folder);

}  // namespace singa
