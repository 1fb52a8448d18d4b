#include "singa-like/model/layer/diff_dense.h"

#include "core/tensor/sparse_ops.h"
#include "model/layer/batches.h"
#include "model/layer/compact.h"
#include "singa-like/core/tensor_math.h"

namespace singa {

using internal::WeightStamp;

WeightStamp::WeightStamp(const Dense& layer)
    : params_(std::make_shared<std::array<Tensor, 2>>(std::array{layer.weight(), layer.bias()})),
      version_(Version()) {}

// Versions only rise, so their sum changes whenever one does.
uint64_t WeightStamp::Version() const { return (*params_)[0].version() + (*params_)[1].version(); }

void WeightStamp::Renew() { version_ = Version(); }

// A layer's weight and bias are replaced together.
bool WeightStamp::IsOf(const Dense& layer) const {
  return params_ != nullptr && (*params_)[0].SharesMemoryWith(layer.weight());
}

void WeightStamp::RequireCurrent(const Dense& layer) const {
  Require(IsOf(layer),
          "the earlier output is not from this layer's weights, or they have been moved or "
          "converted since; compute it afresh from the whole input");
  Require(version_ == Version(),
          "the earlier output is stale: the weights have changed since; compute it afresh from the "
          "whole input");
}

void DiffDense::Setup(const Shape& in_sample, const LayerConf& conf) {
  Require(!conf.dense_conf().has_axis() && !conf.dense_conf().has_tie(),
          "axis and tie are for the dense layer");
  Require(!conf.dense_conf().transpose(), "transpose is for the dense layer");
  Dense::Setup(in_sample, conf);
}

const Tensor DiffDense::Forward(int flag, const Tensor& x) {
  if (!IsSparse(x)) return Dense::Forward(flag, x);
  if (IsCompact(weight())) RequirePrediction(flag, x, weight());
  Tensor y = Refresh(x).value();
  if (flag == kTrain) Save(x);
  return y;
}

const Gradients DiffDense::Backward(int flag, const Tensor& dy) {
  const Tensor last = Restore();
  if (!IsSparse(last)) {
    Save(last);
    return Dense::Backward(flag, dy);
  }
  RequireGradientShape(dy, {last.shape(0), num_output()});
  Gradients result = {{}, std::vector<Tensor>(bias().empty() ? 1 : 2)};
  if (context().param_gradients) {
    result.second[0] = SparseWeightGradient(last.To(weight().device()), dy, num_input());
    if (!bias().empty()) result.second[1] = Sum(dy, 0);
  }
  return result;
}

Accumulator DiffDense::Refresh(const Tensor& x) const { return Accumulate(bias(), x); }

Accumulator DiffDense::Update(const Accumulator& previous, const Tensor& changes) const {
  previous.stamp().RequireCurrent(*this);
  const Tensor& start = previous.value();
  if (start.shape(0) == 1) return Accumulate(Reshape(start, {num_output()}), changes);
  Require(changes.nDim() > 0 && changes.shape(0) == start.shape(0),
          "expected changes for each of the earlier output's {} samples, got {}", start.shape(0),
          changes.nDim() > 0 ? changes.shape(0) : 0);
  return Accumulate(start, changes);
}

Accumulator DiffDense::Accumulate(const Tensor& start, const Tensor& x) const {
  const Tensor& w = weight();
  Accumulator result;
  result.layer_ = name();
  result.stamp_ = WeightStamp(*this);
  const auto started = [&](const Tensor& sums) { return start.empty() ? sums : sums + start; };
  if (IsSparse(x)) {
    if (!w.device()->is_host()) RequireIndices(x, num_input());  // While the host can see them.
    result.value_ = IsCompact(w) ? started(SparseProduct(x.To(w.device()), w, {}) * weight_scale())
                                 : SparseProduct(x.To(w.device()), w, start);
    return result;
  }
  Require(x.nDim() > 0 && Product(SampleShape(x.shape())) == num_input(),
          "expected SparseRows, or a batch with {} values a sample, got {}", num_input(),
          x.shape());
  const Tensor rows = Reshape(x.To(w.device()).AsType(IsCompact(w) ? kFloat32 : w.data_type()),
                              {x.shape(0), num_input()});
  if (IsCompact(w)) {
    result.value_ = started(CompactAffine(rows, w, weight_scale(), {}));
    return result;
  }
  result.value_ = start.nDim() == 2 ? Mult(rows, w) + start : Affine(rows, w, start);
  return result;
}

LayerTraits DiffDense::traits() const {
  LayerTraits traits = Dense::traits();
  traits.stated_by = &typeid(DiffDense);
  traits.traceable = false;
  return traits;
}

}  // namespace singa
