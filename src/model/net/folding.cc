// In evaluation batch norm is gain·x + offset for each channel, so the gain goes into the weights
// before it and the offset into their bias.
#include <memory>

#include "core/tensor/convolution_chain.h"
#include "core/tensor/convolution_ops.h"
#include "model/layer/compact.h"
#include "model/layer/fused.h"
#include "model/net/chains.h"
#include "model/net/int8_stage.h"
#include "model/net/param_cache.h"
#include "singa-like/core/tensor_index.h"
#include "singa-like/core/tensor_math.h"
#include "singa-like/model/layer/batch_norm.h"
#include "singa-like/model/layer/convolution.h"
#include "singa-like/model/layer/dense.h"
#include "singa-like/model/layer/multiply.h"

namespace singa {

// A convolution or a dense layer, and perhaps a batch norm, as constants.
class FoldedLayer {
 public:
  FoldedLayer(Layer& layer, BatchNorm* norm) : layer_(layer), norm_(norm) {}

  Tensor Apply(const Tensor& x, const Tensor& residual, Epilogue epilogue,
               const Tensor& gate = {}) {
    const std::shared_ptr<const Constants> constants = Current();
    epilogue.bias = constants->bias;
    epilogue.residual = residual;
    if (convolution() != nullptr)
      return GridOf(*convolution()).Apply(x, constants->filters, epilogue, gate);
    // A dense layer is a convolution of images that have one pixel.
    const Shape& weight = constants->filters.like().shape();
    const size_t batch = x.shape(0);
    if (!epilogue.residual.empty()) {
      epilogue.residual = Reshape(epilogue.residual, {batch, weight[0], 1, 1});
    }
    return Reshape(Convolve({}, Reshape(x, {batch, weight[1], 1, 1}), constants->filters, epilogue),
                   {batch, weight[0]});
  }

  struct Constants {
    Constants(const Tensor& weight, const Tensor& gain, Tensor offset)
        : filters(weight, gain), bias(std::move(offset)) {}

    FilterBank filters;
    Tensor bias;
  };

  std::shared_ptr<const Constants> Current() {
    return cache_.Get(layer_, norm_, [&] { return Fold(); });
  }
  /// Null for a dense layer.
  const Convolution* convolution() const { return dynamic_cast<const Convolution*>(&layer_); }

 private:
  std::shared_ptr<const Constants> Fold() const {
    std::vector<Tensor> params = layer_.param_values();
    Tensor weight = params[0];
    if (IsCompact(weight)) {  // A convolution that was not calibrated.
      weight = Int8Weight{weight, params.back()}.Widened();
      params.pop_back();
    }
    const Tensor bias = params.size() > 1 ? params[1] : Tensor();
    if (weight.nDim() == 2) {
      weight = weight.View({weight.shape(1), weight.shape(0), 1, 1},
                           {weight.stride()[1], weight.stride()[0], 1, 1});
    }
    weight = GridConvolution::Filters(weight);
    if (norm_ == nullptr) return std::make_shared<Constants>(weight, Tensor(), bias);
    const auto [gain, offset] = FoldedNorm({}, bias, norm_);
    const DataType type = weight.data_type();
    return std::make_shared<Constants>(weight, Reshape(gain.AsType(type), {gain.Size(), 1, 1, 1}),
                                       offset.AsType(type));
  }

