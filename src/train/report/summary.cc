#include "train/report/summary.h"

#include <algorithm>
#include <set>

#include "model/settings.h"

namespace singa {

NetSummary Summarize(const Net& net) {
  NetSummary summary;
  const NetConf conf = net.conf();
  std::set<const void*> counted;  // A parameter that layers share counts for the first.
  for (int index = 0; const auto& layer : net.layers()) {
    NetSummary::Row row{.name = layer->name(),
                        .type = ToLower(conf.layer(index++).type()),
                        .output_shape = layer->GetOutputSampleShape(),
                        .flops = layer->flops()};
    const std::vector<ParamSpec> specs = layer->param_specs();
    for (size_t i = 0; const Tensor& value : layer->param_values()) {
      const bool learns =
          (layer->param_info(i).learnable && specs[i].lr_mult() > 0) || value.data_type() == kInt8;
      if (counted.insert(value.address()).second && learns) row.parameters += value.Size();
      ++i;
    }
    summary.parameters += row.parameters;
    summary.flops += row.flops;
    summary.layers.push_back(row);
  }
  return summary;
}

std::string DescribeInputs(const Net& net) {
  const std::vector<Shape> shapes = net.input_shapes();
  if (std::ranges::none_of(shapes, Varies)) return ToString(net.input_shape());
  std::string text;
  for (const Shape& shape : shapes) text += (text.empty() ? "" : ", ") + ToString(shape);
  return text;
}

}  // namespace singa
