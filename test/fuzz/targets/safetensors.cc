// A safetensors file. A mutation seldom keeps the length of the header or our checksum right, so
// both are repaired.
#include "io/safetensors.h"

#include <algorithm>
#include <string>

#include "fuzz/target.h"
#include "fuzz/targets/nets.h"
#include "io/checksum.h"
#include "io/proto_text.h"
#include "singa-like/io/model_file.h"
#include "train/run_state.h"

namespace singa::fuzz {
namespace {

// The header is taken to end with the last "]}}" and its padding.
std::string WithHeaderLength(std::string_view bytes) {
  constexpr size_t kLengthBytes = 8;
  const size_t last = bytes.rfind("]}}");
  if (last == std::string_view::npos || last < kLengthBytes) return std::string(bytes);
  const size_t end = std::min(bytes.find_first_not_of(' ', last + 3), bytes.size());
  return EncodeLittleEndian(end - kLengthBytes, kLengthBytes).append(bytes.substr(kLengthBytes));
}

std::string WithChecksum(std::string bytes, const Safetensors& file) {
  const std::string checksum = Checksum(file);
  const size_t at = bytes.find("crc32:");
  return at == std::string::npos ? bytes : bytes.replace(at, checksum.size(), checksum);
}

void StartFrom(std::string_view bytes) {
  NetConf conf;
  ParseProtoText(
      "input { shape: 2 } layer { name: 'fc' type: 'dense' dense_conf { num_output: 2 } }", &conf);
  Net net(conf);
  InitFrom(FileWith(bytes), &net);
}

// As the run that wrote the record would.
void Resume(const std::string& record) {
  RunRecord identity;
  ParseProtoText(record, &identity);
  for (const char* set : {"training", "validation"}) (*identity.mutable_data_checksum())[set];
  const RunState state = FromRecord(record, identity);
  state.Finished(identity.job());
  state.KeptEpoch(identity.job());
}

void ReadFuzzedSafetensors(std::string_view given) {
  try {
    const Safetensors unrepaired(ByteSource::Of(given));
    Checksum(unrepaired);
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): the repaired file comes next
  }
  const std::string bytes = WithHeaderLength(given);
  const Safetensors file(ByteSource::Of(bytes));
  if (!file.metadata().contains("net")) return StartFrom(bytes);
  LoadedNet loaded = LoadNetFromBytes(WithChecksum(bytes, file));
  Exercise(loaded.net, loaded.info);
  if (loaded.notes.contains("run")) Resume(loaded.notes["run"]);
}

}  // namespace
}  // namespace singa::fuzz

SINGA_FUZZ_TARGET(safetensors, bytes) { singa::fuzz::ReadFuzzedSafetensors(bytes); }
