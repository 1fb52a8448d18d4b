#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <climits>
#include <cmath>
#include <exception>
#include <filesystem>
#include <functional>
#include <memory>
#include <numeric>
#include <optional>
#include <span>

#include "cli/command.h"
#include "cli/output.h"
#include "cli/paths.h"
#include "cli/prediction_printer.h"
#include "cli/stop_signals.h"
#include "data/array/file.h"
#include "io/table_layout.h"
#include "model/loss/reading.h"
#include "serve/mask_files.h"
#include "serve/output_kind.h"
#include "serve/prediction.h"
#include "singa-like/core/log.h"
#include "singa-like/core/tensor_math.h"

namespace singa::cli {
namespace {

constexpr const char* kPredictHelp =
    R"(Prints CSV: each sample's file name or row number, from 1, then its class and that
class's probability, or its labels and each one's probability, or its values. Rows
of several files are named FILE:ROW. An INPUT of - is standard input. A sample whose
output is not finite gets empty cells, and the exit status is then 2. For a
segmentation it prints each class's share of the pixels, and --masks saves the masks.

Examples:
  singa-like predict run/model.safetensors photo.jpg more_photos/
  singa-like predict run/model.safetensors rows.csv --top 3 > classes.csv
  singa-like predict run/model.safetensors rows.csv --set data.table.missing=-999
  singa-like predict run/model.safetensors images.npy --layer fc1 --output fc1.npy
  singa-like predict run/model.safetensors images/ --masks predicted/)";

struct PredictArguments {
  bool prints_layer() const { return !layer.empty() && output.empty(); }

  ModelArguments model;
  DataArguments reading;
  std::vector<std::string> inputs;
  std::string output;
  std::string layer;
  std::string masks;
  std::vector<std::string> keep;
  int top = 0;
  int batch_size = INT_MAX;
  bool overwrite = false;
  bool json = false;
};

/// What is printed for each sample.
OutputKind PrintedKind(const PredictArguments& arguments, const Model& model) {
  const OutputKind kind = OutputKindOf(model.net(), model.info());
  const bool unknown = MayBeClassifier(model.net(), model.info());
  const bool prints_layer = arguments.prints_layer();
  if (!arguments.masks.empty()) {
    Require(kind == OutputKind::kMasks || model.net().output_shape().size() > 2,
            "--masks needs a model with a score for each pixel, but its output is {}; drop it",
            model.net().output_shape());
    Require(
        arguments.top == 0 && !prints_layer,
        "--masks prints each class's share, so it goes with neither --top nor a printed --layer");
    return OutputKind::kMasks;
  }
  Require(kind != OutputKind::kMasks || arguments.top == 0,
          "--top ranks a sample's classes, but this model gives one for each pixel; drop it");
  if (arguments.top == 0) return prints_layer ? OutputKind::kValues : kind;
  Require(kind != OutputKind::kValues || unknown,
          "--top ranks classes, but this model predicts values; drop it");
  Require(!prints_layer,
          "--top ranks classes, but --layer without --output prints that layer's values; drop one");
  const size_t classes = std::max<size_t>(Product(model.net().output_shape()), 2);
  Require(static_cast<size_t>(arguments.top) <= classes,
          "--top {} is more than the model's {} classes", arguments.top, classes);
  return OutputKind::kClasses;
}

/// Each class's share of the pixels of each mask.
Tensor SharesOf(const Tensor& masks, size_t classes) {
  const std::vector<int32_t> labels = masks.ToVector<int32_t>();
  const size_t pixels = labels.size() / masks.shape(0);
  std::vector<double> counts(masks.shape(0) * classes);
  for (size_t i = 0; i < labels.size(); ++i) ++counts[i / pixels * classes + labels[i]];
  return Tensor::From({masks.shape(0), classes}, counts) / static_cast<double>(pixels);
}

/// Predicts, saves and prints part by part, so that memory does not grow with the samples.
class PredictionStream {
 public:
  PredictionStream(const PredictArguments& arguments, const Model& model, OutputKind kind,
                   const std::vector<Dataset>& files, const KeptColumns& kept)
      : arguments_(arguments),
        model_(model),
        files_(files),
        kept_(kept),
        kind_(kind),
        samples_(std::transform_reduce(files.begin(), files.end(), size_t{0}, std::plus(),
                                       std::mem_fn(&Dataset::size))),
        printer_({kind, arguments.json, samples_, static_cast<size_t>(std::max(arguments.top, 1)),
                  Names(), files.front().name() != arguments.inputs.front() || files.size() > 1,
                  kept.names}) {}

