#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>

namespace singa {

/// Immutable plans by key. Past a bound, the one unused for longest is dropped.
template <class Key, class Plan>
class PlanCache {
 public:
  /// make() returns a pointer to a new plan.
  template <class Make>
  std::shared_ptr<const Plan> Get(const Key& key, const Make& make) {
    const std::scoped_lock lock(mutex_);
    auto found = entries_.find(key);
    if (found == entries_.end()) {
      if (entries_.size() == kCapacity) {
        entries_.erase(
            std::ranges::min_element(entries_, {}, [](const auto& e) { return e.second.used; }));
      }
      found = entries_.emplace(key, Entry{make(), 0}).first;
    }
    found->second.used = ++clock_;
    return found->second.plan;
  }

 private:
  static constexpr size_t kCapacity = 1024;

  struct Entry {
    std::shared_ptr<const Plan> plan;
    uint64_t used;
  };
  std::mutex mutex_;
  std::map<Key, Entry> entries_;
  uint64_t clock_ = 0;
};

}  // namespace singa
