#include "convert/caffe/ends.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "singa-like/core/log.h"

namespace singa::caffe {
namespace {

struct LossRule {
  std::string_view kind;
  const char* type;
  // The activation that the loss includes, and our loss for a net that ends in it.
  std::string_view link = {};
  const char* type_after_link = nullptr;
};

constexpr std::array<LossRule, 4> kLossRules = {
    {{"softmaxwithloss", "softmax_cross_entropy", "softmax", "cross_entropy"},
     {"sigmoidcrossentropyloss", "sigmoid_cross_entropy", "sigmoid", "binary_cross_entropy"},
     {"multinomiallogisticloss", "cross_entropy"},
     {"euclideanloss", "mse"}}};

}  // namespace

Shape SampleShapeOf(const Entry& source, int i, const Shape& given) {
  if (!given.empty()) return given;
  const auto& shapes = source.layer.input_param().shape();
  Require(shapes.size() == 1 || i < shapes.size(),
          "the shape of \"{}\" is not stated; give one sample's, as in --set input_shape=[3,32,32]",
          source.layer.top(i));
  const auto& dims = shapes[shapes.size() == 1 ? 0 : i].dim();
  Require(dims.size() > 1 &&
              std::all_of(dims.begin() + 1, dims.end(), [](int64_t dim) { return dim > 0; }),
          "\"{}\" needs a batch size and then sizes above 0; or give --set input_shape=...",
          source.layer.top(i));
  return Shape(dims.begin() + 1, dims.end());  // NOLINT(modernize-return-braced-init-list)
}

std::optional<Preprocessing> PreprocessingOf(const Entry& source) {
  if (source.kind == "input") return std::nullopt;
  const Transform& transform = source.layer.transform_param();
  Require(transform.scale() > 0, "transform_param's scale must be above 0, got {}",
          transform.scale());
  if (transform.crop_size() > 0) {
    Warn(
        fmt::format("{0}: crop_size is not carried over; give the model the central {1}x{1} pixels",
                    source.place, transform.crop_size()));
  }
  if (transform.mirror())
    Warn(source.place + ": mirror is not carried over; to train with it, set data.augment.flip");
  if (transform.has_mean_file()) {
    Warn(fmt::format(
        "{}: the mean_file \"{}\" is not carried over; subtract it from the inputs, or give each "
        "channel's mean with --set data.mean=[...] --set data.std={}",
        source.place, transform.mean_file(), 1 / transform.scale()));
    if (transform.scale() == 1) return std::nullopt;
  }
  Preprocessing preprocessing;
  *preprocessing.mutable_mean() = transform.mean_value();
  if (transform.scale() != 1) preprocessing.add_std(1 / transform.scale());
  return preprocessing;
}

std::optional<LossConf> LossOf(const Entry& sink, size_t scores, size_t output,
                               const BlobGraph& graph) {
  const Layer& layer = sink.layer;
  const auto* rule = std::ranges::find(kLossRules, sink.kind, &LossRule::kind);
  Require(rule != kLossRules.end(),
          "the type \"{}\" is not supported; remove the layer, and choose a loss with --set "
          "loss.type=...",
          layer.type());
  const BlobGraph::Node* last = graph.Producer(output);
  const bool linked =
      last != nullptr && last->conf.type() == rule->link && last->inputs[0] == scores;
  if (scores != output && !linked) {
    Warn(sink.place +
         " is left out: a net has one loss, on its last output; to train another output, move its "
         "layer to the end");
    return std::nullopt;
  }
  const Loss& settings = layer.loss_param();
  Require(std::ranges::count(layer.loss_weight(), 1) == layer.loss_weight_size(),
          "a loss_weight other than 1 is not supported; remove it, and scale the learning rate");
  Require(settings.normalization() != Loss::NONE, "normalization: NONE is not supported");
  Require(!settings.has_ignore_label() ||
              (settings.normalization() == Loss::VALID && settings.normalize()),
          "ignore_label is supported only with normalization: VALID");
  const int axis = layer.softmax_param().axis();
  Require(axis == 1 || axis == -static_cast<int>(graph.shape(scores).size()),
          "a loss with axis: {} is not supported", axis);
  LossConf loss;
  loss.set_type(linked ? rule->type_after_link : rule->type);
  if (settings.has_ignore_label()) loss.set_ignore_label(settings.ignore_label());
  return loss;
}

}  // namespace singa::caffe
