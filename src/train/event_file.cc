#include "train/event_file.h"

#include <fmt/format.h>

#include <bit>
#include <cerrno>
#include <chrono>
#include <fstream>
#include <system_error>

#include "io/elements.h"
#include "model/loss/metric_types.h"
#include "singa-like/proto/tensorboard.pb.h"

namespace singa {
namespace {

constexpr std::string_view kEventsPrefix = "events.out.tfevents.";
constexpr std::string_view kEventsSuffix = ".singa-like";

/// The masked CRC-32C of a TFRecord. zlib's CRC-32 has another polynomial.
std::string RecordChecksum(std::string_view bytes) {
  constexpr uint32_t kCastagnoli = 0x82F63B78;
  constexpr uint32_t kMask = 0xA282EAD8;
  uint32_t crc = UINT32_MAX;
  for (const char byte : bytes) {
    crc ^= static_cast<uint8_t>(byte);
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1U) ^ ((crc & 1U) * kCastagnoli);
  }
  return EncodeLittleEndian(std::rotr(~crc, 15) + kMask, sizeof(crc));
}

std::string Framed(TensorBoardEvent event, double time) {
  event.set_wall_time(time);
  const std::string bytes = event.SerializeAsString();
  const std::string length = EncodeLittleEndian(bytes.size(), sizeof(uint64_t));
  return length + RecordChecksum(length) + bytes + RecordChecksum(bytes);
}

TensorBoardEvent EventOf(const EpochResult& epoch) {
  TensorBoardEvent event;
  event.set_step(epoch.epoch);
  const auto add = [&](const std::string& tag, std::optional<double> value) {
    if (!value) return;
    auto& scalar = *event.mutable_summary()->add_scalar();
    scalar.set_tag(tag);
    scalar.set_value(static_cast<float>(*value));
  };
  add("learning_rate", epoch.learning_rate);
  for (const MetricType& type : kMetricTypes) {
    add(fmt::format("{}/train", type.name), type.of(epoch.train));
    if (epoch.validation) add(fmt::format("{}/validation", type.name), type.of(*epoch.validation));
  }
  return event;
}

}  // namespace

void EventFile::Extend(std::span<const EpochResult> epochs) {
  const double now =
      std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
  std::string records;
  if (path_.empty()) {
    RemoveAll();
    path_ = folder_ / fmt::format("{}{:.6f}{}", kEventsPrefix, now, kEventsSuffix);
    TensorBoardEvent header;
    header.set_file_version("brain.Event:2");
    records = Framed(header, now);
  }
  for (const EpochResult& epoch : epochs.subspan(written_)) records += Framed(EventOf(epoch), now);
  if (!(std::ofstream(path_, std::ios::app | std::ios::binary) << records << std::flush)) {
    throw Error(fmt::format("{}: writing failed: {}", path_.string(),
                            std::generic_category().message(errno)));
  }
  written_ = epochs.size();
}

void EventFile::RemoveAll() const {
  std::error_code does_no_harm;
  for (const auto& entry : std::filesystem::directory_iterator(folder_, does_no_harm)) {
    const std::string name = entry.path().filename();
    if (name.starts_with(kEventsPrefix) && name.ends_with(kEventsSuffix))
      std::filesystem::remove(entry.path(), does_no_harm);
  }
}

}  // namespace singa
