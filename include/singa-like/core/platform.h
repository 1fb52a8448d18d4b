#pragma once

#include <memory>
#include <string>
#include <vector>

#include "singa-like/core/device.h"

namespace singa {

struct DeviceInfo {
  std::string name;  ///< As CreateDevice takes it.
  bool available = false;
  std::string description;  ///< What it is, or why it cannot be used.
};

/// Finds and creates devices.
class Platform {
 public:
  /// The CPU device of tensors that were given none.
  static const std::shared_ptr<Device>& GetDefaultDevice();

  /// "cpu", "cuda", "cuda:1", or "auto": the first GPU if there is one, else the CPU. A device that
  /// is named and missing is an error that says why, and "auto" warns of a GPU that it cannot use.
  /// Under a launcher, "cuda" and "auto" take the GPU of the process's rank on its machine.
  /// Calls for the same GPU with the same options give the same Device, for as long as it lives.
  static std::shared_ptr<Device> CreateDevice(const std::string& name,
                                              const DeviceOptions& options = {});

  /// Every device, and a row for each back end that is unavailable.
  static std::vector<DeviceInfo> ListDevices();

  /// The GPUs that CUDA sees; 0 where it is unavailable.
  static int GetNumGPUs();

  /// The cores that affinity and the cgroup's quota allow this process. Under a launcher, its share
  /// of them.
  static int AllowedCores();
};

}  // namespace singa
