// A prototxt. After a line "# weights" comes its caffemodel, or that message as text.
#include "convert/foreign_net.h"
#include "fuzz/target.h"
#include "fuzz/targets/nets.h"
#include "singa-like/proto/caffe.pb.h"
#include "singa-like/train/interchange.h"

SINGA_FUZZ_TARGET(caffe, bytes) {
  using singa::fuzz::FileWith;
  constexpr std::string_view kMarker = "# weights\n";
  const size_t marker = bytes.find(kMarker);
  singa::ImportOptions options = {.format = "caffe"};
  if (marker != std::string_view::npos) {
    const std::string_view weights = bytes.substr(marker + kMarker.size());
    options.weights = FileWith(singa::fuzz::InBinary(weights, singa::caffe::Weights()), "weights");
  }
  const std::string path = FileWith(bytes.substr(0, marker));
  singa::LooksLikeCaffe(path);
  singa::LoadedNet loaded = singa::Import(path, options);
  singa::fuzz::Exercise(loaded.net, loaded.info);
}
