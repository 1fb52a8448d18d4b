// What a model made of a set, as rows of cards. Samples with the loss's ignore_label do not count.
#pragma once

#include <string>

#include "serve/question.h"
#include "train/report/report.h"

namespace singa::html {

/// The model's metrics beside the baseline's.
std::string BaselineCard(const RunReport& run, const Findings& findings);

std::string ImportanceCard(const RunReport& run, const Importance& importance);

/// The ROC and precision-recall curves, where there is an AUC.
std::string RankingCards(const RunReport& run, const Findings& findings, const Question& question);

/// The confusion between classes, each one's figures, and the most confident mistakes.
std::string ClassCards(const RunReport& run, const Findings& findings);

/// Predicted against true, the spread of the errors, and the largest ones.
std::string RegressionCards(const RunReport& run, const Findings& findings);

/// Each class's IoU, and some images with their masks and the predicted ones.
std::string MaskCards(const RunReport& run, const Findings& findings);

/// A sample of what the model writes.
std::string WritingCards(const Writing& writing);

/// The name of a class, or else its number, and that of a table's column.
std::string ClassName(const Model& model, size_t index, size_t limit = 40);
std::string ColumnName(const Model& model, size_t index);

}  // namespace singa::html
