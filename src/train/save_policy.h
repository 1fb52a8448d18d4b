// After which epochs a run writes its files.
#pragma once

#include <cstddef>

namespace singa {

/// Whether to save after `epoch`, which took `seconds`, if the last save followed `saved_epoch`.
///
/// The files hold the whole history, so writing them after every epoch takes time that grows with
/// the square of the epochs. Late epochs that are too quick to watch are therefore saved only when
/// the history has grown by a tenth. Those saves together write it about eleven times.
constexpr bool IsSaveDue(size_t epoch, double seconds, size_t saved_epoch) {
  constexpr size_t kEpochsAlwaysSaved = 100;
  constexpr double kNoticeableSeconds = 0.25;
  return epoch <= kEpochsAlwaysSaved || seconds >= kNoticeableSeconds ||
         epoch - saved_epoch >= saved_epoch / 10;
}

}  // namespace singa
