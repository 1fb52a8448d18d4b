#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <climits>
#include <filesystem>
#include <memory>
#include <nlohmann/json.hpp>
#include <utility>

#include "cli/command.h"
#include "cli/output.h"
#include "cli/paths.h"
#include "cli/stop_signals.h"
#include "data/array_file.h"
#include "train/prediction.h"

namespace singa::cli {
namespace {

constexpr const char* kPredictHelp =
    R"(Prints CSV: each sample's file name or row number, from 1, then its class and that
class's probability, or its values. Rows of several files are named FILE:ROW. An
INPUT of - is standard input.

Examples:
  singa-like predict run/model.safetensors photo.jpg more_photos/
  singa-like predict run/model.safetensors rows.csv --top 3 > classes.csv
  singa-like predict run/model.safetensors images.npy --layer fc1 --output fc1.npy)";

struct PredictArguments {
  ModelArguments model;
  DataArguments reading;
  std::vector<std::string> inputs;
  std::string output;
  std::string layer;
  int top = 0;
  bool json = false;
};

/// Prints one row a sample, as CSV or as JSON.
class RowPrinter {
 public:
  RowPrinter(const PredictArguments& arguments, const std::vector<Dataset>& files)
      : json_(arguments.json),
        name_files_(files.front().name() != arguments.inputs.front() || files.size() > 1),
        files_(files) {}

  void PrintClasses(const Model& model, const Tensor& probabilities, size_t top) {
    text_ = "sample,class,probability";
    for (size_t k = 2; k <= top; ++k) text_ += fmt::format(",class_{0},probability_{0}", k);
    const std::vector<std::string>& names = model.class_names();
    PrintRows(probabilities, [&](const std::vector<double>& row, Json* object) {
      for (const size_t label : TopClasses(row, top)) {
        const std::string name = names.empty() ? std::to_string(label) : names[label];
        if (object != nullptr) {
          (*object)["classes"].push_back(
              {{"label", label}, {"class", name}, {"probability", row[label]}});
        } else {
          text_ += fmt::format(",{},{:.6g}", names.empty() ? name : CsvText(name), row[label]);
        }
      }
    });
  }

  /// A single value may have a `name`.
  void PrintValues(const Tensor& values, const std::string& name) {
    text_ = "sample";
    const size_t count = Product(SampleShape(values.shape()));
    for (size_t i = 0; i < count; ++i)
      text_ += name.empty() ? fmt::format(",value_{}", i) : "," + CsvText(name);
    PrintRows(values, [&](const std::vector<double>& row, Json* object) {
      if (object != nullptr) {
        (*object)["values"] = row;
        return;
      }
      for (const double value : row) {  // The fewest digits that give the value back.
        text_ += values.data_type() == kFloat32 ? fmt::format(",{}", static_cast<float>(value))
                                                : fmt::format(",{}", value);
      }
    });
  }

 private:
  /// `add` puts a row's values into its JSON object, or else after text_.
  template <class Add>
  void PrintRows(const Tensor& table, const Add& add) {
    constexpr size_t kFlushBytes = size_t{1} << 16;
    Json objects = Json::array();
    size_t index = 0;
    for (const Dataset& set : files_) {
      for (const int32_t place : set.rows()) {
        const auto values = SliceRows(table, index, index + 1).ToVector<double>();
        ++index;
        const std::string own_file = set.source().FileOf(place);
        const size_t row = set.source().NumberOf(place);
        if (json_) {
          add(values,
              &objects.emplace_back(own_file.empty() ? Json{{"file", set.name()}, {"row", row}}
                                                     : Json{{"file", own_file}}));
          continue;
        }
        text_ += '\n';
        if (!own_file.empty()) {
          text_ += CsvText(own_file);
        } else {
          text_ +=
              name_files_ ? CsvText(fmt::format("{}:{}", set.name(), row)) : std::to_string(row);
        }
        add(values, nullptr);
        if (text_.size() >= kFlushBytes) Print(std::exchange(text_, ""));
      }
    }
    if (json_) {
      PrintJson({{"samples", index}, {"predictions", std::move(objects)}});
    } else {
      Print(text_ + '\n');
    }
  }

  bool json_;
  bool name_files_;
  const std::vector<Dataset>& files_;
  std::string text_;
};

void RunPredict(const PredictArguments& arguments) {
  if (!arguments.output.empty()) {
    Require(!HasEnding(arguments.output, {".csv", ".tsv", ".txt", ".json"}),
            "--output writes a NumPy array; for the rows as text, put \"> {}\" in its place",
            arguments.output);
    RequireOutput("--output", arguments.output, {arguments.model.path});
  }
  const Model model = arguments.model.Load();
  const bool regression = !HasProbabilities(model.net());
  Require(!regression || arguments.top == 0,
          "--top ranks classes, but this model predicts values; drop it");
  const bool print_values = regression || (!arguments.layer.empty() && arguments.output.empty());
  const size_t classes = std::max<size_t>(Product(model.net().output_shape()), 2);
  const size_t top = std::max(arguments.top, 1);
  Require(!print_values || arguments.top == 0,
          "--top ranks classes, but --layer without --output prints that layer's values; drop one");
  Require(top <= classes, "--top {} is more than the model's {} classes", top, classes);

  std::vector<SourceConf> sources;
  sources.reserve(arguments.inputs.size());
  for (const std::string& path : arguments.inputs)
    sources.push_back(arguments.reading.Source(path, model.info()));
  const std::vector<Dataset> files = ReadInputs(sources, model, arguments.reading.Settings(sources),
                                                arguments.model.options.threads);
  for (const Dataset& file : files) RequireOtherFile("--output", arguments.output, file.name());

  const Tensor output = PredictAll(model, files, arguments.layer);
  if (!arguments.output.empty())
    SaveBeforeStopping(arguments.output, [&] { WriteNpy(arguments.output, output); });
  RowPrinter printer(arguments, files);
  if (print_values) {
    printer.PrintValues(output, arguments.layer.empty() ? model.info().table().target() : "");
  } else {
    const Tensor scores = arguments.layer.empty() ? output : PredictAll(model, files);
    printer.PrintClasses(model, model.net().Probabilities(scores).ToHost(), top);
  }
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
  command->add_option("--output", arguments->output, "Also save the last layer's raw output")
      ->type_name("FILE.npy")
      ->check(NotEmpty);
  command
      ->add_option("--layer", arguments->layer,
                   "Save this layer's output instead; without --output, print it")
      ->type_name("NAME")
      ->check(NotEmpty);
  arguments->reading.AddTo(command);
  command->callback([arguments] { RunPredict(*arguments); });
}

}  // namespace singa::cli
