#include "io/output_kind.h"

#include <string>

#include "model/loss/reading.h"
#include "model/loss/targets.h"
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

}  // namespace

OutputKind OutputKindOf(const Net& net, const ModelInfo& info) {
  const LossType& reading = ReadingOf(net, EvidenceIn(info, Classes::kUnknown));
  if (reading.reads == LossType::kValues) return OutputKind::kValues;
  if (!reading.is_binary() || Product(net.output_shape()) == 1) return OutputKind::kClasses;
  // These formats give each sample one class.
  const bool usually = !info.has_table() && !info.has_resize() && !info.has_libsvm();
  const bool several = info.has_multi_label() ? info.multi_label() : usually;
  return several ? OutputKind::kLabels : OutputKind::kClasses;
}

bool MayBeClassifier(const Net& net, const ModelInfo& info) {
  return OutputKindOf(net, info) == OutputKind::kValues &&
         ReadingOf(net, Classes::kWanted).reads != LossType::kValues;
}

Tensor ProbabilitiesOf(const Net& net, const ModelInfo& info, const Tensor& output) {
  return ReadProbabilities(net, EvidenceIn(info, Classes::kWanted), output);
}

std::shared_ptr<Loss> LossForTargets(const Net& net, const ModelInfo& info, const Tensor& targets) {
  const bool marks = targets.data_type() == kInt ||
                     (Sum((targets != 0) * (targets != 1)) == 0 &&
                      (FinalLayerType(net) == "sigmoid" || HaveOneClassEach(targets)));
  const Classes classes = EvidenceIn(info, marks ? Classes::kWanted : Classes::kUnknown);
  return std::make_shared<BuiltInLoss>(std::string(ReadingOf(net, classes).name));
}

void RecordOutputKind(const Net& net, const Tensor& targets, ModelInfo* info) {
  const LossType* loss = HasChosenLoss(net) ? TypeOf(net.loss().get()) : nullptr;
  if (Product(net.output_shape()) == 1) return;
  if (loss != nullptr && loss->is_binary()) {
    // A further fit on samples that happen to have one label each changes nothing.
    info->set_multi_label(info->multi_label() || !HaveOneClassEach(targets));
  } else if (loss == nullptr && targets.data_type() == kInt) {
    info->set_multi_label(false);
  }
}

}  // namespace singa