  void Run() {
    if (saves()) {
      SaveBeforeStopping(arguments_.output.empty() ? arguments_.masks : arguments_.output,
                         [&] { PredictAndSave(); });
    } else {
      PredictParts(nullptr);
    }
    if (print_failure_) std::rethrow_exception(print_failure_);
    printer_.Finish();
    Print(printer_.Take());
    Require(unanswered_ == 0,
            "{} of {} samples got no prediction, since the model's output is not finite; correct "
            "any value there that is far outside the range of the training data{}",
            unanswered_, samples_,
            model_.info().has_table()
                ? ", or name a code for missing data with --set data.table.missing=CODE"
                : "");
  }

 private:
  std::vector<std::string> Names() const {
    if (kind_ != OutputKind::kValues) return model_.class_names();
    return arguments_.prints_layer() ? std::vector<std::string>()
                                     : TargetNames(model_.info().table());
  }

  bool saves() const { return !arguments_.output.empty() || !arguments_.masks.empty(); }

  void PredictAndSave() {
    std::optional<NpyWriter> array;
    if (!arguments_.output.empty()) array.emplace(arguments_.output, samples_);
    if (HasEnding(arguments_.masks, {".npy"})) {
      mask_array_.emplace(arguments_.masks, samples_);
    } else if (!arguments_.masks.empty()) {
      mask_folder_.emplace(arguments_.masks, model_, files_, arguments_.overwrite);
    }
    PredictParts(array ? &*array : nullptr);
    if (array) array->Commit();
    if (mask_array_) mask_array_->Commit();
  }

  /// Saves the masks, if that is asked for, and gives their SharesOf.
  Tensor TakeMasks(const Dataset& set, size_t begin, const Tensor& output) {
    const Tensor masks = ReadMasks(model_.net(), output).ToHost();
    if (mask_array_) mask_array_->Append(masks);
    for (size_t i = 0; mask_folder_ && i < masks.shape(0); ++i)
      mask_folder_->Write(set, begin + i,
                          Reshape(SliceRows(masks, i, i + 1), SampleShape(masks.shape())));
    return SharesOf(masks, std::max<size_t>(output.shape(1), 2));
  }

  /// A row to print for each sample.
  Tensor TableOf(const Dataset& set, size_t begin, const Tensor& output) {
    if (kind_ == OutputKind::kValues) return output;
    if (kind_ == OutputKind::kMasks) return TakeMasks(set, begin, output);
    return ProbabilitiesOf(model_.net(), model_.info(), output).ToHost();
  }

  void PredictParts(NpyWriter* array) {
    size_t done = 0;
    for (const Dataset& set : files_) {
      const auto predict = [&](const std::vector<Tensor>& x, size_t begin, size_t end) {
        Tensor output = model_.Predict(x, arguments_.layer);
        if (array != nullptr) array->Append(output);
        if (array != nullptr && !arguments_.layer.empty()) output = model_.Predict(x);
        PrintPart(set, begin, output);
        done += end - begin;
        if (done < samples_ && StopRequests::pending()) throw Error("interrupted");
      };
      ForEachModelPart(model_, set, predict, arguments_.batch_size);
    }
  }

  void PrintPart(const Dataset& set, size_t begin, const Tensor& output) {
    constexpr size_t kFlushBytes = size_t{1} << 16U;
    constexpr size_t kSamplesNamed = 100;
    const Tensor table = TableOf(set, begin, output);
    const auto finite = [](std::span<const double> row) {
      return std::ranges::all_of(row, [](double value) { return std::isfinite(value); });
    };
    // A sigmoid or a softmax can turn an infinity into a probability that looks sound.
    const bool suspect = !std::isfinite(Sum(output));
    for (size_t i = 0; i < table.shape(0); ++i) {
      const bool answered = !suspect || finite(SliceRows(output, i, i + 1).ToVector<double>());
      if (!answered && ++unanswered_ <= kSamplesNamed)
        Warn(SampleName(set, begin + i) + ": the model's output is not finite");
      printer_.Add(set, begin + i, SliceRows(table, i, i + 1).ToVector<double>(), table.data_type(),
                   answered, KeptCells(set, begin + i));
      if (printer_.size() >= kFlushBytes) Flush();
    }
  }

  std::vector<std::string> KeptCells(const Dataset& set, size_t position) const {
    std::vector<std::string> cells;
    if (kept_.names.empty()) return cells;
    for (const auto& column : kept_.tables[&set - files_.data()])
      cells.push_back(column.at(set.rows()[position]));
    return cells;
  }

