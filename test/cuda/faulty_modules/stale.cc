// A module of another version.
#include "core/device/module.h"

namespace {

class Stale final : public singa::BackendModule {
 public:
  const char* version() const override { return "0.0.1"; }
  int DeviceCount() const override { return 1; }
  std::string Describe(int /*index*/) const override { return "stale"; }
  std::shared_ptr<singa::Backend> Create(int /*index*/,
                                         const singa::DeviceOptions& /*options*/) const override {
    return nullptr;
  }
};

}  // namespace

const singa::BackendModule* SingaBackendModule() {
  static const Stale module;
  return &module;
}
