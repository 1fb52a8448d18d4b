// What the main function of a program for SINGA expects to find, LOG and CHECK included.
#pragma once

#include <glog/logging.h>

#include <cstring>

namespace singa {

/// Where `option` stands in argv, or −1.
inline int ArgPos(int argc, const char* const* argv, const char* option) {
  for (int i = 0; i < argc; ++i) {
    if (std::strcmp(argv[i], option) == 0) return i;
  }
  return -1;
}

/// There are no channels, and so nothing to prepare: FeedForwardNet::set_on_epoch takes their
/// place.
inline void InitChannel(const char* /*program*/) {}

}  // namespace singa
