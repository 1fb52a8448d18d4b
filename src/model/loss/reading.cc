#include "model/loss/reading.h"

#include <algorithm>

#include "core/varying_axes.h"
#include "model/built_in.h"
#include "model/loss/pixel_labels.h"
#include "model/loss/targets.h"
#include "model/onnx/graph_layer.h"
#include "singa-like/core/nn_ops.h"
#include "singa-like/core/tensor_math.h"

namespace singa {
namespace {

const LossType& ReadingByLastLayer(const Net& net, Classes classes) {
  const Shape shape = net.output_shape();
  const bool single = HasOneOutput(net);
  const std::string last = FinalLayerType(net);
  if (last == "softmax") {
    // A map of probabilities, such as a segmentation, is not one class.
    const bool one_axis = std::ranges::count_if(shape, [](size_t n) { return n > 1; }) == 1;
    return FindLoss(!single && (one_axis || classes != Classes::kUnknown) ? "cross_entropy"
                                                                          : "mse");
  }
  if (classes == Classes::kUnknown) return FindLoss("mse");
  if (last == "sigmoid") return FindLoss("binary_cross_entropy");
  if (!single) return FindLoss("softmax_cross_entropy");
  return FindLoss(classes == Classes::kKnown ? "sigmoid_cross_entropy" : "mse");
}

Tensor ProbabilitiesOfRows(const LossType& reading, Tensor rows) {
  if (reading.reads == LossType::kClassLogits) return SoftMax(rows);
  if (reading.reads == LossType::kBinaryLogits) rows = Sigmoid(rows);
  if (rows.shape(1) > 1) return rows;
  const Tensor both({rows.shape(0), 2}, rows.device(), rows.data_type());
  SliceOn(both, 0, 1, 1).CopyData(1 - rows);
  SliceOn(both, 1, 2, 1).CopyData(rows);
  return both;
}

}  // namespace

std::string FinalLayerType(const Net& net) {
  const auto layers = net.layers();
  std::string source;  // The layer to look at next; none stands for the one before.
  for (size_t i = layers.size(); i-- > 0;) {
    if (!source.empty() && layers[i]->name() != source) continue;
    if (const auto* graph = dynamic_cast<const OnnxLayer*>(layers[i].get())) return graph->LastOp();
    std::string type = layers[i]->layer_type();
    if (type != "identity" && type != "flatten" && type != "dropout") return type;
    const NetConf conf = net.conf();
    const auto& inputs = conf.layer(static_cast<int>(i)).input();
    source = inputs.empty() ? "" : inputs[0];
  }
  return "";
}

bool PredictsTokens(const Net& net) {
  const LossType* type = ChosenLossType(net);
  const Shape output = net.output_shape();
  return type != nullptr && type->reads == LossType::kClassLogits && output.size() == 2 &&
         output[1] > 1 && output[1] != kVaries && !net.loss()->conf().per_pixel();
}

bool PredictsPixels(const Net& net) {
  const LossType* type = ChosenLossType(net);
  return type != nullptr && JudgesPixels(*type, net.loss()->conf(), net.output_shape());
}

bool PredictsMasks(const Net& net) {
  const LossType* type = ChosenLossType(net);
  return PredictsPixels(net) || (type != nullptr && IsBinaryMask(*type, net.output_shape()));
}

Tensor ReadMasks(const Net& net, const Tensor& output) {
  Require(output.nDim() > 3 || PredictsPixels(net),
          "masks need an output [classes, height, width], but the net's is {}", net.output_shape());
  const bool probable = FinalLayerType(net) == "sigmoid" ||
                        ReadingOf(net, Classes::kWanted).reads == LossType::kBinaryProbabilities;
  return ClassesOfPixels(output, probable ? 0.5 : 0);
}

size_t ScoreCount(const Net& net) {
  if (PredictsPixels(net)) return net.output_shape()[0];
  return PredictsTokens(net) ? net.output_shape()[1] : Product(WithVarying(net.output_shape(), 2));
}

bool HasSoftmaxLossOfOne(const Net& net) {
  const LossType* type = TypeOf(net.loss().get());
  return type != nullptr && type->outputs_are_classes() && HasOneOutput(net);
}

std::shared_ptr<Loss> AssumeLoss(const Net& net) {
  return std::make_shared<AssumedLoss>(std::string(ReadingByLastLayer(net, Classes::kWanted).name));
}

bool HasChosenLoss(const Net& net) {
  return net.loss() && !IsExactly<AssumedLoss>(*net.loss()) && !HasSoftmaxLossOfOne(net);
}

const LossType* ChosenLossType(const Net& net) {
  return HasChosenLoss(net) ? TypeOf(net.loss().get()) : nullptr;
}

std::optional<int> IgnoredLabelOf(const Net& net) {
  return net.loss() ? IgnoredLabel(net.loss()->conf()) : std::nullopt;
}

bool HasRecordableLoss(const Net& net) {
  if (!net.loss() || !IsBuiltIn(*net.loss())) return false;
  // A final softmax shows what the outputs are, so the loss that it implies claims nothing more.
  return !IsExactly<AssumedLoss>(*net.loss()) ||
         ReadingByLastLayer(net, Classes::kUnknown).reads != LossType::kValues;
}

const LossType& ReadingOf(const Net& net, Classes classes) {
  const LossType* chosen = ChosenLossType(net);
  const bool constant = HasOneOutput(net) && FinalLayerType(net) == "softmax";
  return chosen != nullptr && !constant ? *chosen : ReadingByLastLayer(net, classes);
}

Tensor ReadProbabilities(const Net& net, Classes classes, const Tensor& output) {
  if (PredictsTokens(net)) return SoftmaxAlong(output, -1);
  const LossType& reading = ReadingOf(net, classes);
  if (reading.reads == LossType::kValues) {
    Require(ChosenLossType(net) != &reading,
            "a net trained with {} gives values, not probabilities", reading.name);
    Reject(
        "the net's single output is a value, since a softmax over one output is always 1; if it "
        "is the logit of two classes, use the loss sigmoid_cross_entropy and no softmax");
  }
  if (!PredictsPixels(net)) return ProbabilitiesOfRows(reading, AsRows(output));
  return FromPixelRows(ProbabilitiesOfRows(reading, PixelRows(output)), output.shape());
}

}  // namespace singa
