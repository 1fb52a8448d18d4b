#include "cli/processes.h"

#include <algorithm>
#include <chrono>
#include <optional>
#include <thread>

#include "core/group/launch.h"
#include "core/muted_warnings.h"

namespace singa::cli {
namespace {

const Group* joined = nullptr;

}  // namespace

void RunInGroup(const std::function<void(const std::shared_ptr<Group>&)>& command) {
  const std::shared_ptr<Group>& group = Group::World();
  joined = group.get();
  std::optional<MutedWarnings> muted;
  if (group->rank() > 0) muted.emplace();
  group->Together([&] { command(group); });
}

bool AwaitTurnToReport() {
  if (joined != nullptr && !joined->reports_failure()) return false;
  // Rank 1 waits less than the later ones, so that only it reports if rank 0 has died.
  std::this_thread::sleep_for(std::chrono::seconds(3) * std::min<size_t>(ReadLaunch().rank, 2));
  return true;
}

}  // namespace singa::cli
