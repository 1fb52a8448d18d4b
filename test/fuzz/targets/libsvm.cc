// Fits LIBSVM rows, and gives them to a net as dense and as sparse samples.
#include <algorithm>
#include <cmath>

#include "core/tensor/sparse_ops.h"
#include "data/formats.h"
#include "data/libsvm/rows.h"
#include "fuzz/target.h"
#include "fuzz/targets/data_checks.h"

namespace singa::fuzz {
namespace {

Net SparseNet(const Shape& input) {
  Net net(input);
  LayerConf layer;
  layer.set_type("diff_dense");
  layer.mutable_dense_conf()->set_num_output(1);
  net.Add(layer);
  return net;
}

void CheckLibsvm(std::string_view bytes) {
  DataConf conf;
  conf.mutable_train()->set_path(FileWith(bytes));
  FormatOf(conf.train());
  const LibsvmRows rows = ParseLibsvm(conf.train().path());
  if (std::ranges::count(rows.indices, 0) > 0) conf.mutable_libsvm()->set_index_base(0);
  if (rows.size() > 5) conf.set_validation_fraction(0.3);
  if (rows.size() == 5) {
    LibsvmConf::Range& range = *conf.mutable_libsvm()->add_range();
    range.set_first(2);
    range.set_last(9);
  }
  const bool classifies = rows.labels[0] == std::floor(rows.labels[0]);
  const FittedData fitted = FitLibsvm({conf, {}, classifies, 0});
  const Shape input = fitted.samples.sample_shape();
  if (Product(input) > 1000) return;

  const Dataset again = ReadLibsvm({conf.train(), fitted.info, Net(input), true});
  Expect(FirstValues(again) == FirstValues(fitted.samples), "the same samples");
  Expect(again.Checksum() == fitted.samples.Checksum(), "the same rows and targets");
  Net net = SparseNet(input);
  const Tensor sparse = again.source().For(net)->Read(again.rows()).at(0);
  Expect(IsSparse(sparse), "diff_dense gets sparse rows");
  Expect(net.Forward(kEval, sparse).shape(0) == rows.size(), "an output for each row");
}

}  // namespace
}  // namespace singa::fuzz

SINGA_FUZZ_TARGET(libsvm, bytes) { singa::fuzz::CheckLibsvm(bytes); }