  /// A reader that has gone, such as head, does not keep --output from being saved.
  void Flush() {
    const std::string text = printer_.Take();
    try {
      if (!print_failure_) Print(text);
    } catch (const Error&) {
      if (!saves()) throw;
      print_failure_ = std::current_exception();
    }
  }

  const PredictArguments& arguments_;
  const Model& model_;
  const std::vector<Dataset>& files_;
  const KeptColumns& kept_;
  OutputKind kind_;
  size_t samples_;
  PredictionPrinter printer_;
  std::optional<NpyWriter> mask_array_;
  std::optional<MaskFolder> mask_folder_;
  size_t unanswered_ = 0;
  std::exception_ptr print_failure_;
};

void RunPredict(const PredictArguments& arguments) {
  if (!arguments.output.empty()) {
    Require(!HasEnding(arguments.output, {".csv", ".tsv", ".txt", ".json"}),
            "--output writes a NumPy array; for the rows as text, put \"> {}\" in its place",
            arguments.output);
    RequireOutput("--output", arguments.output, {arguments.model.path});
  }
  Require(!HasEnding(arguments.masks, {".png"}),
          "--masks names a folder for the PNG files, or a .npy file; drop the ending of {}",
          arguments.masks);
  if (HasEnding(arguments.masks, {".npy"})) {
    RequireOutput("--masks", arguments.masks, arguments.inputs);
    Require(arguments.masks != arguments.output, "--masks and --output name the same file");
    std::error_code left_to_the_writer;
    Require(arguments.overwrite ||
                !std::filesystem::is_regular_file(arguments.masks, left_to_the_writer),
            "{} exists; name another file with --masks, or replace it with --overwrite",
            arguments.masks);
  }
  const Model model = arguments.model.Load();
  const OutputKind kind = PrintedKind(arguments, model);

  std::vector<SourceConf> sources;
  sources.reserve(arguments.inputs.size());
  for (const std::string& path : arguments.inputs)
    sources.push_back(arguments.reading.Source(path, model.info()));
  KeptColumns kept = {arguments.keep};
  const std::vector<Dataset> files =
      ReadInputs(sources, model, arguments.reading.Settings(sources, model.info()),
                 arguments.model.options.threads, kept.names.empty() ? nullptr : &kept);
  for (const Dataset& file : files) RequireOtherFile("--output", arguments.output, file.name());

  if (kind == OutputKind::kMasks) {
    if (arguments.masks.empty()) Tell("note: to save the masks, add --masks FOLDER\n");
  } else if (arguments.top == 0 && arguments.layer.empty() &&
             MayBeClassifier(model.net(), model.info())) {
    Tell(
        "note: the model is not known to be a classifier, so its outputs are printed as values; "
        "for classes add --top 1, or import it with --set data.class_name=NAME,NAME,...\n");
  }
  PredictionStream(arguments, model, kind, files, kept).Run();
}

}  // namespace

void AddPredict(CLI::App* program) {
  const auto arguments = std::make_shared<PredictArguments>();
  CLI::App* command = AddCommand(program, "predict", "Print a model's class for each sample",
                                 kPredictHelp, &arguments->json);
  arguments->model.AddTo(command);
  command
      ->add_option("INPUT", arguments->inputs,
                   "Images, tables, LIBSVM rows or arrays, or folders of them")
      ->required()
      ->type_name("")
      ->transform(StandardInputForDash);
  command->add_option("--top", arguments->top, "Print the K most probable classes")
      ->type_name("K")
      ->check(WholeNumber(INT_MAX));
  command
      ->add_option("--keep", arguments->keep,
                   "Copy this column of a table to the output; repeatable")
      ->type_name("COLUMN")
      ->allow_extra_args(false)
      ->check(NotEmpty);
  command->add_option("--batch-size", arguments->batch_size, "Predict at most N samples at a time")
      ->type_name("N")
      ->check(WholeNumber(INT_MAX));
  command->add_option("--output", arguments->output, "Also save the last layer's raw output")
      ->type_name("FILE.npy")
      ->check(NotEmpty);
  command
      ->add_option("--layer", arguments->layer,
                   "Save this layer's output instead; without --output, print it")
      ->type_name("NAME")
      ->check(NotEmpty);
  command
      ->add_option("--masks", arguments->masks,
                   "Save a segmentation's masks, as PNG files or one array")
      ->type_name("FOLDER|FILE.npy")
      ->check(NotEmpty);
  command->add_flag("--overwrite", arguments->overwrite, "Replace masks that exist")
      ->needs("--masks");
  arguments->reading.AddTo(command);
  command->callback([arguments] { RunPredict(*arguments); });
}

}  // namespace singa::cli
