#include "convert/onnx/import_info.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <optional>
#include <utility>

#include "convert/onnx/metadata.h"
#include "io/inputs.h"
#include "io/proto_text.h"
#include "singa-like/core/log.h"

namespace singa::onnx_import {
namespace {

using Nodes = std::set<const onnx::NodeProto*>;

void ParseEntry(const onnx::StringStringEntryProto& entry, google::protobuf::Message* message) {
  At(fmt::format("the metadata's {} is not a valid {}", entry.key(),
                 message->GetDescriptor()->name()),
     [&] {
       Require(entry.value().size() <= kMaxHeaderBytes, "it has {} bytes, but the limit is {}",
               entry.value().size(), kMaxHeaderBytes);
       ParseProtoText(entry.value(), message);
     });
}

// Parsing ends at the first thing that an array of strings does not have, however deep that goes.
std::optional<std::vector<std::string>> ParseNames(const std::string& text) {
  using Json = nlohmann::json;
  const auto only_strings = [](int depth, Json::parse_event_t event, const Json& value) {
    const bool string = event == Json::parse_event_t::value && value.is_string();
    Require(depth == 0 || string, "expected a string");
    return true;
  };
  try {
    const Json list = Json::parse(text, only_strings, /*allow_exceptions=*/false);
    if (!list.is_array()) return std::nullopt;
    return list.get<std::vector<std::string>>();
  } catch (const InputError&) {
    return std::nullopt;
  }
}

// The constant of a node that has this op and name; else empty.
Tensor OperandOf(const onnx::NodeProto* node, const std::string& op, const std::string& name,
                 const Conversion& conversion) {
  if (node == nullptr || node->op_type() != op || !node->domain().empty() ||
      node->input_size() != 2 || node->output_size() != 1 || node->attribute_size() != 0 ||
      (node->name() != name && !node->name().starts_with(name + "/")))
    return {};
  const auto found = conversion.values.find(node->input(1));
  if (found == conversion.values.end()) return {};
  const auto* constant = std::get_if<Constant>(&found->second);
  return constant != nullptr && constant->values.Size() > 0 ? constant->values : Tensor();
}

// Whether a constant is one number, or varies only along the axis that Preprocessing's values do.
bool LiesAlongChannels(const Tensor& values, const Shape& sample) {
  if (values.empty() || values.nDim() > sample.size() + 1) return false;
  const size_t from_end = sample.size() - ChannelAxis(sample);
  return values.Size() == 1 ||
         (values.nDim() >= from_end && values.shape(values.nDim() - from_end) == values.Size() &&
          values.Size() == sample[ChannelAxis(sample)]);
}

// The metadata has the digits that float32 lost.
bool RoundsTo(double stated, double used) {
  return stated == used || static_cast<float>(stated) == used;
}

// Takes one step of the normalisation, which reads `tips`, and moves those on past it.
void TakeStep(const std::string& op, const std::vector<Shape>& samples, Conversion& conversion,
              std::vector<std::string>* tips, google::protobuf::RepeatedField<double>* stated,
              Nodes* taken) {
  const size_t before = taken->size();
  std::vector<Tensor> operands(samples.size(), Tensor::From<double>({}, {op == "Sub" ? 0.0 : 1.0}));
  for (size_t i = 0; i < samples.size(); ++i) {
    const onnx::NodeProto* node = conversion.SoleReader((*tips)[i]);
    const Tensor values =
        OperandOf(node, op, op == "Sub" ? onnx::kMeanNode : onnx::kStdNode, conversion);
    const bool whole = !values.empty() && values.shape() == samples[i] && samples.size() > 1;
    if (!whole && !LiesAlongChannels(values, samples[i])) continue;
    operands[i] = values;
    (*tips)[i] = node->output(0);
    taken->insert(node);
  }
  if (taken->size() == before) return stated->Clear();

  std::vector<double> used;
  for (size_t i = 0; i < samples.size(); ++i) {
    Tensor values = operands[i];
    if (samples.size() > 1) {  // One row holds the values of all inputs.
      conversion.Spend(samples[i]);
      values = Broadcast(values, WithBatch(1, samples[i]));
    }
    std::ranges::copy(values.ToVector<double>(), std::back_inserter(used));
  }
  const auto is_stated = [&](double value) { return RoundsTo((*stated)[0], value); };
  const bool agrees = std::ranges::equal(*stated, used, RoundsTo) ||
                      (stated->size() == 1 && std::ranges::all_of(used, is_stated));
  if (!agrees) stated->Assign(used.begin(), used.end());
}

// The metadata says how many targets there are. A constant of another size stays in the graph.
void TakeTarget(std::string tip, const Conversion& conversion, ModelInfo* info, Nodes* taken) {
  const auto step = [&](const char* op, const char* name, const std::vector<double>& stated,
                        double usual) {
    const auto found = conversion.producer.find(tip);
    const bool sole = found != conversion.producer.end() && conversion.readers.at(tip).size() == 1;
    const Tensor values = sole ? OperandOf(found->second, op, name, conversion) : Tensor();
    if (values.Size() != stated.size()) return std::vector(stated.size(), usual);
    taken->insert(found->second);
    tip = found->second->input(0);
    const std::vector<double> used = values.ToVector<double>();
    return std::ranges::equal(stated, used, RoundsTo) ? stated : used;
  };
  const TargetScaling stated = TargetScaling::Of(*info);
  const TargetScaling used = {step("Add", onnx::kTargetMeanNode, stated.means, 0),
                              step("Mul", onnx::kTargetStdNode, stated.stds, 1)};
  if (used.means != stated.means || used.stds != stated.stds) used.StoreIn(info);
}

}  // namespace

void ReadMetadata(const onnx::ModelProto& model, ForeignNet* foreign) {
  std::vector<std::string> names;
  for (const auto& entry : model.metadata_props()) {
    if (entry.key() == onnx::kInfoKey) ParseEntry(entry, &foreign->info);
    if (entry.key() == onnx::kLossKey) ParseEntry(entry, &foreign->loss.emplace());
    if (entry.key() != onnx::kClassNamesKey) continue;
    if (auto list = ParseNames(entry.value())) {
      names = std::move(*list);
    } else {  // Other programs use this key in their own ways.
      Warn(fmt::format("the metadata's {} is not a JSON array of strings, so it is not used",
                       entry.key()));
    }
  }
  if (!names.empty() && foreign->info.class_name().empty())
    foreign->info.mutable_class_name()->Assign(names.begin(), names.end());
}

Nodes TakeScaling(const onnx::GraphProto& graph, const std::vector<std::string>& inputs,
                  Conversion& conversion, ModelInfo* info) {
  std::vector<Shape> samples;
  samples.reserve(inputs.size());
  for (const std::string& input : inputs) {
    const auto* flow = std::get_if<Flow>(&conversion.values.at(input));
    if (flow == nullptr) return {};
    samples.push_back(flow->sample());
  }
  Nodes taken;
  std::vector<std::string> tips = inputs;
  Preprocessing preprocessing = info->preprocessing();
  TakeStep("Sub", samples, conversion, &tips, preprocessing.mutable_mean(), &taken);
  TakeStep("Div", samples, conversion, &tips, preprocessing.mutable_std(), &taken);
  if (info->has_preprocessing() || !taken.empty()) *info->mutable_preprocessing() = preprocessing;
  TakeTarget(graph.output(0).name(), conversion, info, &taken);
  return taken;
}

}  // namespace singa::onnx_import
