// What a model made of a set, as rows of cards. Samples with the loss's ignore_label do not count.
#pragma once

#include <string>

#include "train/report/report.h"

namespace singa::html {

/// The confusion between classes, each one's figures, and the most confident mistakes.
std::string ClassCards(const RunReport& run, const Findings& findings);

/// Predicted against true, the spread of the errors, and the largest ones.
std::string RegressionCards(const RunReport& run, const Findings& findings);

/// Each class's IoU, and some images with their masks and the predicted ones.
std::string MaskCards(const RunReport& run, const Findings& findings);

/// A sample of what the model writes.
std::string WritingCards(const Writing& writing);

}  // namespace singa::html
