#include "singa-like/model/registry.h"

#include <algorithm>
#include <array>
#include <map>
#include <mutex>
#include <typeinfo>

#include "model/built_in.h"
#include "model/layer/compact.h"
#include "model/layer/layer_types.h"
#include "model/onnx/graph_layer.h"
#include "model/settings.h"
#include "singa-like/model/layer/activation.h"
#include "singa-like/model/layer/arrange.h"
#include "singa-like/model/layer/attention.h"
#include "singa-like/model/layer/batch_norm.h"
#include "singa-like/model/layer/bias.h"
#include "singa-like/model/layer/clip.h"
#include "singa-like/model/layer/columns.h"
#include "singa-like/model/layer/concat.h"
#include "singa-like/model/layer/convolution.h"
#include "singa-like/model/layer/deconvolution.h"
#include "singa-like/model/layer/dense.h"
#include "singa-like/model/layer/diff_dense.h"
#include "singa-like/model/layer/dropout.h"
#include "singa-like/model/layer/embedding.h"
#include "singa-like/model/layer/ensemble.h"
#include "singa-like/model/layer/flatten.h"
#include "singa-like/model/layer/group_norm.h"
#include "singa-like/model/layer/layer_norm.h"
#include "singa-like/model/layer/log_softmax.h"
#include "singa-like/model/layer/lrn.h"
#include "singa-like/model/layer/merge.h"
#include "singa-like/model/layer/multiply.h"
#include "singa-like/model/layer/patch_tokens.h"
#include "singa-like/model/layer/pooling.h"
#include "singa-like/model/layer/prelu.h"
#include "singa-like/model/layer/reduction.h"
#include "singa-like/model/layer/rnn.h"
#include "singa-like/model/layer/scale.h"
#include "singa-like/model/layer/slice.h"
#include "singa-like/model/layer/softmax.h"
#include "singa-like/model/layer/split.h"
#include "singa-like/model/layer/token_pooling.h"
#include "singa-like/model/layer/transformer.h"
#include "singa-like/model/layer/upsample.h"
#include "singa-like/model/net.h"

