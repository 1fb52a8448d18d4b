// Local response normalisation where ONNX's own op cannot say it, as for an even window. With the
// channels as the rows of one image x, it is spelt out as x/(AveragePool(x·x)·alpha + k)^beta.
#include <utility>

#include "convert/onnx/import_ops.h"

namespace singa::onnx_import {

std::vector<const onnx::NodeProto*> LrnDivisor(const onnx::NodeProto& div, Conversion* conversion) {
  const auto is_plain = [](const onnx::NodeProto& node, int inputs) {
    return node.domain().empty() && node.input_size() == inputs && node.output_size() == 1;
  };
  if (div.op_type() != "Div" || !is_plain(div, 2) || div.attribute_size() > 0) return {};
  std::vector<const onnx::NodeProto*> steps;
  for (const std::string op : {"Pow", "Add", "Mul", "AveragePool", "Mul"}) {
    const onnx::NodeProto* step = steps.empty() ? Node(div, conversion).Producer(1, op)
                                                : Node(*steps.back(), conversion).Producer(0, op);
    const bool pool = op == "AveragePool";
    if (step == nullptr || !is_plain(*step, pool ? 1 : 2) ||
        step->attribute_size() != (pool ? 3 : 0) ||
        conversion->SoleReader(step->output(0)) == nullptr)
      return {};
    steps.push_back(step);
  }
  const onnx::NodeProto& squares = *steps.back();
  if (squares.input(0) != div.input(0) || squares.input(1) != div.input(0)) return {};
  return steps;
}

void SpeltOutLrn(Node& node, const std::vector<const onnx::NodeProto*>& divisor) {
  const auto step = [&](size_t i) { return Node(*divisor[i], &node.state()); };
  const Ints kernel = step(3).List("kernel_shape");
  const int64_t size = SizeSetting(kernel.empty() ? 0 : kernel[0]);
  const Flow& x = node.flow(0);
  Require(kernel == Ints{size, 1} && step(3).List("pads") == Ints{size / 2, 0, (size - 1) / 2, 0} &&
              step(3).Int("count_include_pad", 0) == 1 && x.rank() == 4 && x.dims()[1] == 1,
          "it normalises over a window that is not an lrn layer's");
  RequireBatchFirst(x);

  Draft draft = DraftOf("lrn");
  LRNConf& conf = *draft.conf.mutable_lrn_conf();
  conf.set_local_size(size);
  conf.set_beta(step(0).Real(1, "", 0));
  conf.set_k(step(1).Real(1, "", 0));
  conf.set_alpha(step(2).Real(1, "", 0));
  const Port port = node.net().Channels(x.Reshaped({kBatch, x.dims()[2], x.dims()[3]}));
  node.Set(x.Over(node.Add(std::move(draft), {port})[0]));
}

}  // namespace singa::onnx_import
