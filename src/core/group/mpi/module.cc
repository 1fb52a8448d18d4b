// The start and the end of MPI.
#include <unistd.h>

#include <cstdlib>

#include "core/group/mpi/transport.h"

namespace singa::mpi {
namespace {

pid_t joined_process = 0;  // A forked child has no part in MPI.

// MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF, whoever calls it.
int OnFinalize(MPI_Comm /*self*/, int /*key*/, void* transport, void* /*extra*/) {
  try {
    static_cast<MpiTransport*>(transport)->Leave();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the group's last user has been told.
  }
  return MPI_SUCCESS;
}

// MPI_Finalize waits for all processes. One that fails by itself goes without it, so that the
// launcher ends the others at once. After a common failure the wait lets the first print it.
void OnExit(int status, void* joined) {
  const auto& transport = *static_cast<MpiTransport*>(joined);
  int finalized = 0;
  MPI_Finalized(&finalized);
  if (finalized != 0 || getpid() != joined_process || transport.broken()) return;
  if (status == 0 || transport.just_settled()) MPI_Finalize();
}

class MpiModule final : public TransportModule {
  const char* version() const override { return SINGA_VERSION; }

  std::unique_ptr<Transport> Join() const override {
    int finalized = 0;
    int initialized = 0;
    MPI_Finalized(&finalized);
    MPI_Initialized(&initialized);
    Require(finalized == 0, "the program has ended MPI already");
    int provided = 0;
    if (initialized == 0 &&
        MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided) != MPI_SUCCESS) {
      throw Error("MPI cannot be started");
    }
    auto transport = std::make_unique<MpiTransport>();
    int key = 0;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, OnFinalize, &key, nullptr);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, transport.get());
    joined_process = getpid();
    if (initialized == 0) on_exit(OnExit, transport.get());
    return transport;
  }
};

}  // namespace
}  // namespace singa::mpi

const singa::TransportModule* SingaTransportModule() {
  static const singa::mpi::MpiModule module;
  return &module;
}
