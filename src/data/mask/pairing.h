// Finds each image's mask by its name.
#pragma once

#include <string>
#include <vector>

#include "data/image/listing.h"
#include "singa-like/proto/job.pb.h"

namespace singa {

struct MaskedListing {
  /// The images under source.path, within its limit, and their masks under source.labels. The
  /// other arguments are as for an ImageListing.
  static MaskedListing Of(const SourceConf& source, const MaskConf& conf,
                          Group& group = *Group::Alone(), size_t threads = 0);

  ImageListing images;
  /// One for each image.
  std::vector<std::string> masks = {};
};

}  // namespace singa
