// Mixup (Zhang et al. 2018) and cutmix (Yun et al. 2019).
#pragma once

#include "data/augment.h"
#include "data/batch.h"
#include "data/dataset.h"

namespace singa {

/// Whether these settings mix samples. It rejects wrong ones, and data that cannot be mixed. `data`
/// has been through Dataset::For.
bool Mixes(const AugmentConf& conf, const Dataset& data, const ModelInfo& info, const Net& net);

/// Each sample of `batch` mixed with the one before it, and the first with the single sample
/// `before`. Class labels become rows. How they are mixed depends only on the augmentation and on
/// the batch's `index` in its epoch. It does not wait for the device.
Batch Mix(const Batch& batch, const Batch& before, const Net& net, const Augmentation& augmentation,
          size_t index);

}  // namespace singa
