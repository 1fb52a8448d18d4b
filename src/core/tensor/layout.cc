#include "core/tensor/layout.h"

#include <algorithm>
#include <numeric>

namespace singa {

bool IsBroadcast(const Tensor& x) {
  for (size_t axis = 0; axis < x.nDim(); ++axis) {
    if (x.stride()[axis] == 0 && x.shape()[axis] > 1) return true;
  }
  return false;
}

std::vector<size_t> MemoryOrder(const Tensor& x) {
  std::vector<size_t> order(x.nDim());
  std::iota(order.begin(), order.end(), 0);
  if (IsBroadcast(x)) return order;
  std::ranges::sort(order, [&](size_t a, size_t b) {
    return x.stride()[a] != x.stride()[b] ? x.stride()[a] > x.stride()[b] : a < b;
  });
  return order;
}

Strides DenseStrides(const Tensor& x) {
  const std::vector<size_t> order = MemoryOrder(x);
  Strides strides(x.nDim());
  size_t stride = 1;
  for (size_t i = order.size(); i-- > 0;) {
    strides[order[i]] = stride;
    stride *= std::max<size_t>(x.shape()[order[i]], 1);
  }
  return strides;
}

bool IsDense(const Tensor& x) { return x.has_strides(DenseStrides(x)); }

Tensor SafeToRead(const Tensor& x, const Tensor& out) {
  if (!x.SharesMemoryWith(out)) return x;
  const bool in_place =
      x.address() == out.address() && x.shape() == out.shape() && x.has_strides(out.stride());
  return in_place ? x : x.Clone();
}

}  // namespace singa
