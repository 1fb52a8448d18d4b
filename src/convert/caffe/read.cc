// Walks a Caffe net's layers, and gathers our net, its weights and the obstacles.
#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "convert/caffe/blob_graph.h"
#include "convert/caffe/caffemodel.h"
#include "convert/caffe/ends.h"
#include "convert/caffe/layers.h"
#include "convert/caffe/prototxt.h"
#include "convert/foreign_net.h"
#include "singa-like/core/tensor_math.h"
#include "singa-like/model/filler.h"

namespace singa {
namespace caffe {
namespace {

class Reader {
 public:
  Reader(const std::string& path, const std::string& weights, Shape input_shape)
      : path_(path),
        text_(ReadPrototxt(path, !weights.empty())),
        input_shape_(std::move(input_shape)) {
    if (!weights.empty()) weights_.emplace(weights);
    for (const Entry& entry : text_.entries) {
      if (!IsSink(entry)) read_.insert(entry.layer.bottom().begin(), entry.layer.bottom().end());
      for (const Param& param : entry.layer.param()) ++param_uses_[param.name()];
    }
  }

  ForeignNet Read() && {
    for (const std::string& problem : text_.problems) obstacles_.Add("the net", problem);
    const std::vector<Entry>& entries = text_.entries;
    for (size_t i = 0; i < entries.size(); ++i) {
      const Entry& entry = entries[i];
      if (IsSource(entry)) {
        AddSource(entry);
      } else if (IsSink(entry)) {
        AddSink(entry);
      } else {
        const bool pair = i + 1 < entries.size() && IsPair(entry, entries[i + 1]);
        AddLayer(entry, pair ? &entries[++i] : nullptr);
      }
    }
    if (!output_) obstacles_.Add("the net", "no layer computes anything");
    const size_t output = output_.value_or(0);
    if (output_) ChooseLoss(output);
    obstacles_.Refuse("import " + path_);

    graph_.Write(output, &net_);
    // Caffe reads images with OpenCV, so its weights and its mean_value have that order.
    if (net_.conf.input_size() == 1) {
      const auto& shape = net_.conf.input(0).shape();
      if (shape.size() == 3 && shape[0] == 3) net_.info.mutable_image()->set_channels("bgr");
    }
    if (weights_) {
      net_.data_type = weights_->data_type();
    } else {
      net_.tensors.clear();
    }
    return std::move(net_);
  }

 private:
  void Report(const Entry& entry, const Problems& problems) {
    for (const std::string& problem : problems) obstacles_.Add(entry.place, problem);
  }

  template <class Work>
  void Try(const Entry& entry, const Work& work) {
    try {
      work();
    } catch (const InputError& error) {
      obstacles_.Add(entry.place, error.what());
    }
  }

  size_t Bottom(const Entry& entry, const std::string& name) {
    if (const auto value = graph_.FindBlob(name)) return *value;
    obstacles_.Add(entry.place,
                   fmt::format("no earlier layer gives \"{}\"; if that needs a stage, add "
                               "state {{ stage: \"...\" }} to the net",
                               name));
    return graph_.AddValue({});
  }

  // Tops that only losses and accuracies read are labels, which are no inputs of ours.
  void AddSource(const Entry& entry) {
    Report(entry, entry.problems);
    for (int i = 0; i < entry.layer.top_size(); ++i) {
      const std::string& top = entry.layer.top(i);
      if (!read_.contains(top)) continue;
      Shape shape;
      Try(entry, [&] {
        Require(!has_input_ || (input_shape_.empty() && entry.kind == "input"),
                "\"{}\" is a second input; state the shape of each in an Input layer, and leave "
                "input_shape unset",
                top);
        if (auto stated = PreprocessingOf(entry)) *net_.info.mutable_preprocessing() = *stated;
        shape = SampleShapeOf(entry, i, input_shape_);
      });
      has_input_ = true;
      const size_t value = graph_.AddInput(top, shape);
      graph_.SetBlob(top, value);
      graph_.NameLayer(entry.layer.name(), value);
    }
  }