namespace singa {
namespace {

struct LayerType {
  std::string_view name;
  std::string_view settings;  // Its field of LayerConf.
  const std::type_info* type;
  std::shared_ptr<Layer> (*create)(const std::string& name);
};

template <class T>
constexpr LayerType Row(std::string_view name, std::string_view settings = "") {
  return {name, settings, &typeid(T), [](const std::string& type) -> std::shared_ptr<Layer> {
            if constexpr (std::is_same_v<T, Activation>) return std::make_shared<Activation>(type);
            return std::make_shared<T>();
          }};
}

constexpr std::array kLayerTypes = {
    Row<Merge>("add"),
    Row<Attention>("attention", "attention_conf"),
    Row<BatchNorm>("batchnorm", "batchnorm_conf"),
    Row<Bias>("bias"),
    Row<Clipping>("clip", "clip_conf"),
    Row<Columns>("columns", "columns_conf"),
    Row<Concat>("concat", "concat_conf"),
    Row<Convolution>("convolution", "convolution_conf"),
    Row<Deconvolution>("deconvolution", "convolution_conf"),
    Row<Dense>("dense", "dense_conf"),
    Row<DiffDense>("diff_dense", "dense_conf"),
    Row<Dropout>("dropout", "dropout_conf"),
    Row<Activation>("elu", "elu_conf"),
    Row<Embedding>("embedding", "embedding_conf"),
    Row<Ensemble>("ensemble", "ensemble_conf"),
    Row<Flatten>("flatten", "flatten_conf"),
    Row<Activation>("gelu", "gelu_conf"),
    Row<GroupNorm>("groupnorm", "groupnorm_conf"),
    Row<Activation>("hardsigmoid"),
    Row<Activation>("hardswish"),
    Row<Activation>("identity"),
    Row<InstanceNorm>("instancenorm", "instancenorm_conf"),
    Row<LayerNorm>("layernorm", "layernorm_conf"),
    Row<LogSoftmaxLayer>("logsoftmax", "logsoftmax_conf"),
    Row<LRN>("lrn", "lrn_conf"),
    Row<Activation>("mish"),
    Row<Multiply>("multiply"),
    Row<OnnxLayer>("onnx", "onnx_conf"),
    Row<Padding>("pad", "pad_conf"),
    Row<PatchTokens>("patch_tokens"),
    Row<Pooling>("pooling", "pooling_conf"),
    Row<PReLU>("prelu", "prelu_conf"),
    Row<Reduction>("reduce", "reduce_conf"),
    Row<Activation>("relu", "relu_conf"),
    Row<Reshaping>("reshape", "reshape_conf"),
    Row<RMSNorm>("rmsnorm", "rmsnorm_conf"),
    Row<RNN>("rnn", "rnn_conf"),
    Row<Scale>("scale"),
    Row<Activation>("selu"),
    Row<Activation>("sigmoid"),
    Row<Slice>("slice", "slice_conf"),
    Row<Softmax>("softmax", "softmax_conf"),
    Row<Activation>("softplus"),
    Row<Split>("split", "split_conf"),
    Row<Activation>("swish"),
    Row<Activation>("tanh"),
    Row<TokenPooling>("token_pooling", "token_pooling_conf"),
    Row<Transformer>("transformer", "transformer_conf"),
    Row<Transposition>("transpose", "transpose_conf"),
    Row<Upsample>("upsample", "upsample_conf"),
};

// Programs of 0.1.0 could give any other name to a layer of their own, so theirs wins over ours.
constexpr auto kReservedTypes = std::to_array<std::string_view>(
    {"add",     "batchnorm", "bias",     "clip",  "concat",  "convolution", "dense", "diff_dense",
     "dropout", "flatten",   "identity", "lrn",   "onnx",    "pooling",     "prelu", "relu",
     "rnn",     "scale",     "sigmoid",  "slice", "softmax", "split",       "swish", "tanh"});

bool IsReserved(const std::string& type) {
  return std::ranges::count(kReservedTypes, PlainLayerType(type)) > 0;
}

constexpr std::array<std::string_view, 5> kPrefixes = {"singa_", "singacpp_", "singacuda_",
                                                       "cudnn_", ""};

const LayerType* FindBuiltIn(const std::string& type) {
  const auto* row = std::ranges::find(kLayerTypes, PlainLayerType(type), &LayerType::name);
  return row == kLayerTypes.end() ? nullptr : row;
}

struct UserLayers {
  static UserLayers& Get() {
    static UserLayers layers;
    return layers;
  }
  /// Null if there is none.
  std::function<std::shared_ptr<Layer>()> Find(const std::string& type) {
    const std::scoped_lock lock(mutex);
    const auto found = creators.find(PlainLayerType(type));
    return found != creators.end() ? found->second : nullptr;
  }

