#include "io/inputs.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/element_types.h"
#include "core/tensor/access.h"
#include "core/tensor/sparse_ops.h"
#include "core/varying_axes.h"
#include "io/image_settings.h"
#include "io/table_layout.h"
#include "io/text_layout.h"
#include "model/loss/pixel_labels.h"
#include "model/loss/reading.h"
#include "model/loss/targets.h"
#include "model/settings.h"
#include "singa-like/core/log.h"
#include "singa-like/core/tensor_index.h"

namespace singa {
namespace {

Shape Squeezed(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

size_t ChannelCount(const Shape& sample) {
  return sample.empty() ? 1 : sample[ChannelAxis(sample)];
}

bool SuitsChannels(size_t count, const Shape& sample) {
  return count <= 1 || count == ChannelCount(sample);
}

void RequireUsable(const Preprocessing& preprocessing, const Net& net) {
  RequireFinite(preprocessing);
  if (!Normalizes(preprocessing)) return;
  for (const DataType type : net.input_types())
    Require(IsFloating(type), "an input of {} cannot be normalised; set normalize to \"none\"",
            Name(type));
  const Shape sample = net.input_shape();
  Require(ChannelCount(sample) != kVaries ||
              std::max(preprocessing.mean_size(), preprocessing.std_size()) == 1,
          "the columns of the input {} vary, so it takes one mean and one std for all", sample);
  const auto require_count = [&](const char* name, size_t count) {
    Require(SuitsChannels(count, sample),
            "{} has {} values, but the input {} has {} {}; give one for each, or one for all", name,
            count, sample, ChannelCount(sample), sample.size() < 3 ? "column(s)" : "channel(s)");
  };
  require_count("mean", preprocessing.mean_size());
  require_count("std", preprocessing.std_size());
  for (const double deviation : preprocessing.std()) {
    Require(deviation > 0, "std must be above 0, got {}", deviation);
  }
}

/// `values` in float64, shaped to broadcast over a batch; empty if there are none.
Tensor AlongChannels(const google::protobuf::RepeatedField<double>& values, const Net& net) {
  if (values.empty()) return {};
  const Shape sample = net.input_shape();
  Shape shape(sample.size(), 1);
  if (!sample.empty()) shape[ChannelAxis(sample)] = values.size();
  return Tensor::From(shape, std::vector(values.begin(), values.end()), net.device());
}

void WarnOfIgnoredWhite(const Tensor& masks) {
  bool has_white = false;
  for (size_t row = 0; row < masks.shape(0); ++row) {
    for (const double label : SliceRows(masks, row, row + 1).ToVector<double>()) {
      if (label != 0 && label != 255) return;
      has_white |= label == 255;
    }
  }
  if (!has_white) return;
  Warn(
      "the masks hold only 0 and the loss's ignore_label, so nothing but class 0 counts; if 255 "
      "means class 1, divide them by 255");
}

}  // namespace

Tensor FitSamples(const Tensor& x, const Shape& sample) {
  Require(x.nDim() > 0, "expected a batch of samples of shape {}, but got {}", sample,
          x.empty() ? "no tensor" : "a single number");
  const Shape stored = SampleShape(x.shape());
  if (Matches(stored, sample) || IsSparse(x)) return x;
  Require(!Varies(sample),
          "expected samples of shape {}, where -1 is any size, but the array is {}", sample,
          x.shape());
  const Shape from = Squeezed(stored);
  const Shape to = Squeezed(sample);
  const Shape batch = WithBatch(x.shape(0), sample);
  if (sample.size() == 3 && stored == Shape{sample[1], sample[2], sample[0]}) {
    return Transpose(x, {0, 3, 1, 2});
  }
  if (from == to) return Reshape(x, batch);
  const bool same_size = Product(stored) == Product(sample);
  const char* remedy = "";
  if (same_size) {
    remedy = "; transpose or reshape the array to that";
  } else if (Squeezed(x.shape()) == to) {
    remedy = "; the first axis counts the samples, even where there is one";
  }
  Require(same_size && (from.size() == 1 || to.size() == 1),
          "expected samples of shape {}, but the array {} holds samples of shape {}{}", sample,
          x.shape(), stored, remedy);
  if (to.size() > 2) {
    Warn(fmt::format(
        "flat samples are folded into {} with the channels first; reshape the array to confirm or "
        "change this",
        ToString(sample)));
  }
  return Reshape(x, batch);
}

Tensor FitTargets(const Tensor& targets, const Net& net) {
  Require(targets.nDim() > 0, "expected a target for each sample, but got {}",
          targets.empty() ? "no tensor" : "a single number");
  const Shape output = OutputSampleFor(net.output_shape(), targets);
  const LossType* loss = TypeOf(net.loss().get());
  const Shape scores = WithBatch(targets.shape(0), output);
  if (loss != nullptr && LabelsPixels(*loss, net.loss()->conf(), scores, targets.shape())) {
    RequirePixelLabels(targets, scores, net.loss()->conf());
    if (IgnoredLabel(net.loss()->conf()) == 255) WarnOfIgnoredWhite(targets);
    return Contiguous(Reshape(targets, MaskShape(scores)).AsType(kInt));
  }
  if (PredictsPixels(net)) {
    if (targets.nDim() == scores.size() && targets.shape().back() == 1)  // Channels last.
      return FitTargets(Squeeze(targets, -1), net);
    Reject(
        "the net's output {} has scores for each pixel, so it needs masks {}, but the labels' "
        "shape is {}; give masks as the labels, or for one class a sample end the net with a "
        "dense, flatten or global pooling layer",
        output, MaskShape(scores), targets.shape());
  }
  if (PredictsTokens(net)) {
    Require(LabelsTokens(scores, targets.shape()),
            "the net's output {} has scores for each token, so it needs labels [samples, tokens], "
            "but their shape is {}",
            output, targets.shape());
    RequireLabels(targets, output[1], net.loss()->conf());
    return Contiguous(targets.AsType(kInt));
  }
  if (loss != nullptr) {
    const Tensor repeated = ForEachQuantile(targets, Product(output), net.loss()->conf());
    if (repeated.shape() != targets.shape()) return FitTargets(repeated, net);
  }
  const Shape stored = SampleShape(targets.shape());
  const size_t count = targets.shape(0);
  const bool classes = Product(output) > 1 || (loss != nullptr && loss->outputs_are_classes());
  if (Product(stored) == 1 && classes) {
    const Tensor labels = Reshape(targets, {count});
    RequireLabels(labels, Product(output), net.loss() ? net.loss()->conf() : LossConf());
    return labels.AsType(kInt);
  }
  Require(
      Product(stored) == Product(output),
      "expected a label for each sample, or a row like the net's output {}, but the shape is {}",
      output, targets.shape());
  if (loss != nullptr && loss->needs_probabilities()) {
    RequireProbabilities(Reshape(targets, {count, Product(output)}), net.loss()->conf());
  }
  // float64 stays, for a scaling to centre it before it is rounded.
  const bool wide = targets.data_type() == kFloat64;
  return Contiguous(FitSamples(targets, output).AsType(wide ? kFloat64 : net.data_type()));
}

bool AreMaps(const Tensor& targets) {
  const size_t axes = Squeezed(SampleShape(targets.shape())).size();
  return axes > 1 || (axes == 1 && Max(targets).Item() > 1);
}

std::vector<double> ClassesOf(const Tensor& targets) {
  const size_t count = targets.shape(0);
  if (targets.Size() == count) return targets.ToVector<double>();
  return ArgMax(Reshape(targets, {count, targets.Size() / count}).AsType(kFloat64), 1)
      .ToVector<double>();
}

void RequireFiniteValues(const Tensor& x) {
  if (!IsFloating(x.data_type())) return;
  if (!IsComputing(x.data_type())) return RequireFiniteValues(x.AsType(kFloat32));
  VisitFloating(x.data_type(), [&]<class T>(T) {
    const T* values = x.data<T>();
    const T* bad = std::find_if(values, values + x.Size(), [](T v) { return !std::isfinite(v); });
    const size_t index = bad - values;
    if (index == x.Size()) return;
    const size_t width = x.nDim() == 0 ? 1 : x.Size() / x.shape(0);
    Reject("row {}: expected finite numbers, but value {} is {}", (index / width) + 1,
           (index % width) + 1, std::isnan(*bad) ? "NaN" : "infinite");
  });
}

bool Suits(const Preprocessing& preprocessing, const Shape& sample) {
  return SuitsChannels(preprocessing.mean_size(), sample) &&
         SuitsChannels(preprocessing.std_size(), sample);
}

Shape JoinedInputShape(const Net& net) {
  const std::vector<Shape> shapes = net.input_shapes();
  return shapes.size() > 1 && std::ranges::any_of(shapes, Varies) ? Shape{kVaries}
                                                                  : net.input_shape();
}

void RequireSuits(const ModelInfo& info, const Net& net) {
  RequireUsable(info.preprocessing(), net);
  RequireFinite(info);
  RequireTargetScaling(info, net.output_shape());
  if (info.has_resize()) RequireResize(info.resize());
  RequireImageConf(info.image());
  RequireMaskConf(info.masks());
  if (HasTextColumn(info.table())) {
    Require(info.text().whole_texts(), "its table has a column of text, but it has no tokenizer");
  } else if (info.has_table()) {
    Require(SampleWidth(info.table()) == Product(net.input_shape()),
            "the table's columns do not give the values of the net's input {}", net.input_shape());
  }
  Require(!info.has_text() || (info.text().context() > 0 && VocabularySize(info.text()) > 0),
          "its settings for text lack a context or a vocabulary");
  if (const size_t coded = CodedClasses(info.masks()); coded > 0) {
    Require(coded == std::max<size_t>(ScoreCount(net), 2),
            "its masks have {} classes, but the net's output is {}", coded, net.output_shape());
  }
  const size_t names = info.class_name_size();
  if (names == 0) return;
  // A single output tells two classes apart.
  const size_t classes = std::max<size_t>(ScoreCount(net), 2);
  Require(names == classes, "there are {} class names, but the net's output {} has {} classes",
          names, net.output_shape(), classes);
}

Preprocessor::Preprocessor(const Preprocessing& preprocessing, const Net& net)
    : device_(net.device()), type_(net.data_type()) {
  RequireUsable(preprocessing, net);
  const std::vector<Shape> shapes = net.input_shapes();
  if (std::ranges::none_of(shapes, Varies)) sample_ = net.input_shape();
  if (!std::ranges::all_of(net.input_types(), IsFloating)) type_.reset();
  wide_ = {AlongChannels(preprocessing.mean(), net), AlongChannels(preprocessing.std(), net)};
  if (!wide_.mean.empty()) narrow_.mean = wide_.mean.AsType(net.data_type());
  if (!wide_.deviation.empty()) narrow_.deviation = wide_.deviation.AsType(net.data_type());
}

Tensor Preprocessor::operator()(const Tensor& stored) const {
  if (IsSparse(stored)) {
    Require(wide_.mean.empty() && wide_.deviation.empty(),
            "sparse rows cannot be normalised, as this model's inputs are");
    return stored;
  }
  // What float32 would round, such as timestamps, is centred first.
  const bool wide =
      stored.data_type() == kFloat64 || KindOf(stored.data_type()) == TypeKind::kSigned;
  const Scaling& scaling = wide ? wide_ : narrow_;
  Tensor x = sample_ ? Reshape(stored, WithBatch(stored.shape(0), *sample_)) : stored;
  if (!type_) return x;
  x = x.To(device_).AsType(wide ? kFloat64 : *type_);
  const auto apply = [&](MapOp op, const Tensor& operand) {
    if (operand.empty()) return;
    if (IsTracked(x)) return void(x = Map(op, x, operand));
    Tensor out = x.SharesMemoryWith(stored) ? Tensor::UninitializedLike(x) : x;
    MapInto(&out, op, x, operand);
    x = out;
  };
  apply(MapOp::kSubtract, scaling.mean);
  apply(MapOp::kDivide, scaling.deviation);
  return x.AsType(*type_);
}

}  // namespace singa
