// What a model's outputs are. Everything that prints or returns classes asks here.
#pragma once

#include <memory>

#include "singa-like/model/net.h"
#include "singa-like/proto/model.pb.h"

namespace singa {

enum class OutputKind {
  /// A regression's, or those of a net that is not known to be a classifier.
  kValues,
  /// A sample has exactly one class: the most probable.
  kClasses,
  /// A sample has each label whose probability is at least kLabelThreshold: none, one or several.
  kLabels,
  /// Each pixel of a sample has one class.
  kMasks,
};

inline constexpr double kLabelThreshold = 0.5;

/// A classifier is known by its loss, its class names, a final softmax, or the class labels that it
/// was trained on. A softmax over one output is never one.
OutputKind OutputKindOf(const Net& net, const ModelInfo& info);

/// Whether the outputs are values only because nothing says that they are classes, so that they can
/// be ranked on request.
bool MayBeClassifier(const Net& net, const ModelInfo& info);

/// Each class's or label's probability, [N, classes], from the net's `output`. It takes a net that
/// may be a classifier for one, and refuses other values.
Tensor ProbabilitiesOf(const Net& net, const ModelInfo& info, const Tensor& output);

/// The same where it can, and else the outputs as rows: those of a net that learns class labels by
/// a loss on values.
Tensor ClassScoresOf(const Net& net, const ModelInfo& info, const Tensor& output);

/// The loss by which a net without a chosen one is measured against `targets`, from FitTargets.
std::shared_ptr<Loss> LossForTargets(const Net& net, const ModelInfo& info, const Tensor& targets);

/// Sets `multi_label` by the targets that the net is trained on, where its loss leaves that open.
/// Warns of targets that a loss for one class cannot learn.
void RecordOutputKind(const Net& net, const Tensor& targets, ModelInfo* info);

}  // namespace singa
