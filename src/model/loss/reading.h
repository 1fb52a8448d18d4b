// How a net's outputs are to be read: as logits or probabilities, of classes or of labels, or as
// plain values. Each way is named by the built-in loss that reads them so.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "core/varying_axes.h"
#include "model/loss/loss_types.h"
#include "singa-like/model/net.h"

namespace singa {

/// The type of the last layer that changes the output's values, such as "softmax".
std::string FinalLayerType(const Net& net);

/// Whether the net's loss takes a softmax over a single output, which is 1 whatever the input.
bool HasSoftmaxLossOfOne(const Net& net);

/// A loss that suits the net's last layer, for a net that comes without one. It lets the net be
/// trained, but is no evidence of what the outputs are.
std::shared_ptr<Loss> AssumeLoss(const Net& net);

/// Whether the net has a loss that somebody chose, and that can judge its outputs.
bool HasChosenLoss(const Net& net);
/// That loss's type. Null if there is none, or if it is a user's.
const LossType* ChosenLossType(const Net& net);
/// The ignore_label of the net's loss, if it has one.
std::optional<int> IgnoredLabelOf(const Net& net);

/// Whether a file should keep the net's loss: it is built in, and not merely assumed.
bool HasRecordableLoss(const Net& net);

/// What the caller knows, beside the net.
enum class Classes {
  kUnknown,
  /// Probabilities are asked for, or the targets are classes. A single raw output stays a value.
  kWanted,
  /// The model is a classifier, so a single raw output is the logit of the second class.
  kKnown,
};

/// A chosen built-in loss decides, then a final softmax, and then `classes`. Without any of these,
/// and for a softmax over one output, the outputs are values.
const LossType& ReadingOf(const Net& net, Classes classes);

/// Each class's probability, [N, classes], [N, tokens, classes] or [N, classes, grid...], from the
/// net's `output`. Values are refused.
Tensor ReadProbabilities(const Net& net, Classes classes, const Tensor& output);

/// Whether the net gives scores [tokens, classes], which its loss judges token by token.
bool PredictsTokens(const Net& net);

/// Whether it gives scores [classes, grid...], which its loss judges pixel by pixel.
bool PredictsPixels(const Net& net);
/// Whether its evaluation has an IoU: it predicts pixels, or its output IsBinaryMask.
bool PredictsMasks(const Net& net);

/// Each pixel's class, kInt [N, grid...], from the `output` of any net that gives a grid.
Tensor ReadMasks(const Net& net, const Tensor& output);

/// The values of a sample's output among which a label chooses. An axis that varies counts as 2.
size_t ScoreCount(const Net& net);

/// Whether a sample's output is always a single value.
inline bool HasOneOutput(const Net& net) {
  return Product(WithVarying(net.output_shape(), 2)) == 1;
}

}  // namespace singa
