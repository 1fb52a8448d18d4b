#include "job/text.h"

#include <google/protobuf/text_format.h>

#include <filesystem>
#include <tuple>

#include "io/inputs.h"
#include "model/loss/reading.h"
#include "singa-like/proto/job.pb.h"

namespace singa {
namespace {

// A line with the one field that `set` gives a message.
template <class Conf, class Setter>
std::string LineOf(const char* indent, const Setter& set) {
  Conf conf;
  set(conf);
  return conf.ByteSizeLong() == 0 ? "" : indent + OneLine(conf) + '\n';
}

std::string DataBlock(const ModelInfo& info) {
  const auto line = [](const auto& set) { return LineOf<DataConf>("  ", set); };
  std::string text =
      "data {\n  # Name the samples here, or with --set data.train.path=...\n  # train { path: "
      "\"\" }\n";
  if (info.table().has_target())
    text += line([&](DataConf& conf) { conf.set_target(info.table().target()); });
  if (!info.table().targets().empty())
    text += line([&](DataConf& conf) { *conf.mutable_targets() = info.table().targets(); });
  if (info.has_libsvm())
    return text + line([&](DataConf& conf) { *conf.mutable_libsvm() = info.libsvm(); }) + "}\n";
  if (info.has_resize()) text += line([&](DataConf& conf) { conf.set_resize(info.resize()); });
  if (info.has_image()) text += "  image { " + OneLine(info.image()) + " }\n";
  MaskConf masks = info.masks();
  masks.clear_palette();  // It is long, and comes with init_from.
  if (masks.ByteSizeLong() > 0) text += "  masks { " + OneLine(masks) + " }\n";
  if (!info.has_preprocessing())
    return text +
           "  # The model states no normalisation: set normalize, or mean and std, as its weights "
           "expect.\n}\n";

  Preprocessing scaling = info.preprocessing();
  if (!Normalizes(scaling)) return text + "  normalize: \"none\"\n}\n";
  if (scaling.mean().empty()) scaling.add_mean(0);
  if (scaling.std().empty()) scaling.add_std(1);
  text += line([&](DataConf& conf) { *conf.mutable_mean() = scaling.mean(); });
  text += line([&](DataConf& conf) { *conf.mutable_std() = scaling.std(); });
  return text + "}\n";
}

using google::protobuf::TextFormat;

/// Writes an axis that varies as a job does.
class SizePrinter : public TextFormat::FastFieldValuePrinter {
  void PrintUInt64(uint64_t size, TextFormat::BaseTextGenerator* out) const override {
    out->PrintString(size == kVaries ? "-1" : std::to_string(size));
  }
};

std::string SettingsText(const google::protobuf::Message& conf, bool one_line) {
  TextFormat::Printer printer;
  printer.SetSingleLineMode(one_line);
  printer.SetUseShortRepeatedPrimitives(one_line);
  for (const auto* field : {InputConf::descriptor()->FindFieldByName("shape"),
                            JobConf::descriptor()->FindFieldByName("input_shape")})
    printer.RegisterFieldValuePrinter(field, new SizePrinter);  // The printer owns it.
  std::string text;
  std::ignore = printer.PrintToString(conf, &text);
  if (text.ends_with(' ')) text.pop_back();
  return text;
}

}  // namespace

std::string OneLine(const google::protobuf::Message& conf) { return SettingsText(conf, true); }

std::string LinePerField(const google::protobuf::Message& conf) {
  return SettingsText(conf, false);
}

std::string JobText(const Net& net, const ModelInfo& info, const std::string& path,
                    const std::string& weights) {
  const auto line = [](const auto& set) { return LineOf<JobConf>("", set); };
  const NetConf conf = net.conf();
  std::string text = DataBlock(info) + '\n';
  if (conf.input_size() == 1 && conf.input(0).name() == "data" && !conf.input(0).has_type() &&
      !Varies(net.input_shape())) {
    text += line([&](JobConf& job) { *job.mutable_input_shape() = conf.input(0).shape(); });
  } else {
    for (const InputConf& input : conf.input()) text += "input { " + OneLine(input) + " }\n";
  }
  for (const LayerConf& layer : conf.layer()) text += "layer { " + OneLine(layer) + " }\n";
  text += '\n' + line([&](JobConf& job) { *job.mutable_freeze() = conf.freeze(); });
  if (!weights.empty()) {
    const auto folder = std::filesystem::absolute(path).parent_path();
    text +=
        line([&](JobConf& job) { job.set_init_from(std::filesystem::proximate(weights, folder)); });
  }
  const LossType& assumed =
      ReadingOf(net, info.class_name().empty() ? Classes::kWanted : Classes::kKnown);
  if (HasRecordableLoss(net)) {
    text += "loss { " + OneLine(net.loss()->conf()) + " }\n";
  } else if (assumed.reads != LossType::kClassLogits) {  // That is a job's default.
    text += "loss { type: \"" + std::string(assumed.name) + "\" }\n";
  }
  if (net.data_type() == kFloat64) text += "precision: \"float64\"\n";
  return text + "optimizer { type: \"adam\" learning_rate: 0.001 }\nepochs: 10\n";
}

}  // namespace singa
