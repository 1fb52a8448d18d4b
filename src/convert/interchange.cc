#include "singa-like/train/interchange.h"

#include <array>
#include <filesystem>
#include <optional>
#include <utility>

#include "convert/bare_weights.h"
#include "convert/foreign_net.h"
#include "convert/snapshot_weights.h"
#include "data/image/sample.h"
#include "hub/pretrained_model.h"
#include "io/file.h"
#include "io/image_settings.h"
#include "io/inputs.h"
#include "io/proto_binary.h"
#include "io/snapshot_file.h"
#include "job/net.h"
#include "job/starting_point.h"
#include "job/text.h"
#include "model/layer/compact.h"
#include "model/layer/layer_types.h"
#include "model/loss/reading.h"
#include "model/settings.h"
#include "singa-like/core/log.h"
#include "singa-like/io/pretrained.h"

namespace singa {
namespace {

struct ForeignFormat {
  std::string_view name;
  std::optional<BareFormat> bare = {};
};

constexpr ForeignFormat kNncombinatorText = {"nncombinator-text", BareFormat::kNncombinatorText};
constexpr ForeignFormat kNncombinatorBinary = {"nncombinator-binary",
                                               BareFormat::kNncombinatorBinary};
constexpr std::array<ForeignFormat, 8> kImportFormats = {{{"onnx"},
                                                          {"onnx-layers"},
                                                          {"caffe"},
                                                          {"safetensors"},
                                                          {"singa"},
                                                          kNncombinatorText,
                                                          kNncombinatorBinary,
                                                          {"dopt", BareFormat::kDopt}}};
constexpr std::array<ForeignFormat, 5> kExportFormats = {
    {{"onnx"}, {"job"}, {"transformers"}, kNncombinatorText, kNncombinatorBinary}};

std::string EndingOf(const std::string& path) {
  return ToLower(std::filesystem::path(path).extension().string());
}

std::string ImportFormatOf(const std::string& path, const std::string& weights) {
  if (EndingOf(path) == ".onnx") return "onnx";
  Require(EndingOf(path) != ".caffemodel",
          "{}: give Caffe's prototxt, and this file as its --weights", path);
  Require(EndingOf(path) != ".safetensors",
          "{}: give a job that describes the net, and this file as its --weights", path);
  Require(!LooksLikeSnapshot(path),
          "{}: give a job that describes the net, and this snapshot as its --weights", path);
  if (EndingOf(weights) == ".caffemodel") return "caffe";
  const char first = At(path, [&] {
    const ByteSource file = ByteSource::Open(path, {kMaxProtoBytes, "a net to import"});
    Require(file.size() > 0, "the file is empty");
    return file.Read(0, 1)[0];
  });
  if (first == '\x08') return "onnx";  // Its first field, the version.
  if (LooksLikeCaffe(path)) return "caffe";
  if (!weights.empty() && LooksLikeSnapshot(weights)) return "singa";
  Require(
      weights.empty() || EndingOf(weights) == ".safetensors",
      "{}: name its --format: safetensors, singa, nncombinator-text, nncombinator-binary or dopt",
      weights);
  return "safetensors";
}

// What the job states about the inputs and the classes overrules what the model does.
void TakeStatements(const Job& job, LoadedNet* loaded) {
  DataConf data = job.conf().data();
  if (data.has_image()) {
    job.At("data.image", [&] {
      RequireImageConf(data.image());
      At("data.image has no use", [&] { RequireImageShape(loaded->net.input_shape()); });
    });
    loaded->info.mutable_image()->MergeFrom(data.image());
  }
  *data.mutable_image() = loaded->info.image();  // ImageNet's means follow the channels' order.
  job.At("data", [&] {
    if (auto stated = StatedPreprocessing(data, JoinedInputShape(loaded->net)))
      *loaded->info.mutable_preprocessing() = std::move(*stated);
    if (!data.class_name().empty()) *loaded->info.mutable_class_name() = data.class_name();
    if (data.has_masks()) *loaded->info.mutable_masks() = data.masks();
    if (data.has_resize()) loaded->info.set_resize(data.resize());
    RequireSuits(loaded->info, loaded->net);
  });
}

LoadedNet ImportGraph(const std::string& path, const ImportOptions& options,
                      std::string_view format) {
  const bool onnx = format != "caffe";
  Job job{JobConf()};
  for (const std::string& assignment : options.assignments) {
    job.Set(assignment);
    At("--set " + assignment, [&] {
      RequireOnly(job.conf(), {"input_shape", "loss", "data"}, "an imported net");
      RequireOnly(job.conf().data(), {"normalize", "mean", "std", "class_name", "resize", "image"},
                  "an imported net");
    });
  }
  CheckDataSettings(job);
  const DataConf& data = job.conf().data();
  job.Require(
      "data.normalize",
      !data.has_normalize() || ToLower(data.normalize()) != "standard" || !data.mean().empty(),
      R"(an import has no samples to fit "standard" on; give data.mean and data.std)");
  Require(!onnx || options.weights.empty(),
          "an ONNX file has its own weights; leave --weights out");
  const Shape shape = GivenInputShape(job);
  const auto loss = job.conf().has_loss() ? std::optional(job.conf().loss()) : std::nullopt;
  const auto from_caffe = [&] {
    ForeignNet foreign = ReadCaffe(path, options.weights, shape);
    if (loss) foreign.loss = loss;
    return At(path, [&] { return Realize(foreign); });
  };
  LoadedNet loaded = onnx ? ImportOnnx(path, shape, loss, format == "onnx-layers") : from_caffe();
  TakeStatements(job, &loaded);
  if (!options.weights.empty() && loaded.info.image().has_channels() &&
      !data.image().has_channels()) {
    Warn(
        "the model gives image files to the net as blue, green, red, as Caffe does, and arrays as "
        "they are; if these weights expect red, green, blue, add --set data.image.channels=rgb");
  }
  return loaded;
}

// Gives nncombinator's epsilon to each batch norm that states none.
void UseNncombinatorEpsilon(Net* net) {
  NetConf conf = net->conf();
  for (LayerConf& layer : *conf.mutable_layer()) {
    if (PlainLayerType(layer.type()) == "batchnorm" && !layer.batchnorm_conf().has_epsilon())
      layer.mutable_batchnorm_conf()->set_epsilon(kNncombinatorEpsilon);
  }
  Net changed(conf, net->options());
  changed.Compile(nullptr, net->loss());
  *net = std::move(changed);
}

LoadedNet ImportWeights(const std::string& path, const ImportOptions& options,
                        const ForeignFormat& format) {
  Require(
      !options.weights.empty(),
      "{} is taken for a job, which has no weights; give the job as FILE, and name the weights' "
      "file with --weights",
      path);
  Job job = Job::Load(path, options.assignments);
  job.Set("device=cpu");
  if (ToLower(job.conf().precision()) != "float64") job.Set("precision=float32");
  LoadedNet loaded = {BuildNet(job), {}, {}};
  loaded.net.Compile(nullptr, job.conf().has_loss() ? loaded.net.loss() : AssumeLoss(loaded.net));
  if (format.name.starts_with("nncombinator")) UseNncombinatorEpsilon(&loaded.net);
  if (format.bare) {
    ReadBareWeights(options.weights, *format.bare, &loaded.net);
  } else if (format.name == "singa") {
    ReadSnapshotWeights(options.weights, &loaded.net);
  } else {
    const InitReport report = InitFrom(options.weights, &loaded.net);
    WarnOfGaps(report, options.weights);
    if (report.info && report.unchanged.empty()) loaded.info = *report.info;
  }
  TakeStatements(job, &loaded);
  return loaded;
}

}  // namespace

LoadedNet Import(const std::string& path, const ImportOptions& options) {
  if (IsCheckpoint(path)) {
    Require(options.weights.empty() && options.format.empty() && options.assignments.empty(),
            "{} is a checkpoint, which has its own weights and settings; leave the others out",
            path);
    return LoadPretrained(path);
  }
  const ForeignFormat& format = FindType(
      kImportFormats,
      options.format.empty() ? ImportFormatOf(path, options.weights) : options.format, "format");
  const bool graph = format.name.starts_with("onnx") || format.name == "caffe";
  LoadedNet loaded =
      graph ? ImportGraph(path, options, format.name) : ImportWeights(path, options, format);
  // Caffe's and ONNX's nets say what they do to their inputs, and a net of rows needs nothing.
  if (!graph && !loaded.info.has_preprocessing() && loaded.net.input_shape().size() == 3) {
    Warn(
        "no normalisation is stated, so the model takes its inputs as they are; if the weights "
        "expect one, set data.normalize to \"imagenet\", or data.mean and data.std");
  }
  return loaded;
}

void Export(const Net& net, const ModelInfo& info, const std::string& path,
            const ExportOptions& options) {
  std::string name = options.format;
  if (name.empty() && !info.checkpoint_file().empty() && EndingOf(path).empty())
    name = "transformers";
  if (name.empty()) {
    Require(
        EndingOf(path) == ".onnx" || EndingOf(path) == ".prototxt",
        "{}: name its --format: onnx, job, transformers, nncombinator-text or nncombinator-binary",
        path);
    name = EndingOf(path) == ".onnx" ? "onnx" : "job";
  }
  const ForeignFormat& format = FindType(kExportFormats, name, "format");
  Require(!net.layers().empty(), "the net has no layers");
  RequireNotQuantized(net.conf(), "exported");
  RequireSuits(info, net);
  if (format.name == "transformers") return ExportCheckpoint(net, info, path);
  Require(format.name != "job" || !IsCheckpoint(options.weights),
          "a job starts from a checkpoint with pretrained {{ path: ... }}, which init --pretrained "
          "writes");
  if (format.name == "onnx") return WriteOnnx(net, info, path);
  if (!format.bare) return WriteFile(path, JobText(net, info, path, options.weights));

  WriteBareWeights(net, *format.bare, path);
  if (Normalizes(info.preprocessing()) || info.has_table() || ScalesTargets(info)) {
    Warn(fmt::format(
        "{} holds only the weights: the program that reads it must preprocess as this model does, "
        "which an export as a job shows",
        path));
  }
}

}  // namespace singa
