#include "model/net/sample_program.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

#include "core/device/cpu/host_backend.h"
#include "core/device/cpu/sample_kernels.h"
#include "model/built_in.h"
#include "model/layer/layer_types.h"
#include "model/net/incremental.h"
#include "singa-like/model/evaluator.h"

namespace singa {
namespace {

// All that follows a diff_dense layer is a plain vector, whose channels are its values.
template <class T>
class TypedSampleProgram final : public SampleProgram {
 public:
  TypedSampleProgram(const Graph& graph, const cpu::SampleKernelsOf<T>& kernels)
      : kernels_(kernels), values_(graph.values().size()) {
    for (const Graph::Node& node : graph.nodes()) At(node.place, [&] { AddNode(graph, node); });
    output_ = values_[graph.output()];
  }

  void SumRows(std::span<const Feature> features, const void* weight, size_t width,
               const void* start, void* out) const override {
    kernels_.sparse_product(features, static_cast<const T*>(weight), width,
                            static_cast<const T*>(start), static_cast<T*>(out));
  }
  void* Slot(const Graph::Node& node) const override { return values_[node.outputs[0]].data(); }
  void Run(std::span<double> outputs) override {
    for (const std::function<void()>& step : steps_) step();
    std::ranges::copy(output_, outputs.begin());
  }

 private:
  // Each of the members below adds steps, and returns where they leave their result.
  using Vector = std::span<T>;

  void AddNode(const Graph& graph, const Graph::Node& node) {
    const auto size_of = [&](size_t value) { return Product(graph.values()[value].shape); };
    if (AsFeatureLayer(graph, node) != nullptr) {
      values_[node.outputs[0]] = NewVector(size_of(node.outputs[0]));
      return;
    }
    std::vector<Vector> inputs;
    for (const size_t value : node.inputs) {
      Require(value >= graph.input_count(),
              "reads the input \"{}\", which in an Evaluator only diff_dense can; use "
              "Net::PredictFrom",
              graph.values()[value].name);
      inputs.push_back(values_[value]);
    }
    const std::string type = IsBuiltIn(*node.layer) ? PlainLayerType(node.layer->layer_type()) : "";
    const Vector y = Apply(type, node, inputs);
    size_t offset = 0;
    for (const size_t value : node.outputs) {
      const size_t size = size_of(value);
      Require(type == "slice" ? offset + size <= y.size() : size == y.size(),
              "works across a batch, but an Evaluator has one sample");
      values_[value] = y.subspan(offset, size);
      if (type == "slice") offset += size;
    }
  }

  Vector Apply(const std::string& type, const Graph::Node& node,
               const std::vector<Vector>& inputs) {
    const LayerConf& conf = node.conf;
    const std::vector<Tensor> params = node.layer->param_values();
    const Vector x = inputs[0];
    const auto channels = [&](size_t i) { return PerChannel(params[i], x.size()); };

    if (type == "identity" || type == "flatten" || type == "dropout") return x;
    if (type == "slice" || type == "split") return x;
    if (type == "dense" || type == "diff_dense") return Multiply(x, params);
    if (type == "concat") return Join(inputs);
    if (type == "softmax") return Softmax(x);
    if (type == "sigmoid") return Map(MapOp::kSigmoid, x, x.data());
    if (type == "tanh") return Map(MapOp::kTanh, x, x.data());
    if (type == "swish") return Map(MapOp::kSwish, x, x.data());
    if (type == "prelu") return Map(MapOp::kRelu, x, channels(0));
    if (type == "bias") return Map(MapOp::kAdd, x, channels(0));
    if (type == "scale") return Map(MapOp::kMultiply, x, channels(0));
    if (type == "relu") {
      return Map(MapOp::kRelu, x, Constant(conf.relu_conf().negative_slope(), x.size()));
    }
    if (type == "clip") {
      const ClipConf& clip = conf.clip_conf();
      return Map(MapOp::kClip, x, x.data(), clip.has_min() ? clip.min() : -HUGE_VAL,
                 clip.has_max() ? clip.max() : HUGE_VAL);
    }
    if (type == "add") {
      return std::accumulate(inputs.begin() + 1, inputs.end(), x, [&](Vector sum, Vector term) {
        return Map(MapOp::kAdd, sum, term.data());
      });
    }
    if (type == "batchnorm") {
      const Vector epsilon = {Constant(conf.batchnorm_conf().epsilon(), x.size()), x.size()};
      const Vector deviation = Map(MapOp::kSqrt, Map(MapOp::kAdd, epsilon, channels(3)), x.data());
      const Vector normal =
          Map(MapOp::kDivide, Map(MapOp::kSubtract, x, channels(2)), deviation.data());
      return Map(MapOp::kAdd, Map(MapOp::kMultiply, normal, channels(0)), channels(1));
    }
    Reject("an Evaluator cannot run {}; use Net::PredictFrom",
           type.empty() ? "a layer of your own" : "this type of layer");
  }