  void AddSink(const Entry& entry) {
    Report(entry, entry.problems);
    if (!entry.kind.ends_with("loss")) return;
    losses_.emplace_back(&entry,
                         Bottom(entry, entry.layer.bottom().empty() ? "" : entry.layer.bottom(0)));
  }

  void ChooseLoss(size_t output) {
    for (const auto& [entry, scores] : losses_) {
      Try(*entry, [&, sink = entry, value = scores] {
        const auto loss = LossOf(*sink, value, output, graph_);
        if (!loss) return;
        Require(!net_.loss || net_.loss->SerializeAsString() == loss->SerializeAsString(),
                "a second loss on the output is not supported");
        net_.loss = loss;
      });
    }
  }

  bool Shares(const Entry& entry) const {
    return std::ranges::any_of(entry.layer.param(), [&](const Param& param) {
      return !param.name().empty() && param_uses_.at(param.name()) > 1;
    });
  }

  // A BatchNorm and a Scale are one layer if no blob keeps what passes between them.
  bool IsPair(const Entry& first, const Entry& second) const {
    return first.kind == "batchnorm" && second.kind == "scale" &&
           std::ranges::equal(first.layer.top(), second.layer.bottom()) &&
           std::ranges::equal(first.layer.top(), second.layer.top()) && !Shares(first) &&
           !Shares(second) && second.layer.scale_param().axis() == 1 &&
           second.layer.scale_param().num_axes() == 1;
  }

  void AddLayer(const Entry& entry, const Entry* scale) {
    const Layer& layer = entry.layer;
    std::vector<size_t> values;
    values.reserve(layer.bottom_size());
    for (const std::string& name : layer.bottom()) values.push_back(Bottom(entry, name));
    const Shape input = values.empty() ? Shape() : graph_.shape(values[0]);
    const Translation translation = Translate(entry, scale, input, weights_.has_value());
    Report(entry, translation.problems);
    if (scale != nullptr)
      Report(*scale, Translate(*scale, nullptr, input, weights_.has_value()).problems);

    std::vector<size_t> tops;
    const auto unknown = [&](size_t value) { return graph_.shape(value).empty(); };
    if (translation.problems.empty() && std::ranges::none_of(values, unknown))
      Try(entry, [&] { tops = Build(entry, scale, translation, values); });
    if (tops.empty()) tops = {graph_.AddValue({})};
    tops.resize(std::max(layer.top_size(), 1), tops[0]);
    for (int i = 0; i < layer.top_size(); ++i) graph_.SetBlob(layer.top(i), tops[i]);
    graph_.NameLayer(layer.name(), tops[0]);
    if (scale != nullptr) graph_.NameLayer(scale->layer.name(), tops[0]);
    output_ = tops.back();
  }

  std::vector<size_t> Build(const Entry& entry, const Entry* scale, const Translation& translation,
                            std::vector<size_t> values) {
    const Layer& layer = entry.layer;
    const std::string& origin = layer.name().empty() ? layer.top(0) : layer.name();
    for (size_t i = 0; i < translation.coefficients.size(); ++i) {
      if (translation.coefficients[i] == 1) continue;
      LayerConf times;
      times.set_type("scale");
      ParamSpec& factor = *times.add_param();
      factor.set_lr_mult(0);
      *factor.mutable_filler() = ConstantFiller(translation.coefficients[i]);
      values[i] = graph_.node(graph_.AddNode({times, origin, {values[i]}})).outputs[0];
    }
    std::vector<size_t> nodes;
    nodes.reserve(translation.layers.size());
    for (const LayerConf& conf : translation.layers) {
      nodes.push_back(graph_.AddNode({conf, origin, values}));
      values = graph_.node(nodes.back()).outputs;
    }
    if (nodes.empty() || graph_.node(nodes[0]).tensors.empty()) return values;
    Try(entry, [&] {
      if (Share(entry, nodes) || !weights_) return;
      Require(loaded_.insert(layer.name()).second, "an earlier layer with weights has this name");
      if (entry.kind == "batchnorm") return LoadStatistics(*weights_, entry, nodes[0]);
      Load(*weights_, entry, nodes);
    });
    if (scale != nullptr && weights_) Try(*scale, [&] { Load(*weights_, *scale, nodes); });
    return values;
  }

