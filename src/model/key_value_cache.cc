#include "model/key_value_cache.h"

#include <algorithm>
#include <bit>

#include "model/access.h"
#include "singa-like/core/tensor_index.h"

namespace singa {
namespace {

thread_local KeyValueCache* active_cache = nullptr;

}  // namespace

bool KeyValueCache::Suits(const Net& net) {
  return net.input_shapes() == std::vector<Shape>{{kVaries}} &&
         std::ranges::all_of(net.layers(),
                             [](const auto& layer) { return TraitsOf(*layer).by_token; });
}

KeyValueCache* KeyValueCache::Active() { return active_cache; }

Tensor KeyValueCache::Predict(const Net& net, const Tensor& ids) {
  const std::unique_ptr<KeyValueCache, void (*)(KeyValueCache*)> scope(
      active_cache = this, [](KeyValueCache* /*this*/) { active_cache = nullptr; });
  next_ = 0;
  rotations_.clear();
  Tensor output = net.Predict(ids);
  length_ += ids.shape(1);
  return output;
}

const Rotation& KeyValueCache::RotationOf(const Tensor& x, double base) {
  Rotation& rotation = rotations_[{x.shape(3), base}];
  if (rotation.cosines.empty()) rotation = RotationFor(x, length_, base);
  return rotation;
}

std::pair<Tensor, Tensor> KeyValueCache::Extend(const Tensor& keys, const Tensor& values) {
  return {Store(keys), Store(values)};
}

Tensor KeyValueCache::Store(const Tensor& more) {
  if (next_ == stores_.size()) stores_.emplace_back();
  Tensor& store = stores_[next_++];
  const size_t end = length_ + more.shape(1);
  if (store.empty() || store.shape(2) < end) {
    const Tensor larger = Tensor::Uninitialized(
        {more.shape(0), more.shape(2), std::bit_ceil(std::max<size_t>(end, 64)), more.shape(3)},
        more.device(), more.data_type());
    if (length_ > 0) SliceOn(larger, 0, length_, 2).CopyData(SliceOn(store, 0, length_, 2));
    store = larger;
  }
  SliceOn(store, length_, end, 2).CopyData(SwapAxes(more, 1, 2));
  return SwapAxes(SliceOn(store, 0, end, 2), 1, 2);
}

}  // namespace singa
