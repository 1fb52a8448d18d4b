#include "model/loss/formulas.h"

#include "singa-like/core/nn_ops.h"
#include "singa-like/core/tensor_index.h"

namespace singa {
namespace {

/// The sigmoid focal loss where the answer is yes: σ(−x)^γ·softplus(−x).
LossTerms FocalTermsOfYes(const Tensor& x, double gamma) {
  const Tensor doubt = Sigmoid(-x);
  const Tensor focus = Pow(doubt, gamma);
  const Tensor surprise = Map(MapOp::kSoftplus, -x);
  return {focus * surprise, focus * (-gamma * Sigmoid(x) * surprise - doubt)};
}

}  // namespace

LossTerms AbsoluteErrorTerms(const LossConf& /*conf*/, const Tensor& x, const Tensor& t) {
  const Tensor error = x - t;
  return {Abs(error), Sign(error)};
}

LossTerms HuberTerms(const LossConf& conf, const Tensor& x, const Tensor& t) {
  const Tensor error = x - t;
  const Tensor slopes = Clip(error, -conf.delta(), conf.delta());
  return {slopes * (error - 0.5 * slopes), slopes};
}

LossTerms QuantileTerms(const LossConf& conf, const Tensor& x, const Tensor& t) {
  const Tensor quantiles = Full({QuantileCount(conf)}, 0.5, x.device(), x.data_type());
  for (int k = 0; k < conf.quantile_size(); ++k)
    SliceRows(quantiles, k, k + 1).SetValue(conf.quantile(k));
  const Tensor error = x - t;
  const Tensor slopes = 0.5 * Sign(error) + (0.5 - quantiles);
  return {slopes * error, slopes};
}

LossTerms FocalTerms(const LossConf& conf, const Tensor& x, const Tensor& t) {
  const Tensor all = LogSoftmax(x, 1);
  const Tensor p = Exp(all);
  const Tensor log_p = Where(t, all, 0);  // A class masked by −∞ costs nothing.
  const Tensor doubt = Maximum(1 - p, 0);
  const Tensor focus = t * Pow(doubt, conf.gamma());
  // The derivative with respect to log p, in which log p/(1 − p) tends to −1 as p tends to 1.
  const Tensor inner = focus * (conf.gamma() * p * Where(doubt, log_p / doubt, -1) - 1);
  return {-focus * log_p, inner - p * Sum(inner, 1, kKeepAxes)};
}

LossTerms SigmoidFocalTerms(const LossConf& conf, const Tensor& x, const Tensor& t) {
  const LossTerms yes = FocalTermsOfYes(x, conf.gamma());
  const LossTerms no = FocalTermsOfYes(-x, conf.gamma());
  const Tensor rest = 1 - t;
  return {t * yes.values + rest * no.values, t * yes.slopes - rest * no.slopes};
}

LossTerms KlDivergenceTerms(const LossConf& /*conf*/, const Tensor& x, const Tensor& t) {
  const Tensor log_p = LogSoftmax(x, 1);
  return {Where(t, t * (Log(t) - log_p), 0), Exp(log_p) * Sum(t, 1, kKeepAxes) - t};
}

}  // namespace singa
