#include "property/net_builder.h"

#include <algorithm>

#include "support/confs.h"

namespace singa::test {
namespace {

// Around the widths of vectors, and the counts at which the CPU changes its way to convolve.
const std::vector<size_t> kWidths = {1, 2, 3, 4, 6, 8, 9, 12, 16, 17, 24, 32, 33};

// An ε this large bounds how much a channel of nearly equal values magnifies rounding errors.
constexpr const char* kAnyBatchNorm =
    "type: 'batchnorm' batchnorm_conf { epsilon: <0.02|0.1> <|momentum: 0.5> <|||frozen: true>"
    " <|||defer_stats: true> <|||scale_decay: 0.01> }";
constexpr const char* kAnyLimit =
    "<type: 'relu'|type: 'relu'|type: 'clip' clip_conf { <min: 0 max: 1.5|max: 0.5|min: -0.25> }>";
constexpr const char* kAnyPointwise =
    "<type: '<sigmoid|tanh>'|type: '<swish|gelu>'|type: '<identity|softmax>'|type: 'bias'|type: "
    "'scale'"
    "|type: 'relu' relu_conf { negative_slope: <0|0.1|-0.5> }"
    "|type: 'prelu' prelu_conf { channel_shared: <true|false> }"
    "|type: 'dropout' dropout_conf { dropout_ratio: <0|0.25|0.5> }"
    "|<type: 'layernorm' layernorm_conf|type: 'rmsnorm' rmsnorm_conf> { epsilon: 0.1 }"
    "|type: 'lrn' lrn_conf { local_size: <1|2|3|5> alpha: 0.5 }>";
// For the weight of a dense, convolution or batch norm layer.
constexpr const char* kAnyTrainingRule =
    " <||<max_gain: 0.8|lipschitz { bound: 1.5 p: <1|2|inf> }"
    "|optimizer { type: 'sgd' learning_rate: 0.005 momentum: 0.5 }"
    "|param { <lr_mult: <0|0.5>|decay_mult: 2|constraint { threshold: 0.1 }"
    "|regularizer { type: 'spectral' coefficient: 0.01 }"
    "|projection { <type: 'clip' max: 0.25|type: 'max_norm' max: 0.75> }> }>>";

NetConf DrawInputs(Dice& dice) {
  NetConf conf;
  for (const char* name : {"data", "more"}) {
    Shape shape = {dice.Pick(kWidths), dice.Between(1, 13), dice.Between(1, 13)};
    if (dice.OneIn(3)) shape.resize(dice.Between(1, 2));
    if (shape.size() == 2) shape = {dice.Between(1, 6), shape[0]};
    InputConf& input = *conf.add_input();
    if (conf.input_size() == 1 && dice.OneIn(10)) {
      shape = {dice.Between(1, 6)};
      input.set_type("int32");
    }
    input.set_name(name);
    input.mutable_shape()->Add(shape.begin(), shape.end());
    if (!dice.OneIn(5)) break;
  }
  return conf;
}

}  // namespace

NetBuilder::NetBuilder(Dice* dice) : dice_(*dice), net_(DrawInputs(*dice)) {
  const NetConf conf = net_.conf();
  for (const InputConf& input : conf.input()) {
    values_.push_back({input.name(), {input.shape().begin(), input.shape().end()}});
  }
  last_ = values_[0];
  if (net_.input_types()[0] != kInt) return;
  last_ = Add(fmt::format("type: 'embedding' embedding_conf {{ vocabulary: {} num_output: {}"
                          " <|positions: 6> <|types: 2> }}",
                          kRandomVocabulary, dice_.Pick(kWidths)),
              {last_});
  values_[0] = last_;  // No other layer takes ids.
}

NetBuilder::Value NetBuilder::Add(const std::string& settings, const std::vector<Value>& inputs) {
  auto conf = Parse<LayerConf>(dice_.Expand(settings));
  for (const Value& input : inputs) conf.add_input(input.name);
  const Layer& layer = net_.Add(conf);
  values_.push_back({layer.name(), layer.GetOutputSampleShape()});
  return values_.back();
}

NetBuilder::Value NetBuilder::Output(const Value& first, size_t k) {
  return {fmt::format("{}:{}", first.name, k),
          net_.layer(first.name).GetOutputSampleShape(static_cast<int>(k))};
}

NetBuilder::Value NetBuilder::Alike(const Value& x) {
  std::vector<Value> alike = {x};
  for (const Value& value : values_) {
    if (value.shape == x.shape && value.name != x.name) alike.push_back(value);
  }
  return dice_.Pick(alike);
}

std::string NetBuilder::ConvolutionFor(const Shape& image) {
  auto groups = dice_.Pick<size_t>({1, 1, 1, 1, 2, 3, image[0]});
  if (image[0] % groups != 0) groups = 1;
  size_t outputs = dice_.Pick(kWidths);
  if (groups > 1) outputs = groups * dice_.Pick<size_t>({1, 1, 2, groups < 4 ? 17U : 1U});
  std::string window = "kernel_size: 3 pad: 1";
  if (!dice_.OneIn(3)) {
    window.clear();
    for (const size_t side : {image[1], image[2]}) {
      const auto pad = dice_.Pick<size_t>({0, 0, 1, 1, 2, 3});
      const auto dilation = dice_.Pick<size_t>({1, 1, 1, 2, 3});
      const size_t largest = (side + 2 * pad - 1) / dilation + 1;
      const size_t kernel = std::min(largest, dice_.Pick<size_t>({1, 2, 3, 3, 5}));
      window += fmt::format(" kernel_size: {} pad: {} dilation: {} stride: <1|1|2|<1|3>>", kernel,
                            pad, dilation);
    }
  }
  return dice_.Expand(fmt::format(
      "type: 'convolution' convolution_conf {{ num_output: {} group: {} {} <|bias_term: false> }}",
      outputs, groups, window));
}

std::string NetBuilder::LinearFor(const Shape& sample) {
  if (sample.size() == 3 && !dice_.OneIn(12)) return ConvolutionFor(sample);
  return dice_.Expand(fmt::format(
      "type: 'dense' dense_conf {{ num_output: {} <||bias_term: false> }}", dice_.Pick(kWidths)));
}

std::string NetBuilder::PoolingFor(const Shape& image) {
  std::string window = "<|ceil: true>";
  for (const auto& [axis, side] : {std::pair('h', image[1]), {'w', image[2]}}) {
    const size_t kernel = dice_.Between(1, std::min<size_t>(side, 4));
    window += fmt::format(" kernel_{0}: {1} pad_{0}: {2} stride_{0}: <1|2|<2|3>>", axis, kernel,
                          dice_.Below(kernel));
  }
  return dice_.Expand(fmt::format("type: 'pooling' pooling_conf {{ pool: <MAX|MAX|AVE> {} }}",
                                  dice_.OneIn(6) ? "global_pooling: true" : window));
}

NetBuilder::Value NetBuilder::Pointwise(const Value& x) {
  return Add(dice_.Pick<const char*>({kAnyPointwise, kAnyPointwise, kAnyPointwise, kAnyPointwise,
                                      kAnyBatchNorm, kAnyLimit}),
             {x});
}

NetBuilder::Value NetBuilder::Recurrent(const Value& x) {
  return Add(
      "type: 'rnn' rnn_conf { rnn_mode: '<relu|tanh|lstm|gru>' hidden_size: <1|3|8|17>"
      " <|num_stacks: 2 <|dropout: 0.25>> <|direction: 'bidirectional'>"
      " <||return_sequences: false> }",
      {x});
}

// An image becomes a sequence first.
NetBuilder::Value NetBuilder::Attentive(const Value& x) {
  // Log-probabilities share a large offset, which cancels in attention and takes float32's digits.
  if (x.name.starts_with("logsoftmax"))
    return Attentive(Add("type: 'layernorm' layernorm_conf { epsilon: 0.1 }", {x}));
  Value y =
      Add("<type: 'attention' attention_conf { <|dropout: 0.25>"
          "|type: 'transformer' transformer_conf { num_layers: <1|2> hidden: <3|17> epsilon: 0.1"
          " <|post_norm: true> <|gated: true> <|dropout: 0.25> weight_std: 0.1>"
          " num_heads: 2 <|num_kv_heads: 1> head_size: <2|6> <|causal: true> <|rotary: true>"
          " <||lora { rank: 2 <|layers: 'query'> }> }",
          {x.shape.size() == 2 ? x : Add("type: 'patch_tokens'", {x})});
  if (dice_.OneIn(2)) return y;
  return Add("type: 'token_pooling' token_pooling_conf { pool: '<mean|max|first|last>' }", {y});
}

// Convolution or dense, batch norm, add, ReLU or clip, pooling: each may be missing.
NetBuilder::Value NetBuilder::Chain(const Value& x) {
  const std::string linear = dice_.OneIn(5) ? "" : LinearFor(x.shape);
  Value y = linear.empty() ? x : Add(linear + kAnyTrainingRule, {x});
  if (linear.empty() || !dice_.OneIn(4)) {
    y = Add(std::string(kAnyBatchNorm) + kAnyTrainingRule, {y});
  }
  if (dice_.OneIn(3)) {
    Value shortcut = linear.empty() || dice_.OneIn(3) ? Alike(y) : Add(linear, {x});
    if (dice_.OneIn(3)) shortcut = Add(kAnyBatchNorm, {shortcut});
    if (dice_.OneIn(2)) std::swap(y, shortcut);
    y = Add("type: 'add'", {y, shortcut});
  }
  if (!dice_.OneIn(4)) y = Add(kAnyLimit, {y});
  return y.shape.size() == 3 && dice_.OneIn(3) ? Add(PoolingFor(y.shape), {y}) : y;
}

// A chain of the layers that change a sample's shape in other ways, and normalise it.
NetBuilder::Value NetBuilder::Rearranged(const Value& x) {
  Value y = x;
  if (Product(y.shape) <= 300 && y.shape.size() > 1 && y.shape.size() < 4) {
    if (dice_.OneIn(4))
      y = Add("type: 'reshape' reshape_conf { shape: <[0, -1]|[0, 0, 1, -1]> }", {y});
    y =
        Add("<type: 'upsample' upsample_conf { scale: <1.5|2> <|mode: 'linear'> }"
            "|type: 'deconvolution' convolution_conf { num_output: <2|9> kernel_size: <2|3> "
            "stride: <1|2> }"
            "|type: 'pad' pad_conf { pad: [1, 2] <|mode: 'replicate'> }>",
            {y});
    if (dice_.OneIn(2))
      y =
          Add("<type: 'groupnorm' groupnorm_conf { num_groups: 1 epsilon: 0.1 }"
              "|type: 'instancenorm' instancenorm_conf { epsilon: 0.1 <|affine: true> }>",
              {y});
    y =
        Add("<type: 'convolution' convolution_conf { num_output: <3|8> kernel_size: 2 pad_end: 1 "
            "stride: 2 }"
            "|type: 'pooling' pooling_conf { kernel_size: 2 stride: 2 pad_end: 1 <|pool: AVE "
            "count_pad: false> }>",
            {y});
  }
  y = Add("type: '<hardswish|hardsigmoid|elu|selu|softplus|mish>'", {y});
  if (y.shape.size() == 4) return Add("type: 'reduce' reduce_conf { axis: 3 }", {y});
  if (y.shape.size() == 1) {
    if (y.shape[0] <= 40)
      y = Add("type: 'columns' columns_conf { bins: <2|5> number_width: <1|3> }", {y});
    return Add(
        "type: 'ensemble' ensemble_conf { num_output: <2|9> hidden: <3|[17, 4]> members: <1|3> }",
        {y});
  }
  return Add(
      "<type: 'transpose'|type: 'logsoftmax' logsoftmax_conf { axis: <1|-1> }"
      "|type: 'reduce' reduce_conf { op: '<mean|logsumexp>' axis: -1 }>",
      {y});
}

// Two layers with the same parameters.
NetBuilder::Value NetBuilder::Siamese(const Value& x) {
  const std::string settings = dice_.OneIn(3) ? dice_.Expand(kAnyBatchNorm) : LinearFor(x.shape);
  const Value owner = Add(settings + kAnyTrainingRule, {x});
  const Value sharer = Add(fmt::format("{} share: '{}'", settings, owner.name), {Alike(x)});
  return Joined(owner, dice_.OneIn(2) ? sharer : Pointwise(sharer));
}

// Cuts x in two, and uses one piece or joins both the other way round.
NetBuilder::Value NetBuilder::Sliced(const Value& x) {
  const size_t axis = dice_.Below(x.shape.size());
  if (x.shape[axis] == 1) return Pointwise(x);
  const Value first = Add(fmt::format("type: 'slice' slice_conf {{ axis: {} slice_point: {} }}",
                                      axis + 1, dice_.Between(1, x.shape[axis] - 1)),
                          {x});
  Value second = Pointwise(Output(first, 1));
  if (dice_.OneIn(4)) return second;
  return Add(fmt::format("type: 'concat' concat_conf {{ axis: {} }}", axis + 1), {second, first});
}

NetBuilder::Value NetBuilder::Forked(const Value& x) {
  const Value first = Add("type: 'split' split_conf { output_size: 3 }", {x});
  const Value branch = Pointwise(Output(first, 1));
  return dice_.OneIn(2) ? Add("type: 'add'", {first, branch, Output(first, 2)})
                        : Joined(first, branch);
}

NetBuilder::Value NetBuilder::Joined(const Value& a, const Value& b) {
  if (a.shape != b.shape) {
    return Add("type: 'concat'", {Add("type: 'flatten'", {a}), Add("type: 'flatten'", {b})});
  }
  if (Product(a.shape) > 1000 || dice_.OneIn(2)) return Add("type: '<add|add|multiply>'", {a, b});
  return Add("type: 'concat' concat_conf { axis: <1|-1> }", {a, b});
}

void NetBuilder::AddBlock() {
  const Value x = last_;
  const bool sequence = x.shape.size() == 2 || (x.shape.size() == 3 && x.shape[0] == 1);
  if (dice_.OneIn(6)) {
    last_ = Rearranged(x);
  } else if (sequence && dice_.OneIn(2)) {
    last_ = Recurrent(x);
  } else if (x.shape.size() > 1 && dice_.OneIn(x.shape.size() == 2 ? 2 : 12)) {
    last_ = Attentive(x);
  } else if (x.shape.size() == 3 && dice_.OneIn(10)) {
    last_ = Add(PoolingFor(x.shape), {x});
  } else if (dice_.OneIn(10)) {
    last_ = Joined(x, Alike(x));
  } else {
    const auto block = dice_.Pick<Value (NetBuilder::*)(const Value&)>(
        {&NetBuilder::Chain, &NetBuilder::Chain, &NetBuilder::Chain, &NetBuilder::Pointwise,
         &NetBuilder::Pointwise, &NetBuilder::Siamese, &NetBuilder::Sliced, &NetBuilder::Forked});
    last_ = (this->*block)(x);
  }
}

NetConf NetBuilder::Finish(size_t outputs, bool any_shape, const char* link) {
  if (net_.input_shapes().size() > 1) last_ = Joined(last_, Pointwise(Value(values_[1])));
  // Squared errors add up over the outputs, so many of them would make the steps too long.
  if (!any_shape || Product(last_.shape) > 64) {
    last_ = Add(fmt::format("type: '<dense|dense|diff_dense>' dense_conf {{ num_output: {} }}"
                            " param {{ lr_mult: {} }}",
                            outputs, Product(last_.shape) > 64 ? 0.01 : 1),
                {last_});
  }
  if (link != nullptr) last_ = Add(fmt::format("type: '{}'", link), {last_});
  // A layer between the link and the loss has them computed apart.
  if (dice_.OneIn(4)) Add("type: 'identity'", {last_});
  for (const auto& layer : net_.layers()) {
    if (!layer->param_values().empty() && dice_.OneIn(8)) net_.Freeze(layer->name());
  }
  return net_.conf();
}

}  // namespace singa::test
