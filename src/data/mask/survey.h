// What a set of masks holds, and so how to read it.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "data/mask/stored.h"
#include "singa-like/core/group.h"
#include "singa-like/proto/model.pb.h"

namespace singa {

/// More colours than these come from smoothed edges, and are no classes.
inline constexpr size_t kMostMaskColours = 256;

/// How many pixels are near black, near white, and neither.
struct MaskTones {
  size_t black = 0, white = 0, between = 0;
  /// Those between that are like their neighbours, and so belong to an area and not to an edge.
  size_t flat = 0;
};

class MaskSurvey {
 public:
  /// Collective: each process looks into a share of the files, on `threads` threads.
  explicit MaskSurvey(const std::vector<std::string>& paths, Group& group = *Group::Alone(),
                      size_t threads = 0);

  /// The settings, with the values or the colours of the classes if they need and lack them,
  /// and with the palette if its indices are read.
  MaskConf Complete(MaskConf conf) const;

  /// The grey levels and palette indices that occur.
  const std::set<int32_t>& values() const { return values_; }
  bool has_bits() const { return has_bits_; }
  bool has_jpegs() const { return has_jpegs_; }
  /// Whether they show white shapes on black, whatever has happened to the edges.
  bool LookBlackAndWhite() const;
  /// Whether they do, and smoothing or an earlier compression has left many other levels.
  bool AreSmoothed() const;

 private:
  void Add(const std::string& path, const std::string& finding);

  std::set<int32_t> values_, colours_;
  std::map<int32_t, int32_t> palette_;
  MaskTones tones_;
  /// Whether some file is RGB, or two palettes give an index different colours.
  bool by_colour_ = false;
  bool has_bits_ = false, has_jpegs_ = false;
  /// The file with which the colours became too many.
  std::string too_colourful_;
};

}  // namespace singa
