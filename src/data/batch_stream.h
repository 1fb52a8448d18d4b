#pragma once

#include <functional>
#include <optional>

#include "data/dataset.h"

namespace singa {

/// Batches that the caller makes as they are needed, as a data loader does.
struct BatchStream {
  /// The next batch, or nothing at the end of a pass. The call after that starts the next pass.
  std::function<std::optional<Dataset>()> next;
  /// The batches that a pass is expected to have, or 0 where that is not known.
  size_t count = 0;
};

}  // namespace singa
