// One of SINGA's snapshots, as the weights of one small net.
#include <cmath>
#include <stdexcept>

#include "convert/snapshot_weights.h"
#include "fuzz/target.h"
#include "io/proto_text.h"

SINGA_FUZZ_TARGET(snapshot, bytes) {
  singa::NetConf conf;
  singa::ParseProtoText(R"(
      input { shape: [1, 2, 2] }
      layer { name: "c" type: "convolution" convolution_conf { num_output: 2 kernel_size: 2 } }
      layer { name: "d" type: "dense" dense_conf { num_output: 2 bias_term: false } })",
                        &conf);
  singa::Net net(conf);
  singa::ReadSnapshotWeights(singa::fuzz::FileWith(bytes), &net);
  for (const singa::NetParam& param : net.params()) {
    for (const double value : param.value.ToVector<double>())
      if (!std::isfinite(value)) throw std::logic_error("a weight that is not finite was read");
  }
}
