#include "core/device/filter_bank.h"

#include "singa-like/core/tensor_math.h"

namespace singa {

Tensor FilterBank::As(Layout layout, const std::function<Tensor(const Tensor&)>& pack) const {
  if (!constant_) return pack(ChannelsLast(weight_));
  const std::scoped_lock lock(mutex_);
  Tensor& kept = kept_[layout];
  if (kept.empty()) kept = pack(ChannelsLast(gain_.empty() ? weight_ : weight_ * gain_));
  return kept;
}

}  // namespace singa