  // The tensors that stand for the layer's blobs, in their order.
  std::vector<Tensor*> Targets(const Entry& entry, const std::vector<size_t>& nodes) {
    std::vector<const char*> roles = {"weight", "bias"};
    if (entry.kind == "scale" && !entry.layer.scale_param().bias_term()) roles.pop_back();
    std::vector<Tensor*> targets;
    for (const size_t node : nodes) {
      NamedTensors& tensors = graph_.node(node).tensors;
      for (const char* role : roles) {
        if (tensors.contains(role)) targets.push_back(&tensors[role]);
      }
    }
    return targets;
  }

  // Whether an earlier layer has named these parameters, which the nodes then share.
  bool Share(const Entry& entry, const std::vector<size_t>& nodes) {
    std::vector<std::string> names(entry.kind == "batchnorm" ? 3 : Targets(entry, nodes).size());
    for (size_t i = 0; i < names.size() && std::cmp_less(i, entry.layer.param_size()); ++i)
      names[i] = entry.layer.param(static_cast<int>(i)).name();
    const auto known =
        std::ranges::find_if(names, [&](const auto& name) { return owners_.contains(name); });
    const bool transposed = entry.layer.inner_product_param().transpose();
    if (known == names.end()) {
      for (const std::string& name : names) {
        if (!name.empty()) owners_[name] = {names, nodes, transposed};
      }
      return false;
    }
    const Owner& owner = owners_[*known];
    Require(owner.names == names && std::ranges::count(names, "") == 0 &&
                owner.nodes.size() == nodes.size() && owner.transposed == transposed,
            "sharing \"{}\" is supported only if two like layers share all of their parameters",
            *known);
    for (size_t i = 0; i < nodes.size(); ++i) graph_.node(nodes[i]).owner = owner.nodes[i];
    return true;
  }

  void Load(const Caffemodel& weights, const Entry& entry, const std::vector<size_t>& nodes) {
    const std::vector<Tensor*> targets = Targets(entry, nodes);
    std::vector<Shape> shapes;
    shapes.reserve(targets.size());
    for (const Tensor* target : targets) shapes.push_back(target->shape());
    const bool transposed =
        entry.kind == "innerproduct" && entry.layer.inner_product_param().transpose();
    if (transposed) std::ranges::reverse(shapes[0]);
    std::vector<Tensor> blobs = weights.Blobs(entry.layer.name(), shapes);
    if (transposed) blobs[0] = Transpose(blobs[0]);
    for (size_t i = 0; i < targets.size(); ++i) *targets[i] = blobs[i];
  }

  // Caffe stores two weighted sums, and then the sum of the weights.
  void LoadStatistics(const Caffemodel& weights, const Entry& entry, size_t node) {
    NamedTensors& tensors = graph_.node(node).tensors;
    const Shape shape = tensors["running_mean"].shape();
    const std::vector<Tensor> blobs = weights.Blobs(entry.layer.name(), {shape, shape, Shape{1}});
    const double total = blobs[2].Item();
    const double factor = total == 0 ? 0 : 1 / total;
    tensors["running_mean"] = blobs[0].AsType(kFloat64) * factor;
    tensors["running_var"] = blobs[1].AsType(kFloat64) * factor;
  }

  struct Owner {
    std::vector<std::string> names;
    std::vector<size_t> nodes;
    bool transposed = false;
  };

  std::string path_;
  Prototxt text_;
  Shape input_shape_;
  std::optional<Caffemodel> weights_;
  std::set<std::string> read_;  // The blobs that the net computes with.
  std::map<std::string, int> param_uses_;

  BlobGraph graph_;
  bool has_input_ = false;
  std::optional<size_t> output_;
  std::vector<std::pair<const Entry*, size_t>> losses_;  // Each with the value that it rates.
  std::map<std::string, Owner> owners_;                  // By a parameter's name.
  std::set<std::string> loaded_;
  Obstacles obstacles_;
  ForeignNet net_;
};

}  // namespace
}  // namespace caffe

ForeignNet ReadCaffe(const std::string& prototxt, const std::string& weights,
                     const Shape& input_shape) {
  return caffe::Reader(prototxt, weights, input_shape).Read();
}

}  // namespace singa
