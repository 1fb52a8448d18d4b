#include "model/net/int8_stage.h"

#include <cmath>

#include "model/net/chains.h"
#include "singa-like/core/tensor_math.h"
#include "singa-like/model/layer/pooling.h"

namespace singa {
namespace {

const Pooling* AsMaxPooling(const Graph& graph, const Stage& stage) {
  const Graph::Node& node = graph.nodes()[stage.node];
  if (!IsExactly<Pooling>(*node.layer)) return nullptr;
  const auto* layer = static_cast<const Pooling*>(node.layer.get());
  return layer->is_planar() && node.conf.pooling_conf().pool() == PoolingConf::MAX ? layer
                                                                                   : nullptr;
}

// For each value, the bytes in which all its readers can take it.
std::vector<std::optional<ByteScale>> AcceptedBytes(const Graph& graph, size_t output,
                                                    const std::vector<Stage>& stages) {
  std::vector<std::optional<ByteScale>> accepted(graph.values().size());
  std::vector<bool> refused(accepted.size());
  const auto ask = [&](size_t value, std::optional<ByteScale> scale) {
    if (!scale || accepted[value].value_or(*scale) != scale) refused[value] = true;
    accepted[value] = refused[value] ? std::nullopt : scale;
  };
  ask(output, {});
  for (size_t i = stages.size(); i-- > 0;) {
    const Stage& stage = stages[i];
    if (stage.int8) {
      ask(stage.inputs[0], stage.int8->input());  // As a residual it takes any.
    } else if (AsMaxPooling(graph, stage) != nullptr) {
      ask(stage.inputs[0], accepted[stage.outputs[0]]);
    } else {
      for (const size_t value : stage.inputs) ask(value, {});
    }
  }
  return accepted;
}

}  // namespace

Int8Epilogue Int8Stage::Fold() const {
  const auto [gain, offset] = FoldedNorm(layer_.weight_scale(), layer_.bias(), norm_);
  Require(std::isfinite(Sum(Abs(gain)) + Sum(Abs(offset))),
          "its scale or bias holds NaN or an infinity");
  const ByteScale added = residual_.value_or(ByteScale());
  const ByteScale out = output_.value_or(ByteScale());
  const double added_zero = static_cast<double>(added.step) * added.zero;
  const auto bound = [&](double value) {
    return static_cast<float>(output_ ? std::clamp((value / out.step) + out.zero, 0.0, 255.0)
                                      : value);
  };
  return {.scale = (gain * input_.step / out.step).AsType(layer_.weight_scale().data_type()),
          .bias = ((offset - added_zero) / out.step + out.zero).AsType(kFloat32),
          .residual_gain = added.step / out.step,
          .low = bound(bounds_.first),
          .high = bound(bounds_.second)};
}

Tensor Int8Stage::Apply(const std::vector<Tensor>& inputs) {
  const auto constants = cache_.Get(layer_, norm_, [&] {
    // NOLINTNEXTLINE(modernize-make-shared): a FilterBank cannot be moved
    return std::shared_ptr<Constants>(new Constants{{layer_.weight(), {}}, Fold()});
  });
  Int8Epilogue epilogue = constants->epilogue;
  if (inputs.size() > 1) epilogue.residual = inputs[1];
  return ConvolveInt8(layer_.spec(), inputs[0], input_, constants->filters, epilogue,
                      output_ ? kUChar : kFloat32);
}

void PassBytes(const Graph& graph, size_t output, std::vector<Stage>& stages) {
  const std::vector<std::optional<ByteScale>> accepted = AcceptedBytes(graph, output, stages);
  std::vector<std::optional<ByteScale>> bytes(accepted.size());
  for (Stage& stage : stages) {
    const size_t result = stage.outputs[0];
    if (stage.int8) {
      bytes[result] = accepted[result];
      stage.int8->SetBytes(stage.inputs.size() > 1 ? bytes[stage.inputs[1]] : std::nullopt,
                           bytes[result]);
    } else if (const Pooling* layer = AsMaxPooling(graph, stage);
               layer != nullptr && bytes[stage.inputs[0]]) {
      bytes[result] = bytes[stage.inputs[0]];
      stage.forward = [layer](int /*flag*/, const std::vector<Tensor>& x) {
        return std::vector{PoolBytes(layer->SpecFor(x[0].shape()), x[0])};
      };
    }
  }
}

}  // namespace singa
