// What a loadable back end exports.
#pragma once

#include <memory>
#include <string>

#include "singa-like/core/device.h"

namespace singa {

class BackendModule {
 public:
  /// The library's version that it was built with. This stays the first member.
  virtual const char* version() const = 0;
  /// Throws an Error that says why, where the driver cannot be used.
  virtual int DeviceCount() const = 0;
  /// Throws an Error that says why, where this one cannot be used.
  virtual std::string Describe(int index) const = 0;
  virtual std::shared_ptr<Backend> Create(int index, const DeviceOptions& options) const = 0;

 protected:
  ~BackendModule() = default;
};

}  // namespace singa

extern "C" __attribute__((visibility("default"))) const singa::BackendModule* SingaBackendModule();
