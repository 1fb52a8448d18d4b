#pragma once

#include <algorithm>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "singa-like/model/layer.h"

namespace singa {

/// Constants that are made from a layer's parameters on first use, and again after one has changed.
/// Any number of threads may share one.
template <class Constants>
class ParamCache {
 public:
  /// `other` is a second layer that they depend on, or null. make() gives a shared_ptr.
  template <class Make>
  std::shared_ptr<const Constants> Get(Layer& layer, Layer* other, const Make& make) {
    std::vector<Tensor> params = layer.param_values();
    if (other != nullptr) std::ranges::copy(other->param_values(), std::back_inserter(params));
    const std::scoped_lock lock(mutex_);
    const auto unchanged = [](const Tensor& param, const std::pair<Tensor, uint64_t>& source) {
      return param.SharesMemoryWith(source.first) && param.version() == source.second;
    };
    if (!constants_ || !std::ranges::equal(params, sources_, unchanged)) {
      sources_.clear();
      constants_ = make();
      for (const Tensor& param : params) sources_.emplace_back(param, param.version());
    }
    return constants_;
  }

 private:
  std::mutex mutex_;
  std::vector<std::pair<Tensor, uint64_t>> sources_;  // Each parameter, with its version then.
  std::shared_ptr<const Constants> constants_;
};

}  // namespace singa
