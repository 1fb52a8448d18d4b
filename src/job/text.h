#pragma once

#include <string>

#include "singa-like/model/net.h"
#include "singa-like/proto/model.pb.h"

namespace singa {

/// A block's fields on one line. Protobuf escapes all text, so that stays text.
std::string OneLine(const google::protobuf::Message& conf);
/// The same with a line for each.
std::string LinePerField(const google::protobuf::Message& conf);

/// A job file, to be saved at `path`, that trains this net on from `weights`, if that is not empty.
/// It lacks only the data.
std::string JobText(const Net& net, const ModelInfo& info, const std::string& path,
                    const std::string& weights);

}  // namespace singa