  std::mutex mutex;
  std::map<std::string, std::function<std::shared_ptr<Layer>()>> creators;
};

}  // namespace

std::vector<BuiltInLayerType> BuiltInLayerTypes() {
  std::vector<BuiltInLayerType> types;
  types.reserve(kLayerTypes.size());
  for (const LayerType& row : kLayerTypes) {
    if (row.name != "onnx") types.push_back({std::string(row.name), std::string(row.settings)});
  }
  return types;
}

std::string PlainLayerType(const std::string& type) {
  std::string name = ToLower(type);
  name.erase(0,
             std::ranges::find_if(kPrefixes, [&](auto p) { return name.starts_with(p); })->size());
  return name == "merge" ? "add" : name;
}

bool IsBuiltIn(const Layer& layer) {
  return std::ranges::any_of(kLayerTypes,
                             [&](const auto& row) { return *row.type == typeid(layer); });
}

bool IsBuiltInType(const std::string& type) {
  return FindBuiltIn(type) != nullptr && !UserLayers::Get().Find(type);
}

void RequireOwnSettings(const std::string& type, const LayerConf& conf) {
  const LayerType* row = FindBuiltIn(type);
  if (row == nullptr) return;
  RequireOnly(conf,
              {"name", "type", "input", "param", "share", "optimizer", "max_gain", "lipschitz",
               row->settings, HasInt8Form(type) ? "int8" : ""},
              "this type of layer");
}

void RequireFitsType(const Layer& layer, const LayerConf& conf) {
  if (!IsReserved(conf.type()) && !IsBuiltIn(layer)) return;
  RequireOwnSettings(conf.type(), conf);
  Require(conf.concat_conf().axis() != 0 && conf.slice_conf().axis() != 0,
          "axis 0 is the batch, which keeps its size throughout a net; choose an axis from 1 on");
  Require(conf.softmax_conf().axis() != 0,
          "axis 0 is the batch, whose samples a net keeps apart; choose an axis from 1 on");
  Require(conf.flatten_conf().axis() == 1,
          "a net takes only axis 1, since any other would change the batch's size; use reshape");
}

void RequireRecreatable(const Net& net) {
  const NetConf conf = net.conf();
  const std::vector<std::string> known = GetRegisteredLayers(false);
  for (int i = 0; const auto& layer : net.layers()) {
    const LayerConf& own = conf.layer(i++);
    if (std::ranges::count(known, PlainLayerType(own.type())) == 0) continue;  // Loading says so.
    if (IsBuiltInType(own.type()) && !IsReserved(own.type()) && !IsBuiltIn(*layer) &&
        dynamic_cast<const Module*>(layer.get()) == nullptr)
      continue;  // As 0.1.0 allowed, the program that loads it registers it.
    const std::shared_ptr<Layer> again = CreateLayer(own.type());
    const Layer& made = *again;
    const Layer& given = *layer;
    Require(typeid(made) == typeid(given),
            "layer \"{}\" is of another class than its type \"{}\" makes, so a copy or a file "
            "would lose it; give it a type of its own with RegisterLayer",
            own.name(), own.type());
  }
}

std::shared_ptr<Layer> CreateBuiltInLayer(const std::string& type) {
  const LayerType* row = FindBuiltIn(type);
  if (row == nullptr)
    Reject("unknown layer type \"{}\"; {}", type, Suggest(type, GetRegisteredLayers(false)));
  return row->create(std::string(row->name));
}

std::shared_ptr<Layer> CreateLayer(const std::string& type) {
  const auto create = UserLayers::Get().Find(type);
  return create ? create() : CreateBuiltInLayer(type);
}

std::vector<std::string> GetRegisteredLayers(bool with_aliases) {
  std::vector<std::string> names;
  const auto add = [&](std::string_view name) {
    for (const std::string_view prefix : kPrefixes) {
      if (with_aliases || prefix.empty()) names.push_back(std::string(prefix).append(name));
    }
  };
  for (const BuiltInLayerType& row : BuiltInLayerTypes()) add(row.type);
  if (with_aliases) add("merge");
  UserLayers& user = UserLayers::Get();
  const std::scoped_lock lock(user.mutex);
  for (const auto& [name, create] : user.creators) {
    if (FindBuiltIn(name) == nullptr) names.push_back(name);
  }
  return names;
}

void RegisterLayer(const std::string& type, std::function<std::shared_ptr<Layer>()> create) {
  Require(!PlainLayerType(type).empty() && create != nullptr,
          "RegisterLayer needs a name and a function");
  Require(!IsReserved(type), "\"{}\" is a built-in layer type; choose another name", type);
  UserLayers& user = UserLayers::Get();
  const std::scoped_lock lock(user.mutex);
  user.creators[PlainLayerType(type)] = std::move(create);
}

}  // namespace singa