  Vector NewVector(size_t size) {
    auto& lines = memory_.emplace_back(DivideUp(size * sizeof(T), sizeof(internal::CacheLine)));
    return {reinterpret_cast<T*>(lines.data()), size};
  }

  T* Constant(double value, size_t size) {
    const Vector constant = NewVector(size);
    std::ranges::fill(constant, static_cast<T>(value));
    return constant.data();
  }

  const T* Keep(const Tensor& param) { return params_.emplace_back(param).template data<T>(); }

  // A parameter that has a value for each channel, or one for all.
  const T* PerChannel(const Tensor& param, size_t size) {
    const T* values = Keep(param);
    if (param.Size() == size) return values;
    const Vector repeated = NewVector(size);
    steps_.emplace_back([=] { std::ranges::fill(repeated, *values); });
    return repeated.data();
  }

  Vector Map(MapOp op, Vector x, const T* y, double a = 0, double b = 0) {
    const Vector out = NewVector(x.size());
    steps_.emplace_back([=, kernel = kernels_.find_map(op)] {
      kernel(x.data(), y, static_cast<T>(a), static_cast<T>(b), out.data(), x.size());
    });
    return out;
  }

  Vector Multiply(Vector x, const std::vector<Tensor>& params) {
    const T* weight = Keep(params[0]);
    const T* bias = params.size() > 1 ? Keep(params[1]) : nullptr;
    const Vector out = NewVector(params[0].shape(1));
    steps_.emplace_back(
        [=, kernel = kernels_.dense_product] { kernel(x, weight, out.size(), bias, out.data()); });
    return out;
  }

  Vector Join(const std::vector<Vector>& pieces) {
    size_t size = 0;
    for (const Vector piece : pieces) size += piece.size();
    const Vector out = NewVector(size);
    steps_.emplace_back([=] {
      auto to = out.begin();
      for (const Vector piece : pieces) to = std::copy(piece.begin(), piece.end(), to);
    });
    return out;
  }

  Vector Softmax(Vector x) {
    const Vector repeated = NewVector(x.size());
    steps_.emplace_back([=] { std::ranges::fill(repeated, std::ranges::max(x)); });
    const Vector powers = Map(MapOp::kExp, Map(MapOp::kSubtract, x, repeated.data()), x.data());
    steps_.emplace_back([=] {
      std::ranges::fill(repeated, static_cast<T>(std::reduce(powers.begin(), powers.end(), 0.0)));
    });
    return Map(MapOp::kDivide, powers, repeated.data());
  }

  cpu::SampleKernelsOf<T> kernels_;
  std::vector<std::vector<internal::CacheLine>> memory_;
  std::vector<Tensor> params_;
  std::vector<Vector> values_;  // By the graph's numbers.
  std::vector<std::function<void()>> steps_;
  Vector output_;
};

}  // namespace

std::unique_ptr<SampleProgram> SampleProgram::For(const Graph& graph, const NetOptions& options) {
  const cpu::SampleKernels kernels =
      dynamic_cast<const cpu::HostBackend&>(DeviceAccess::BackendOf(*options.device))
          .sample_kernels();
  return VisitFloating(options.data_type, [&]<class T>(T) -> std::unique_ptr<SampleProgram> {
    return std::make_unique<TypedSampleProgram<T>>(graph, kernels);
  });
}

}  // namespace singa
