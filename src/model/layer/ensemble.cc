#include "singa-like/model/layer/ensemble.h"

#include <cmath>

#include "model/layer/batches.h"
#include "model/layer/built_in_traits.h"
#include "singa-like/core/tensor_index.h"
#include "singa-like/model/filler.h"

namespace singa {
namespace {

constexpr int kMostHiddenLayers = 100;

/// PyTorch's start for a dense layer with this many inputs.
FillerConf FillerForInputs(size_t inputs) {
  FillerConf filler;
  filler.set_type("uniform");
  filler.set_max(1 / std::sqrt(static_cast<double>(inputs)));
  filler.set_min(-filler.max());
  return filler;
}

}  // namespace

void Ensemble::Build(const Shape& in) {
  Require(in.size() == 1, "needs rows of values, got samples of shape {}; flatten them", in);
  const EnsembleConf& own = conf().ensemble_conf();
  Require(own.num_output() > 0, "needs ensemble_conf.num_output, the number of outputs");
  Require(own.members() > 0, "members must be above 0");
  Require(own.hidden_size() <= kMostHiddenLayers, "it takes at most {} hidden layers, got {}",
          kMostHiddenLayers, own.hidden_size());
  auto sizes = own.hidden();
  if (sizes.empty()) sizes.Resize(2, 256);

  // Signs at random make the members differ from the start.
  AddParam({"scale"}, {own.members(), in[0]}, GaussianFiller(1));
  Tensor scale = param("scale").Detach();
  scale.CopyData(Sign(scale));
  size_t width = in[0];
  hidden_.clear();
  for (const uint32_t size : sizes) {
    Require(size > 0, "each hidden size must be above 0");
    LayerConf dense;
    dense.set_type("dense");
    dense.mutable_dense_conf()->set_num_output(size);
    *dense.mutable_dense_conf()->mutable_weight_filler() = FillerForInputs(width);
    *dense.mutable_dense_conf()->mutable_bias_filler() = FillerForInputs(width);
    hidden_.push_back(Child(fmt::format("hidden{}", hidden_.size() + 1), dense, {{width}}));
    width = size;
  }
  AddParam({"head"}, {own.members(), width, own.num_output()}, FillerForInputs(width));
  AddParam({"head_bias"}, {own.members(), own.num_output()}, ConstantFiller(0));
  LayerConf dropout;
  dropout.set_type("dropout");
  dropout.mutable_dropout_conf()->set_dropout_ratio(own.dropout());
  dropout_ = Child("dropout", dropout, {{width}});
}

std::optional<Shape> Ensemble::OutputShape(const std::vector<Shape>& in) const {
  OnlyShape(in);
  return Shape{conf().ensemble_conf().num_output()};
}

Tensor Ensemble::Hidden(Tensor x) const {
  for (const ChildLayer& dense : hidden_) {
    x = ReLU(dense(x));
    if (conf().ensemble_conf().dropout() > 0) x = dropout_(x);
  }
  return x;
}

Tensor Ensemble::Compute(const Tensor& x) {
  Require(x.nDim() == 2 && SampleShape(x.shape()) == in_sample_shape(),
          "expected a batch of rows {}, got {}", in_sample_shape(), x.shape());
  const Tensor& head = param("head");
  const size_t count = x.shape(0);
  const size_t members = head.shape(0);
  if (!training()) {
    const Tensor all = Hidden(FlattenAxes(Unsqueeze(x, 1) * param("scale"), 0, 1));
    return Affine(Reshape(all, {count, members * head.shape(1)}), FlattenAxes(head, 0, 1),
                  Sum(param("head_bias"), 0)) /
           members;
  }
  Tensor draw = Tensor::Uninitialized({count, 1}, x.device(), x.data_type());
  Uniform(0, static_cast<double>(members), &draw, NextRandomKey());
  const Tensor chosen = Map(MapOp::kFloor, draw) == Arange(members, x.device(), x.data_type());
  const Tensor outputs =
      Affine(Hidden(x * Mult(chosen, param("scale"))), FlattenAxes(SwapAxes(head, 0, 1), 1),
             FlattenAxes(param("head_bias")));
  return Sum(Reshape(outputs, {count, members, head.shape(2)}) * Unsqueeze(chosen, 2), 1);
}

LayerTraits Ensemble::traits() const {
  LayerTraits traits = UsualTraits(this);
  traits.takes_varying_axes = false;
  return traits;
}

}  // namespace singa
