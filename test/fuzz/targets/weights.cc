// The weights of one small net. A first letter says how they are held: t for nncombinator's text, b
// for its binary form and d for dopt's, and in upper case for a float64 net.
#include <cctype>
#include <cmath>
#include <stdexcept>

#include "convert/bare_weights.h"
#include "fuzz/target.h"
#include "io/proto_text.h"

namespace singa::fuzz {
namespace {

Net NetForWeights(BareFormat format, DataType type) {
  NetConf conf;
  ParseProtoText(format == BareFormat::kDopt ? R"(
      input { shape: [1, 2, 2] }
      layer { type: "convolution" convolution_conf { num_output: 1 kernel_size: 2 } }
      layer { type: "batchnorm" }
      layer { type: "dense" dense_conf { num_output: 2 } })"
                                             : R"(
      input { shape: 2 }
      layer { type: "dense" dense_conf { num_output: 1 bias_term: false } }
      layer { type: "batchnorm" }
      layer { type: "bias" }
      layer { type: "dense" dense_conf { num_output: 2 } })",
                 &conf);
  return Net(conf, {.data_type = type});
}

void ReadFuzzedWeights(std::string_view bytes) {
  Require(!bytes.empty(), "there is no first letter");
  const auto letter = static_cast<unsigned char>(bytes[0]);
  BareFormat format = BareFormat::kNncombinatorText;
  if (std::tolower(letter) == 'b') format = BareFormat::kNncombinatorBinary;
  if (std::tolower(letter) == 'd') format = BareFormat::kDopt;
  Net net = NetForWeights(format, std::isupper(letter) != 0 ? kFloat64 : kFloat32);
  ReadBareWeights(FileWith(bytes.substr(1)), format, &net);
  for (const NetParam& param : net.params()) {
    for (const double value : param.value.ToVector<double>())
      if (!std::isfinite(value)) throw std::logic_error("a weight that is not finite was read");
  }
}

}  // namespace
}  // namespace singa::fuzz

SINGA_FUZZ_TARGET(weights, bytes) { singa::fuzz::ReadFuzzedWeights(bytes); }
