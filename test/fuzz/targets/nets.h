// What the targets that read nets share.
#pragma once

#include <google/protobuf/message.h>

#include <string>
#include <string_view>

#include "singa-like/model/net.h"
#include "singa-like/proto/model.pb.h"

namespace singa::fuzz {

/// A small net that was accepted must predict, and come back from a model file: if not, that is a
/// std::logic_error. One that is compiled then takes a step, which may be refused.
void Exercise(Net& net, const ModelInfo& info = {});

/// The binary form of a `message` that is given as text, which can be read in a sample and keeps
/// its lengths right under mutation. Any other bytes stay as they are.
std::string InBinary(std::string_view bytes, google::protobuf::Message&& message);

}  // namespace singa::fuzz
