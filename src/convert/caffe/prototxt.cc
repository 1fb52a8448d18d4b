#include "convert/caffe/prototxt.h"

#include <google/protobuf/text_format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "convert/foreign_net.h"
#include "io/first_error.h"
#include "io/proto_text.h"
#include "model/net/footprint.h"
#include "model/settings.h"
#include "singa-like/core/log.h"

namespace singa {
namespace caffe {
namespace {

using google::protobuf::TextFormat;
using Position = std::pair<int, int>;  // A line and a column, counted from 0.

// Settings that choose a source of data, an implementation or a report, and change no result.
bool IsHarmless(const std::string& field) {
  static const std::set<std::string> harmless = {"accuracy_param",  "backend",
                                                 "batch_size",      "blob_share_mode",
                                                 "debug_info",      "dummy_data_param",
                                                 "engine",          "force_backward",
                                                 "force_color",     "force_encoded_color",
                                                 "force_gray",      "force_nd_im2col",
                                                 "hdf5_data_param", "hdf5_output_param",
                                                 "is_color",        "memory_data_param",
                                                 "new_height",      "new_width",
                                                 "prefetch",        "rand_skip",
                                                 "root_folder",     "share_mode",
                                                 "shuffle",         "sigmoid_param",
                                                 "source",          "stable_prod_grad",
                                                 "tanh_param"};
  return harmless.contains(field);
}

// The parser skips an unknown field with a warning that ends in its quoted name.
struct UnknownFields : FirstError {
  void OnWarning(int at_line, int at_column, const std::string& text) override {
    const size_t end = text.rfind('"');
    const size_t begin = text.rfind('"', end - 1) + 1;
    fields.emplace_back(Position(at_line, at_column), text.substr(begin, end - begin));
  }
  std::vector<std::pair<Position, std::string>> fields;
};

Layer Upgrade(const OldLayer& old) {
  auto layer = Recast<Layer>(old);
  layer.set_type(old.type() == OldLayer::SOFTMAX_LOSS ? "SoftmaxWithLoss"
                                                      : OldLayer::Type_Name(old.type()));
  for (int i = 0; i < std::max({old.param_size(), old.blobs_lr_size(), old.weight_decay_size()});
       ++i) {
    Param& param = *layer.add_param();
    if (i < old.param_size()) param.set_name(old.param(i));
    if (i < old.blobs_lr_size()) param.set_lr_mult(old.blobs_lr(i));
    if (i < old.weight_decay_size()) param.set_decay_mult(old.weight_decay(i));
  }
  return layer;
}

Entry EntryOf(Layer layer, int line) {
  std::string kind = ToLower(layer.type());
  std::erase(kind, '_');
  std::string place = fmt::format("layer \"{}\" (line {})", layer.name(), line + 1);
  for (const Transform& old : {layer.data_param(), layer.image_data_param()})
    layer.mutable_transform_param()->MergeFrom(old);
  return {std::move(layer), std::move(place), std::move(kind)};
}

Entry DeclaredInputs(const Net& net) {
  Entry entry = {{}, "the net's input", "input"};
  *entry.layer.mutable_top() = net.input();
  auto& shapes = *entry.layer.mutable_input_param()->mutable_shape();
  shapes = net.input_shape();
  if (net.input_dim().empty()) return entry;
  if (net.input_dim_size() != 4 * net.input_size() || !shapes.empty())
    entry.problems.emplace_back("give four input_dim or one input_shape for each input");
  for (int i = 0; i < net.input_dim_size(); ++i) {
    if (i % 4 == 0) shapes.Add();
    shapes.rbegin()->add_dim(net.input_dim(i));
  }
  return entry;
}

bool IsIn(const Layer& layer, const State& state, Phase phase) {
  const auto staged = [&](const std::string& stage) {
    return std::ranges::count(state.stage(), stage) > 0;
  };
  const auto holds = [&](const Rule& rule) {
    return (!rule.has_phase() || rule.phase() == phase) &&
           (!rule.has_min_level() || state.level() >= rule.min_level()) &&
           (!rule.has_max_level() || state.level() <= rule.max_level()) &&
           std::ranges::all_of(rule.stage(), staged) &&
           std::ranges::none_of(rule.not_stage(), staged);
  };
  return (layer.include().empty() || std::ranges::any_of(layer.include(), holds)) &&
         std::ranges::none_of(layer.exclude(), holds);
}

// Our one net both trains and tests, so it takes what it can from a layer that only trains.
void TakeTrainingLayer(const Entry& entry, std::vector<Entry>* chosen) {
  const Layer& layer = entry.layer;
  const auto twin = std::ranges::find_if(
      *chosen, [&](const Entry& other) { return other.layer.name() == layer.name(); });
  if (IsSource(entry)) {
    if (layer.transform_param().mirror() || layer.transform_param().crop_size() > 0) {
      Warn(entry.place +
           ": a model holds no random mirror or crop; to train with them, set data.augment");
    }
  } else if (twin == chosen->end()) {
    Warn(entry.place + " is left out, for it is not in the TEST phase; remove its rule to keep it");
  } else if (entry.kind == "batchnorm" && !layer.batch_norm_param().use_global_stats() &&
             twin->layer.batch_norm_param().use_global_stats()) {
    twin->layer.mutable_batch_norm_param()->clear_use_global_stats();
  }
}

// The TEST net, or the TRAIN net if only that has an input.
std::vector<Entry> ChoosePhase(const std::vector<Entry>& all, const State& state) {
  const bool tests = std::ranges::any_of(
      all, [&](const Entry& entry) { return IsSource(entry) && IsIn(entry.layer, state, TEST); });
  std::vector<Entry> chosen;
  std::vector<const Entry*> training;
  for (const Entry& entry : all) {
    const Layer& layer = entry.layer;
    const bool trains = IsIn(layer, state, TRAIN);
    const bool idle_in_tests = IsSink(entry) || (entry.kind == "dropout" &&
                                                 std::ranges::equal(layer.top(), layer.bottom()));
    if (tests ? IsIn(layer, state, TEST) || (trains && idle_in_tests) : trains) {
      Layer& kept = chosen.emplace_back(entry).layer;
      if (!tests && !layer.batch_norm_param().use_global_stats())
        kept.mutable_batch_norm_param()->clear_use_global_stats();
    } else if (trains) {
      training.push_back(&entry);
    }
  }
  for (const Entry* entry : training) TakeTrainingLayer(*entry, &chosen);
  return chosen;
}

}  // namespace

bool IsSource(const Entry& entry) {
  static const std::set<std::string> kinds = {"input",    "data",       "imagedata",
                                              "hdf5data", "memorydata", "dummydata"};
  return kinds.contains(entry.kind);
}

bool IsSink(const Entry& entry) {
  return entry.kind.ends_with("loss") || entry.kind == "accuracy" || entry.kind == "silence" ||
         entry.kind == "hdf5output";
}

Prototxt ReadPrototxt(const std::string& path, bool with_weights) {
  const std::string text = ReadProtoText(path, "Caffe's prototxt");
  Net net;
  UnknownFields unknown;
  TextFormat::ParseInfoTree tree;
  TextFormat::Parser parser;
  parser.AllowUnknownField(true);
  parser.SetRecursionLimit(2 * kMaxTextDepth);
  parser.RecordErrorsTo(&unknown);
  parser.WriteLocationsTo(&tree);
  if (!parser.ParseFromString(text, &net))
    Reject("{}:{}: {}", path, unknown.line + 1, unknown.message);
  const bool old = !net.layers().empty();
  Require(old || !net.layer().empty(), "{}: there are no layers; give the net, not its solver",
          path);
  Require(!old || net.layer().empty(), "{}: it has both `layer` and `layers`; use one form", path);
  const int count = net.layers_size() + net.layer_size();
  At(path, [&] { RequireLayerCount(count); });

  std::vector<Entry> all;
  std::vector<std::pair<Position, Position>> spans;
  const auto* field = Net::descriptor()->FindFieldByName(old ? "layers" : "layer");
  for (int i = 0; i < count; ++i) {
    const auto [start, end] = tree.GetLocationRange(field, i);
    spans.emplace_back(Position(start.line, start.column), Position(end.line, end.column));
    all.push_back(EntryOf(old ? Upgrade(net.layers(i)) : net.layer(i), start.line));
  }
  Prototxt result;
  for (const auto& [position, name] : unknown.fields) {
    if (IsHarmless(name) || (with_weights && name == "sparse")) continue;
    const auto span =
        std::ranges::lower_bound(spans, position, {}, &std::pair<Position, Position>::second);
    const bool inside = span != spans.end() && span->first < position;
    (inside ? all[span - spans.begin()].problems : result.problems)
        .push_back(fmt::format("the setting {} is not supported{}", name,
                               inside ? "" : fmt::format(" (line {})", position.first + 1)));
  }
  if (!net.input().empty()) all.insert(all.begin(), DeclaredInputs(net));
  result.entries = ChoosePhase(all, net.state());
  return result;
}

}  // namespace caffe

bool LooksLikeCaffe(const std::string& path) {
  bool found = false;
  ForEachToken(ReadProtoText(path, "a job, Caffe's prototxt or an ONNX file"),
               [&](const Token& token) {
                 const std::string& word = token.text;  // A string keeps its quotes.
                 found = word == "bottom" || word == "top" || word == "input_dim";
                 return !found;
               });
  return found;
}

}  // namespace singa
