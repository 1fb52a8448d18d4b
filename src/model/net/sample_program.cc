#include "model/net/sample_program.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "core/device/cpu/host_backend.h"
#include "core/device/cpu/sample_kernels.h"
#include "model/access.h"
#include "model/layer/built_in_traits.h"
#include "model/net/incremental.h"
#include "singa-like/model/evaluator.h"

namespace singa {
namespace {

template <class T>
class TypedSampleProgram final : public SampleProgram, private SampleSteps {
 public:
  TypedSampleProgram(const Graph& graph, const cpu::SampleKernels& kernels)
      : kernels_(kernels), int8_kernels_(kernels), values_(graph.values().size()) {
    for (const Graph::Node& node : graph.nodes()) At(node.place, [&] { AddNode(graph, node); });
    output_ = ValuesOf(values_[graph.output()]);
  }

  void SumRows(std::span<const Feature> features, const void* weight, size_t width,
               const void* start, void* out) const override {
    kernels_.sparse_product(features, static_cast<const T*>(weight), width,
                            static_cast<const T*>(start), static_cast<T*>(out));
  }
  const cpu::Int8SampleKernels& int8_kernels() const override { return int8_kernels_; }
  void* Slot(const Graph::Node& node) const override { return values_[node.outputs[0]].data; }
  void Run(std::span<double> results) override {
    for (const std::function<void()>& step : steps_) step();
    std::ranges::copy(output_, results.begin());
  }

 private:
  static std::span<T> ValuesOf(Vector x) { return {static_cast<T*>(x.data), x.size}; }

  void AddNode(const Graph& graph, const Graph::Node& node) {
    const auto size_of = [&](size_t value) { return Product(graph.values()[value].shape); };
    if (AsFeatureLayer(graph, node) != nullptr) {
      values_[node.outputs[0]] = NewVector(size_of(node.outputs[0]));
      return;
    }
    inputs.clear();
    outputs.clear();
    for (const size_t value : node.inputs) {
      Require(value >= graph.input_count(),
              "reads the input \"{}\", which in an Evaluator only diff_dense can; use "
              "Net::PredictFrom",
              graph.values()[value].name);
      inputs.push_back(values_[value]);
    }
    const LayerTraits traits = TraitsOf(*node.layer);
    Require(traits.on_sample != nullptr, "an Evaluator cannot run {}; use Net::PredictFrom",
            traits.stated_by == nullptr ? "a layer of your own" : "this type of layer");
    traits.on_sample(*this);
    for (size_t k = 0; k < node.outputs.size(); ++k) {
      Require(outputs.at(k).size == size_of(node.outputs[k]),
              "works across a batch, but an Evaluator has one sample");
      values_[node.outputs[k]] = outputs[k];
    }
  }

  Vector NewVector(size_t size) {
    return {memory_.emplace_back(DivideUp(size * sizeof(T), sizeof(internal::CacheLine))).data(),
            size};
  }

  template <class Stored = T>
  const Stored* Keep(const Tensor& param) {
    Require(param.is_contiguous(),
            "an Evaluator cannot run a transposed tie or weight; use Net::PredictFrom");
    return params_.emplace_back(param).template data<Stored>();
  }

  Vector Constant(double value) override {
    const Vector constant = NewVector(inputs[0].size);
    std::ranges::fill(ValuesOf(constant), static_cast<T>(value));
    return constant;
  }

  Vector Channels(const Tensor& param) override {
    const T* values = Keep(param);
    // No step writes to a vector that it did not make.
    if (param.Size() == inputs[0].size) return {const_cast<T*>(values), param.Size()};
    const Vector repeated = NewVector(inputs[0].size);
    steps_.emplace_back([=] { std::ranges::fill(ValuesOf(repeated), *values); });
    return repeated;
  }

  using SampleSteps::Map;
  Vector Map(MapOp op, Vector x, Vector y, double a, double b) override {
    const Vector out = NewVector(x.size);
    steps_.emplace_back([=, kernel = kernels_.find_map(op)] {
      kernel(ValuesOf(x).data(), ValuesOf(y).data(), static_cast<T>(a), static_cast<T>(b),
             ValuesOf(out).data(), x.size);
    });
    return out;
  }

  Vector Affine(Vector x, const Tensor& weight, const Tensor& bias) override {
    const Vector out = NewVector(weight.shape(1));
    steps_.emplace_back([=, kernel = kernels_.dense_product, matrix = Keep(weight),
                         start = bias.empty() ? nullptr : Keep(bias)] {
      kernel(ValuesOf(x), matrix, out.size, start, ValuesOf(out).data());
    });
    return out;
  }

  Vector Int8Affine(Vector x, const Tensor& weight, const Tensor& scale,
                    const Tensor& bias) override {
    const Vector out = NewVector(weight.shape(0));
    steps_.emplace_back([=, kernel = int8_kernels_.affine,
                         matrix = Keep<int8_t>(Contiguous(weight)), factors = Keep<float>(scale),
                         start = bias.empty() ? nullptr : Keep<float>(bias),
                         scratch = static_cast<int16_t*>(NewVector(x.size + 64).data)] {
      kernel({static_cast<const float*>(x.data), x.size}, matrix, factors, start, scratch,
             {static_cast<float*>(out.data), out.size});
    });
    return out;
  }

  Vector Join(const std::vector<Vector>& pieces) override {
    size_t size = 0;
    for (const Vector piece : pieces) size += piece.size;
    const Vector out = NewVector(size);
    steps_.emplace_back([=] {
      T* to = ValuesOf(out).data();
      for (const Vector piece : pieces) to = std::ranges::copy(ValuesOf(piece), to).out;
    });
    return out;
  }

  Vector Part(Vector x, size_t begin, size_t end) override {
    return {ValuesOf(x).data() + begin, end - begin};
  }

  Vector Softmax(Vector x) override {
    const Vector repeated = NewVector(x.size);
    steps_.emplace_back(
        [=] { std::ranges::fill(ValuesOf(repeated), std::ranges::max(ValuesOf(x))); });
    const Vector powers = Map(MapOp::kExp, Map(MapOp::kSubtract, x, repeated));
    steps_.emplace_back([=, terms = ValuesOf(powers)] {
      std::ranges::fill(ValuesOf(repeated),
                        static_cast<T>(std::reduce(terms.begin(), terms.end(), 0.0)));
    });
    return Map(MapOp::kDivide, powers, repeated);
  }

  cpu::SampleKernelsOf<T> kernels_;
  cpu::Int8SampleKernels int8_kernels_;
  std::vector<std::vector<internal::CacheLine>> memory_;
  std::vector<Tensor> params_;
  std::vector<Vector> values_;  // By the graph's numbers.
  std::vector<std::function<void()>> steps_;
  std::span<T> output_;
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
