#include "singa-like/model/layer/projection.h"

#include <fnmatch.h>

#include <algorithm>

#include "model/call.h"
#include "model/layer/compact.h"
#include "model/layer/lora.h"
#include "model/layer/sequences.h"
#include "singa-like/core/tensor_math.h"
#include "singa-like/model/filler.h"
#include "singa-like/model/layer/dense.h"

namespace singa {

double LoraScale(const LoraConf& conf) {
  Require(conf.rank() > 0, "lora's rank must be above 0");
  Require(!conf.has_alpha() || conf.alpha() > 0, "lora's alpha must be above 0, got {}",
          conf.alpha());
  return conf.has_alpha() ? conf.alpha() / conf.rank() : 2;
}

bool MatchesLayer(const std::string& pattern, const std::string& name) {
  return fnmatch(("*." + pattern).c_str(), ("." + name).c_str(), 0) == 0;
}

bool Adapts(const LoraConf& conf, const std::string& name) {
  return conf.layers().empty() ||
         std::ranges::any_of(conf.layers(), [&](const std::string& pattern) {
           return MatchesLayer(pattern, name);
         });
}

namespace internal {

Projection::Projection(const AddChild& add, const std::string& name, const LayerConf& dense,
                       const Shape& in, const LoraConf* lora)
    : dense_(add(name, dense, in)) {
  if (lora == nullptr || !Adapts(*lora, name)) return;
  const double scale = LoraScale(*lora);
  const size_t outputs = dense.dense_conf().num_output();
  change_ = {
      add(name + ".lora_a", TokenDense(lora->rank(), false, MsraFiller()), in),
      add(name + ".lora_b", TokenDense(outputs, false, ConstantFiller(0)), {in[0], lora->rank()}),
      scale};
}

Tensor Projection::operator()(const Tensor& x) const {
  // A call's bookkeeping is a notable part of the time that such a token takes.
  if (!change_ && IsCompact(static_cast<Dense&>(*dense_).weight()) && x.data_type() == kFloat32 &&
      DefaultCallFlag() == kEval)
    return dense_->Forward(kEval, x);
  return change_ ? dense_(x) + change_->b(change_->a(x) * change_->scale) : dense_(x);
}

}  // namespace internal
}  // namespace singa
