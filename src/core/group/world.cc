// The group of the processes that a launcher started.
#include <unistd.h>

#include "core/device/host_limits.h"
#include "core/device/module_loader.h"
#include "core/group/launch.h"
#include "core/group/transport.h"
#include "singa-like/core/group.h"
#include "singa-like/core/log.h"
#include "singa-like/core/platform.h"

namespace singa {
namespace {

std::unique_ptr<Transport> JoinOthers(const Launch& launch) {
  const std::string path = BesideLibrary("libsinga-like-mpi.so");
  Require(access(path.c_str(), F_OK) == 0,
          "this build has no MPI (there is no {}); build with libopenmpi-dev installed, or run it "
          "without a launcher",
          path);
  std::unique_ptr<Transport> transport =
      LoadModule<TransportModule>(path, "SingaTransportModule").Join();
  if (transport->size() == launch.size) return transport;
  const size_t joined = transport.release()->size();
  Reject(
      "MPI joined only {} of them; use the mpirun of the MPI that singa-like was built with, or "
      "srun --mpi=pmix",
      joined);
}

void WarnOfIdleCores(const Launch& launch) {
  const int share = HostCoreShare(launch.local_size);
  if (launch.rank > 0 || !launch.bound_by_default || Platform::AllowedCores() >= share) return;
  Warn(
      fmt::format("mpirun has tied each process to {} of the {} cores that it could have; pass "
                  "--bind-to none, or --map-by slot:PE={}",
                  Platform::AllowedCores(), share, share));
}

}  // namespace

const std::shared_ptr<Group>& Group::Alone() {
  static const auto group = Transport::GroupOver(nullptr);
  return group;
}

const std::shared_ptr<Group>& Group::World() {
  const Launch launch = ReadLaunch();
  if (launch.size == 1) return Alone();
  // Never destroyed: MPI and CUDA end in their own time.
  static const auto* const world = new std::shared_ptr<Group>([&] {
    auto transport = At(fmt::format("a launcher started {} processes", launch.size),
                        [&] { return JoinOthers(launch); });
    WarnOfIdleCores(launch);
    return Transport::GroupOver(std::move(transport));
  }());
  return *world;
}

}  // namespace singa
