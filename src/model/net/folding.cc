// In evaluation batch norm is gain·x + offset for each channel, so the gain goes into the weights
// before it and the offset into their bias.
#include <algorithm>
#include <memory>
#include <mutex>

#include "core/tensor/convolution_ops.h"
#include "model/net/chains.h"
#include "singa-like/core/tensor_math.h"
#include "singa-like/model/layer/batch_norm.h"
#include "singa-like/model/layer/convolution.h"
#include "singa-like/model/layer/dense.h"

namespace singa {

// A convolution or a dense layer, and perhaps a batch norm, as constants. They are made on first
// use, and again after a parameter has changed.
class FoldedLayer {
 public:
  FoldedLayer(Layer& layer, BatchNorm* norm) : layer_(layer), norm_(norm) {}

  Tensor Apply(const Tensor& x, Epilogue epilogue) {
    const std::shared_ptr<const Constants> constants = Current();
    epilogue.bias = constants->bias;
    if (const auto* convolution = dynamic_cast<const Convolution*>(&layer_)) {
      return Convolve(convolution->spec(), x, constants->filters, epilogue);
    }
    // A dense layer is a convolution of images that have one pixel.
    const Shape& weight = constants->filters.like().shape();
    const size_t batch = x.shape(0);
    if (!epilogue.residual.empty()) {
      epilogue.residual = Reshape(epilogue.residual, {batch, weight[0], 1, 1});
    }
    return Reshape(Convolve({}, Reshape(x, {batch, weight[1], 1, 1}), constants->filters, epilogue),
                   {batch, weight[0]});
  }

 private:
  struct Constants {
    Constants(const Tensor& weight, const Tensor& gain, Tensor offset)
        : filters(weight, gain), bias(std::move(offset)) {}

    FilterBank filters;
    Tensor bias;
  };

  std::shared_ptr<const Constants> Current() {
    std::vector<Tensor> params = layer_.param_values();
    if (norm_ != nullptr) {
      for (const Tensor& param : norm_->param_values()) params.push_back(param);
    }
    const std::lock_guard lock(mutex_);
    const auto unchanged = [](const Tensor& param, const std::pair<Tensor, uint64_t>& source) {
      return param.SharesMemoryWith(source.first) && param.version() == source.second;
    };
    if (!std::ranges::equal(params, sources_, unchanged)) {
      sources_.clear();
      constants_ = Fold();
      for (const Tensor& param : params) sources_.emplace_back(param, param.version());
    }
    return constants_;
  }

  std::shared_ptr<const Constants> Fold() const {
    const std::vector<Tensor> params = layer_.param_values();
    Tensor weight = params[0];
    const Tensor bias = params.size() > 1 ? params[1] : Tensor();
    if (weight.nDim() == 2) {
      weight = weight.View({weight.shape(1), weight.shape(0), 1, 1},
                           {weight.stride()[1], weight.stride()[0], 1, 1});
    }
    if (norm_ == nullptr) return std::make_shared<Constants>(weight, Tensor(), bias);

    const auto wide = [](const Tensor& x) { return x.AsType(kFloat64); };
    const Tensor gain =
        wide(norm_->bnScale()) / Sqrt(wide(norm_->runningVariance()) + norm_->epsilon());
    const Tensor mean = wide(norm_->runningMean());
    const Tensor offset = wide(norm_->bnBias()) - (bias.empty() ? mean : mean - wide(bias)) * gain;
    const DataType type = weight.data_type();
    return std::make_shared<Constants>(weight, Reshape(gain.AsType(type), {gain.Size(), 1, 1, 1}),
                                       offset.AsType(type));
  }

  Layer& layer_;
  BatchNorm* norm_;
  std::mutex mutex_;
  std::vector<std::pair<Tensor, uint64_t>> sources_;  // Each parameter, with its version then.
  std::shared_ptr<const Constants> constants_;
};

void FoldIntoWeights(size_t first, Chains* chains) {
  Layer* layer = chains->As<Convolution>(first);
  if (auto* dense = chains->As<Dense>(first); dense != nullptr && dense->flattens()) layer = dense;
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

  std::weak_ptr<FoldedLayer>& shared = chains->node(first).folded[norm];
  std::shared_ptr<FoldedLayer> folded = shared.lock();
  if (!folded) shared = folded = std::make_shared<FoldedLayer>(*layer, norm);
  fused.forward = [bounds, folded](int /*flag*/,
                                   const std::vector<Tensor>& x) -> std::vector<Tensor> {
    return {folded->Apply(x[0], {{}, x.size() > 1 ? x[1] : Tensor(), bounds.first, bounds.second})};
  };
  fused.backward = nullptr;
  chains->Replace(chain, std::move(fused));
}

}  // namespace singa
