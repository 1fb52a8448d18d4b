#include "model/statistics.h"

#include "core/tensor/training_ops.h"

namespace singa {

void ApplyStatisticUpdates(const std::vector<StatisticUpdate>& updates, const Tensor& halted) {
  std::vector<UpdateItem> items;
  items.reserve(updates.size());
  for (const StatisticUpdate& update : updates) {
    items.push_back({.value = update.value,
                     .gradient = update.batch,
                     .rate = update.share,
                     .gradient_scale = update.scale});
  }
  Update({.rule = UpdateRule::kBlend}, items, {}, halted);
}

}  // namespace singa
