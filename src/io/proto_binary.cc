#include "io/proto_binary.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/io/coded_stream.h>

#include <string_view>

#include "singa-like/core/error.h"

namespace singa {
namespace {

enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kSized = 2, kFixed32 = 5 };

// False if the encoding is broken. No message of ours holds its own type, which bounds the depth.
bool CountItems(std::string_view bytes, const google::protobuf::Descriptor& type, size_t* items) {
  google::protobuf::io::CodedInputStream in(reinterpret_cast<const uint8_t*>(bytes.data()),
                                            static_cast<int>(bytes.size()));
  while (const uint32_t tag = in.ReadTag()) {
    const auto* field = type.FindFieldByNumber(static_cast<int>(tag >> 3U));
    const uint32_t wire = tag & 7U;
    if (wire == kSized || field == nullptr) ++*items;
    Require(*items <= kMaxProtoItems, "the file has more blocks and names than the limit of {}",
            kMaxProtoItems);
    if (wire == kFixed32 || wire == kFixed64) {
      if (!in.Skip(wire == kFixed32 ? 4 : 8)) return false;
      continue;
    }
    uint64_t number = 0;
    if ((wire != kVarint && wire != kSized) || !in.ReadVarint64(&number)) return false;
    if (wire == kVarint) continue;
    const std::string_view rest = bytes.substr(in.CurrentPosition());
    if (number > rest.size() || !in.Skip(static_cast<int>(number))) return false;
    const auto* inner = field == nullptr ? nullptr : field->message_type();
    if (inner != nullptr && !CountItems(rest.substr(0, number), *inner, items)) return false;
  }
  return true;
}

}  // namespace

bool ParseProtoBytes(const std::string& bytes, google::protobuf::Message* message) {
  size_t items = 0;
  return bytes.size() <= kMaxProtoBytes && CountItems(bytes, *message->GetDescriptor(), &items) &&
         message->ParseFromString(bytes);
}

}  // namespace singa
