#pragma once

#include <chrono>
#include <functional>

#include "core/device/device_link.h"

namespace singa {

/// How a wait for a link's sums learns that it is in vain.
struct PeerWatch {
  /// Throws if another process has stopped. Only the thread that uses the link calls it.
  std::function<void()> require_others = [] {};
  std::chrono::duration<double> timeout = std::chrono::duration<double>::max();
};

/// A link that cannot tell by itself that another process has stopped.
class WatchedLink : public DeviceLink {
 public:
  /// Waits until every process has its link. From now on, a wait for the others throws when `watch`
  /// says so, and the sums are given up.
  virtual void Join(PeerWatch watch) = 0;
};

}  // namespace singa
