#include "model/layer/compact.h"

#include <algorithm>
#include <array>

#include "core/tensor/dispatch.h"
#include "model/layer/layer_types.h"
#include "singa-like/core/autograd.h"

namespace singa {

bool HasInt8Form(const std::string& type) {
  constexpr std::array kTypes = {"attention", "convolution", "dense",      "diff_dense",
                                 "embedding", "onnx",        "transformer"};
  return IsBuiltInType(type) && std::ranges::count(kTypes, PlainLayerType(type)) > 0;
}

bool IsQuantized(const NetConf& conf) {
  return std::ranges::any_of(conf.layer(), &LayerConf::has_int8);
}

void RequireNotQuantized(const NetConf& conf, const char* use) {
  Require(!IsQuantized(conf),
          "an int8 model cannot be {}; use the float model that it was made from", use);
}

std::optional<ByteScale> InputBytesOf(const LayerConf& conf) {
  const Int8Conf& int8 = conf.int8();
  if (!int8.has_input_max()) return std::nullopt;
  Require(int8.input_min() <= int8.input_max() && int8.input_max() - int8.input_min() < 1e38,
          "int8 needs an input_min of at most input_max, both within float32, got {} and {}",
          int8.input_min(), int8.input_max());
  return ByteScale::Covering(int8.input_min(), int8.input_max());
}

void RequirePrediction(int flag, const Tensor& x, const Tensor& weight) {
  Require(flag != kTrain && !IsTracked(x) && !IsTracked(weight),
          "its weight is {}, with which it only predicts; {}", Name(weight.data_type()),
          weight.data_type() == kInt8 ? "train the float model, and quantize it again"
                                      : "convert the net to float32 with AsType");
}

}  // namespace singa
