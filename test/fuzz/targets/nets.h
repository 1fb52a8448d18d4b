// What the targets that read nets share.
#pragma once

#include <google/protobuf/message.h>

#include <string>
#include <string_view>

#include "singa-like/model/net.h"
#include "singa-like/proto/model.pb.h"

namespace singa::fuzz {

/// A small net that was accepted must come back from a model file and predict: if not, that is a
/// std::logic_error. It then reads text or rows, is quantised and takes a step, all of which may be
/// refused.
void Exercise(Net& net, const ModelInfo& info = {});

/// The binary form of a `message` that is given as text, which can be read in a sample and keeps
/// its lengths right under mutation. Any other bytes stay as they are.
std::string InBinary(std::string_view bytes, google::protobuf::Message&& message);

}  // namespace singa::fuzz