  Layer& layer_;
  BatchNorm* norm_;
  ParamCache<Constants> cache_;
};

ChannelMap FoldedNorm(const Tensor& scale, const Tensor& bias, const BatchNorm* norm) {
  const auto wide = [](const Tensor& x) { return x.AsType(kFloat64); };
  if (norm == nullptr) return {wide(scale), bias.empty() ? FullLike(wide(scale), 0) : wide(bias)};
  const Tensor gain = wide(norm->bnScale()) / Sqrt(wide(norm->runningVariance()) + norm->epsilon());
  const Tensor mean = wide(norm->runningMean());
  return {scale.empty() ? gain : gain * wide(scale),
          wide(norm->bnBias()) - (bias.empty() ? mean : mean - wide(bias)) * gain};
}

void FoldIntoWeights(size_t first, Chains* chains) {
  auto* convolution = chains->As<Convolution>(first);
  const std::optional<ByteScale> bytes = InputBytesOf(chains->node(first).conf);
  if (convolution != nullptr && bytes && !convolution->is_planar()) return;
  Layer* layer = convolution;
  if (auto* dense = chains->As<Dense>(first);
      dense != nullptr && dense->flattens() && !dense->transpose() && !IsCompact(dense->weight()))
    layer = dense;
  if (layer == nullptr) return;
  std::vector<size_t> chain = {first};
  Stage fused = chains->stage(first);

  const std::optional<size_t> next = chains->OnlyReader(first);
  auto* norm = chains->As<BatchNorm>(next);
  if (next && norm != nullptr) chain.push_back(*next);
  if (const auto residual = chains->TakeAdd(&chain)) fused.inputs.push_back(*residual);
  std::pair bounds(-HUGE_VAL, HUGE_VAL);
  if (chains->TakeRelu(&chain)) {
    bounds.first = 0;
  } else {
    bounds = chains->TakeClip(&chain).value_or(bounds);
  }

  fused.backward = nullptr;
  if (convolution != nullptr && bytes) {
    fused.int8 = std::make_shared<Int8Stage>(*convolution, norm, *bytes, bounds);
    fused.forward = [stage = fused.int8](int /*flag*/, const std::vector<Tensor>& x) {
      return std::vector{stage->Apply(x)};
    };
    return chains->Replace(chain, std::move(fused));
  }
  std::weak_ptr<FoldedLayer>& shared = chains->node(first).folded[norm];
  std::shared_ptr<FoldedLayer> folded = shared.lock();
  if (!folded) shared = folded = std::make_shared<FoldedLayer>(*layer, norm);
  fused.folded = folded;
  fused.ending = {{}, {}, bounds.first, bounds.second, chains->TakeFunction(&chain)};
  fused.forward = [ending = fused.ending, folded](int /*flag*/, const std::vector<Tensor>& x) {
    return std::vector{folded->Apply(x[0], x.size() > 1 ? x[1] : Tensor(), ending)};
  };
  chains->Replace(chain, std::move(fused));
}

void FoldGates(const Graph& graph, size_t output, std::vector<Stage>& stages) {
  Chains chains(graph, output, stages);
  for (size_t i = 0; i < stages.size(); ++i) {
    if (chains.As<Multiply>(i) == nullptr || stages[i].inputs.size() != 2) continue;
    const std::optional<size_t> next = chains.OnlyReader(i);
    if (!next || !stages[*next].folded || stages[*next].folded->convolution() == nullptr ||
        stages[*next].inputs[0] != stages[i].outputs[0])
      continue;
    const Stage reader = stages[*next];
    Stage fused = {reader.node, stages[i].inputs, {}, nullptr, nullptr};
    if (reader.inputs.size() > 1) fused.inputs.push_back(reader.inputs[1]);
    fused.forward = [reader](int /*flag*/, const std::vector<Tensor>& x) {
      const size_t gate = x[0].Size() < x[1].Size() ? 0 : 1;
      return std::vector{reader.folded->Apply(x[1 - gate], x.size() > 2 ? x[2] : Tensor(),
                                              reader.ending, x[gate])};
    };
    chains.Replace({i, *next}, std::move(fused));
  }
  std::erase_if(stages, [](const Stage& stage) { return !stage.forward; });
}

void ChainAroundDepthwise(const Graph& graph, size_t output, std::vector<Stage>& stages) {
  Chains chains(graph, output, stages);
  const auto spec_of = [&](size_t i) {
    const Convolution* layer = stages[i].folded ? stages[i].folded->convolution() : nullptr;
    return layer != nullptr && layer->is_planar() ? &layer->spec() : nullptr;
  };
  const auto is_pointwise = [&](size_t i) {
    return spec_of(i) != nullptr && spec_of(i)->window.kernel == std::array<size_t, 2>{1, 1} &&
           spec_of(i)->window.pad == std::array<size_t, 2>{};
  };
  // Each of its windows meets the image.
  const auto is_depthwise = [&](size_t i) {
    const ConvolutionSpec* spec = spec_of(i);
    return spec != nullptr && spec->groups > 1 &&
           stages[i].folded->convolution()->weight().shape(1) == 1 &&
           spec->window.pad[0] <= (spec->window.kernel[0] - 1) * spec->window.dilation[0];
  };
  const auto extend = [&](std::vector<size_t>& chain, const auto& suits) {
    const size_t last = chain.back();
    const std::optional<size_t> next =
        stages[last].inputs.size() == 1 ? chains.OnlyReader(last) : std::nullopt;
    if (!next || !suits(*next) || stages[*next].inputs[0] != stages[last].outputs[0]) return false;
    return chain.push_back(*next), true;
  };
  for (size_t i = 0; i < stages.size(); ++i) {
    std::vector<size_t> chain = {i};
    if (!stages[i].forward ||
        !(is_depthwise(i) || (is_pointwise(i) && extend(chain, is_depthwise))))
      continue;
    extend(chain, is_pointwise);
    if (chain.size() == 1) continue;
    std::vector<Stage> parts;
    parts.reserve(chain.size());
    for (const size_t stage : chain) parts.push_back(stages[stage]);
    Stage fused = {parts[0].node, parts.back().inputs, {}, nullptr, nullptr};
    fused.inputs[0] = parts[0].inputs[0];
    fused.forward = [parts](int /*flag*/, const std::vector<Tensor>& x) {
      std::vector<std::shared_ptr<const FoldedLayer::Constants>> held;
      std::vector<ChainLink> links;
      for (const Stage& part : parts) {
        const FoldedLayer::Constants& constants = *held.emplace_back(part.folded->Current());
        links.push_back({part.folded->convolution()->spec(), constants.filters, part.ending});
        links.back().epilogue.bias = constants.bias;
      }
      if (x.size() > 1) links.back().epilogue.residual = x[1];
      return std::vector{ConvolveChain(links, x[0])};
    };
    chains.Replace(chain, std::move(fused));
  }
  std::erase_if(stages, [](const Stage& stage) { return !stage.forward; });
}

}  // namespace singa
