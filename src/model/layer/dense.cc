#include "singa-like/model/layer/dense.h"

#include <utility>

#include "core/tensor/product_ops.h"
#include "core/varying_axes.h"
#include "model/layer/built_in_traits.h"
#include "model/layer/compact.h"
#include "model/optimizer/operator_norm.h"
#include "singa-like/core/tensor_index.h"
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
  Require(!dense.has_tie() || (conf.param_size() > 0 && conf.param(0).has_tie()),
          "tie takes effect only in a Net; in a Module, multiply by the embedding's weight");
  Require(dense.num_output() > 0, "needs dense_conf.num_output above 0");
  Require(dense.bias_term() || !dense.has_bias_filler(), "bias_filler needs bias_term: true");
  const auto kept =
      static_cast<ptrdiff_t>(dense.axis() == 1 ? 0 : FirstAxis(in_sample.size() + 1) - 1);
  const Shape taken(in_sample.begin() + kept, in_sample.end());
  Require(!Varies(taken),
          "needs samples of a fixed shape, got {}, where -1 is an axis that varies; a sample's "
          "shape leaves out the batch's axis, and `axis: -1` applies the layer to each token",
          in_sample);
  out_sample_shape_.assign(in_sample.begin(), in_sample.begin() + kept);
  out_sample_shape_.push_back(dense.num_output());
  // An int8 product reads each output's weights together, but sparse rows read each input's.
  const bool by_outputs = conf.has_int8() && layer_type() == "dense";
  const size_t inputs = Product(taken);
  AddParam({.role = "weight", .transposed = !transpose(), .compactable = true},
           transpose() ? Shape{dense.num_output(), inputs} : Shape{inputs, dense.num_output()},
           dense.has_weight_filler() ? dense.weight_filler() : MsraFiller(),
           by_outputs && !transpose() ? Strides{1, inputs} : Strides());
  if (dense.bias_term()) AddParam({"bias"}, {dense.num_output()}, dense.bias_filler());
  AddWeightScale();
}

size_t Dense::FirstAxis(size_t rank) const {
  const int64_t axis = conf().dense_conf().axis();
  if (axis == 1) return 1;
  const int64_t first = axis < 0 ? axis + static_cast<int64_t>(rank) : axis;
  Require(first >= 1 && std::cmp_less(first, rank),
          "a batch with {} axes has no axis {} within its samples", rank, axis);
  return first;
}

const Tensor Dense::Forward(int flag, const Tensor& x) { return Apply(flag, x, false); }

Tensor Dense::Apply(int flag, const Tensor& x, bool rectified) {
  Require(x.nDim() > 0, "expected a batch, got {}", x.empty() ? "no tensor" : "a single number");
  const auto first = x.shape().begin() + static_cast<ptrdiff_t>(FirstAxis(x.nDim()));
  const Tensor w = Matrix();
  if (IsCompact(w)) {
    RequirePrediction(flag, x, w);
    if (first + 1 == x.shape().end() && *first == num_input())
      return CompactAffine(x, w, weight_scale(), bias());
  }
  Require(Product({first, x.shape().end()}) == num_input(),
          "expected a batch with {} values a {}, got {}", num_input(),
          flattens() ? "sample" : "token", x.shape());
  Shape shape(x.shape().begin(), first);
  shape.push_back(num_input());
  const Tensor rows = x.shape() == shape ? x : Reshape(x, shape);
  if (IsCompact(w)) return CompactAffine(rows, w, weight_scale(), bias());
  shape.back() = num_output();
  Tensor y = rectified ? Reshape(RectifiedAffine(FlattenAxes(rows, 0, -2), w, bias()), shape)
             : shape.size() == 2 ? Affine(rows, w, bias())
                                 : AffineOfRows(rows, w, bias());
  if (flag == kTrain) {
    Save(rows);
    SaveShape(x.shape());
  }
  return y;
}

const Gradients Dense::Backward(int /*flag*/, const Tensor& gradient) {
  const Shape x_shape = Restore().shape();
  const Tensor rows = FlattenAxes(Restore(), 0, -2);
  const Tensor dy = FirstAxis(x_shape.size()) > 1 ? FlattenAxes(gradient, 0, -2) : gradient;
  Gradients result = {{}, std::vector<Tensor>(bias().empty() ? 1 : 2)};
  const Tensor w = Matrix();
  if (context().input_gradient) result.first = Reshape(Mult(dy, Transpose(w)), x_shape);
  if (context().param_gradients) {
    result.second[0] = GradientOfRight(rows, dy, IsColumnMajor(w));
    if (transpose()) result.second[0].T();
    if (!bias().empty()) result.second[1] = Sum(dy, 0);
  }
  return result;
}

double Dense::flops() const {
  return 2.0 * static_cast<double>(num_input() * Product(WithVarying(out_sample_shape_, 1)));
}

LayerTraits Dense::traits() const {
  LayerTraits traits = UsualTraits(this);
  traits.by_token = out_sample_shape_.size() > 1;
  if (!flattens()) return traits;
  if (conf().has_int8()) {
    traits.on_sample = [this](SampleSteps& s) {
      s.outputs = {s.Int8Affine(s.inputs[0], Transpose(Matrix()), weight_scale(), bias())};
    };
    return traits;
  }
  const auto wide = [this] { return IsCompact(weight()) ? Matrix().AsType(kFloat32) : Matrix(); };
  traits.linear_part = [this, wide]() -> LinearPart {
    return {[wide](double p) { return Max(Reduce(ReduceOp::kSumAbs, wide(), {p == 1 ? 1U : 0U})); },
            [this](const Tensor& /*x*/, const Tensor& y) { return SquaresBeforeBias(y, bias()); },
            AsLinearMap(wide())};
  };
  traits.lipschitz = [this, wide](double p) { return NormOfLinearPart(*this, wide(), p); };
  traits.on_sample = [this, wide](SampleSteps& s) {
    s.outputs = {s.Affine(s.inputs[0], wide(), bias())};
  };
  return traits;
}

}  // namespace singa
