#include "singa-like/model/layer/dense.h"

#include "core/tensor/product_ops.h"
#include "model/layer/built_in_traits.h"
#include "model/optimizer/operator_norm.h"
#include "singa-like/core/tensor_math.h"
#include "singa-like/model/filler.h"

namespace singa {

Dense::Dense(size_t outputs, bool bias) : Dense() {
  Require(outputs <= UINT32_MAX, "a dense layer cannot have {} outputs", outputs);
  preset().mutable_dense_conf()->set_num_output(outputs);
  preset().mutable_dense_conf()->set_bias_term(bias);
}

void Dense::Setup(const Shape& in_sample, const LayerConf& conf) {
  Layer::Setup(in_sample, conf);
  const DenseConf& dense = conf.dense_conf();
  Require(dense.num_output() > 0, "needs dense_conf.num_output above 0");
  Require(dense.bias_term() || !dense.has_bias_filler(), "bias_filler needs bias_term: true");
  out_sample_shape_ = {dense.num_output()};
  AddParam({.role = "weight", .transposed = true}, {Product(in_sample), dense.num_output()},
           dense.has_weight_filler() ? dense.weight_filler() : MsraFiller());
  if (dense.bias_term()) AddParam({"bias"}, out_sample_shape_, dense.bias_filler());
}

const Tensor Dense::Forward(int flag, const Tensor& x) { return Apply(flag, x, false); }

Tensor Dense::Apply(int flag, const Tensor& x, bool rectified) {
  Require(Product(SampleShape(x.shape())) == num_input(),
          "expected a batch with {} values a sample, got {}", num_input(), x.shape());
  const Tensor rows = Reshape(x, {x.shape(0), num_input()});
  Tensor y = rectified ? RectifiedAffine(rows, weight(), bias()) : Affine(rows, weight(), bias());
  if (flag == kTrain) {
    Save(rows);
    SaveShape(x.shape());
  }
  return y;
}

const Gradients Dense::Backward(int /*flag*/, const Tensor& dy) {
  const Shape x_shape = Restore().shape();
  const Tensor rows = Restore();
  Gradients result = {{}, std::vector<Tensor>(bias().empty() ? 1 : 2)};
  if (context().input_gradient) result.first = Reshape(Mult(dy, Transpose(weight())), x_shape);
  if (context().param_gradients) {
    result.second[0] = Mult(Transpose(rows), dy);
    if (!bias().empty()) result.second[1] = Sum(dy, 0);
  }
  return result;
}

LayerTraits Dense::traits() const {
  LayerTraits traits = UsualTraits(this);
  traits.takes_varying_axes = false;
  traits.linear_part = [this]() -> LinearPart {
    return {
        [this](double p) { return Max(Reduce(ReduceOp::kSumAbs, weight(), {p == 1 ? 1U : 0U})); },
        [this](const Tensor& /*x*/, const Tensor& y) { return SquaresBeforeBias(y, bias()); },
        AsLinearMap(weight())};
  };
  traits.lipschitz = [this](double p) { return NormOfLinearPart(*this, weight(), p); };
  traits.on_sample = [this](SampleSteps& s) {
    s.outputs = {s.Affine(s.inputs[0], weight(), bias())};
  };
  return traits;
}

}  // namespace singa
