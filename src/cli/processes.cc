#include "cli/processes.h"

#include <chrono>
#include <optional>
#include <thread>

#include "core/group/launch.h"
#include "singa-like/core/log.h"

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
  if (joined != nullptr) return joined->reports_failure();
  if (ReadLaunch().rank > 0) std::this_thread::sleep_for(std::chrono::seconds(5));
  return true;
}

}  // namespace singa::cli
