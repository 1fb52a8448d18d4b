#include "serve/output_kind.h"

#include <algorithm>
#include <string>

#include "model/loss/reading.h"
#include "model/loss/targets.h"
#include "singa-like/core/log.h"
#include "singa-like/core/tensor_math.h"

namespace singa {
namespace {

Classes EvidenceIn(const ModelInfo& info, Classes otherwise) {
  const bool one_class_each = info.has_multi_label() && !info.multi_label();
  return one_class_each || !info.class_name().empty() ? Classes::kKnown : otherwise;
}

/// Class labels, or rows that each mark one output.
bool HaveOneClassEach(const Tensor& targets) {
  if (targets.Size() == targets.shape(0)) return targets.data_type() == kInt;
  return Sum(Sum(AsRows(targets) > 0.5, 1) != 1) == 0;
}

/// For a loss that takes each row of targets for the probabilities of one choice among classes.
void WarnUnlessDistributions(const LossType& loss, const Tensor& targets) {
  const Shape row = SampleShape(targets.shape());
  // Labels have no row, and a map has a choice for each of its places.
  if (Product(row) == 1 || std::ranges::max(row) != Product(row)) return;
  const Tensor rows = AsRows(targets);
  const auto odd = ((Abs(Sum(rows, 1) - 1) > 0.05) + Sum(rows < 0, 1)).ToVector<double>();
  const auto first = std::ranges::find_if(odd, [](double faults) { return faults > 0; });
  if (first == odd.end()) return;
  Warn(fmt::format(
      "row {} of the targets is not a set of probabilities that add up to 1, but the loss {} "
      "learns exactly one class for each sample; for several labels use the loss "
      "sigmoid_cross_entropy, and for values mse",
      first - odd.begin() + 1, loss.name));
}

}  // namespace

OutputKind OutputKindOf(const Net& net, const ModelInfo& info) {
  if (PredictsPixels(net)) return OutputKind::kMasks;
  const LossType& reading = ReadingOf(net, EvidenceIn(info, Classes::kUnknown));
  if (reading.reads == LossType::kValues || PredictsTokens(net)) return OutputKind::kValues;
  if (!reading.is_binary() || HasOneOutput(net)) return OutputKind::kClasses;
  // These formats give each sample one class.
  const bool usually = !info.has_table() && !info.has_resize() && !info.has_libsvm();
  const bool several = info.has_multi_label() ? info.multi_label() : usually;
  return several ? OutputKind::kLabels : OutputKind::kClasses;
}

bool MayBeClassifier(const Net& net, const ModelInfo& info) {
  return OutputKindOf(net, info) == OutputKind::kValues && !PredictsTokens(net) &&
         ReadingOf(net, Classes::kWanted).reads != LossType::kValues;
}

Tensor ProbabilitiesOf(const Net& net, const ModelInfo& info, const Tensor& output) {
  return ReadProbabilities(net, EvidenceIn(info, Classes::kWanted), output);
}

Tensor ClassScoresOf(const Net& net, const ModelInfo& info, const Tensor& output) {
  const bool only_values =
      OutputKindOf(net, info) == OutputKind::kValues && !MayBeClassifier(net, info);
  return only_values ? Reshape(output, {output.shape(0), Product(SampleShape(output.shape()))})
                     : ProbabilitiesOf(net, info, output);
}

std::shared_ptr<Loss> LossForTargets(const Net& net, const ModelInfo& info, const Tensor& targets) {
  const bool marks = targets.data_type() == kInt ||
                     (Sum((targets != 0) * (targets != 1)) == 0 &&
                      (FinalLayerType(net) == "sigmoid" || HaveOneClassEach(targets)));
  const Classes classes = EvidenceIn(info, marks ? Classes::kWanted : Classes::kUnknown);
  return std::make_shared<BuiltInLoss>(std::string(ReadingOf(net, classes).name));
}

void RecordOutputKind(const Net& net, const Tensor& targets, ModelInfo* info) {
  const LossType* loss = ChosenLossType(net);
  if (HasOneOutput(net) || PredictsTokens(net) || PredictsPixels(net)) return;
  if (loss != nullptr && loss->is_binary()) {
    // A further fit on samples that happen to have one label each changes nothing.
    info->set_multi_label(info->multi_label() || !HaveOneClassEach(targets));
  } else if (loss == nullptr && targets.data_type() == kInt) {
    info->set_multi_label(false);
  } else if (loss != nullptr && loss->outputs_are_classes()) {
    WarnUnlessDistributions(*loss, targets);
  }
}

}  // namespace singa
