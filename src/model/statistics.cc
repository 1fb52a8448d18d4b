#include "model/statistics.h"

#include "core/tensor/training_ops.h"

namespace singa {

void ApplyStatisticUpdates(const std::vector<StatisticUpdate>& updates, const Tensor& halted) {
  std::vector<UpdateItem> items;
  items.reserve(updates.size());
  for (const auto& [value, batch, share, scale, deferred] : updates) {
    items.push_back({.value = value, .gradient = batch, .rate = share, .gradient_scale = scale});
  }
  Update({.rule = UpdateRule::kBlend}, items, {}, halted);
}

}  // namespace singa
