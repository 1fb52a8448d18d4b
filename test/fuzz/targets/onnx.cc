// An ONNX file, or its message as text. Beside it lie 64 bytes of external data, "zeros.bin".
#include "fuzz/target.h"
#include "fuzz/targets/nets.h"
#include "singa-like/proto/onnx.pb.h"
#include "singa-like/train/interchange.h"

SINGA_FUZZ_TARGET(onnx, bytes) {
  using singa::fuzz::FileWith;
  static const std::string external = FileWith(std::string(64, '\0'), "zeros.bin");
  singa::LoadedNet loaded = singa::Import(
      FileWith(singa::fuzz::InBinary(bytes, singa::onnx::ModelProto())), {.format = "onnx"});
  singa::fuzz::Exercise(loaded.net, loaded.info);
}
