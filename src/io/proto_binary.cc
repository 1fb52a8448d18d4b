#include "io/proto_binary.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/io/coded_stream.h>

#include <string_view>

#include "singa-like/core/error.h"

namespace singa {
namespace {

enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kSized = 2, kFixed32 = 5 };

// False if the encoding is broken, or if messages are nested more than `room` deep.
bool CountItems(std::string_view bytes, const google::protobuf::Descriptor& type, int room,
                size_t* items) {
  if (room < 0) return false;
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
    if (inner != nullptr && !CountItems(rest.substr(0, number), *inner, room - 1, items))
      return false;
  }
  return true;
}

}  // namespace

bool ParseProtoBytes(const std::string& bytes, google::protobuf::Message* message) {
  const int room = google::protobuf::io::CodedInputStream::GetDefaultRecursionLimit();
  size_t items = 0;
  return bytes.size() <= kMaxProtoBytes &&
         CountItems(bytes, *message->GetDescriptor(), room, &items) &&
         message->ParseFromString(bytes);
}

}  // namespace singa
