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
#include "data/array_file.h"
#include "train/prediction.h"

namespace singa::cli {
namespace {

constexpr const char* kPredictHelp =
    R"(Prints CSV: each sample's row number, from 1, its class and that class's
probability. With several files a sample is named FILE:ROW.

Examples:
  singa-like predict run/model.safetensors images.npy
  singa-like predict run/model.safetensors images.npy --top 3 > classes.csv
  singa-like predict run/model.safetensors images.npy --layer fc1 --output fc1.npy)";

struct PredictArguments {
  ModelArguments model;
  std::vector<std::string> inputs;
  std::string output;
  std::string layer;
  int top = 0;
  bool json = false;
};

/// Prints one row a sample, as CSV or as JSON.
class RowPrinter {
 public:
  RowPrinter(const PredictArguments& arguments, const std::vector<InputFile>& files)
      : json_(arguments.json),
        name_files_(files.front().path != arguments.inputs.front() || files.size() > 1),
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

  void PrintValues(const Tensor& values) {
    text_ = "sample";
    const size_t count = Product(SampleShape(values.shape()));
    for (size_t i = 0; i < count; ++i) text_ += fmt::format(",value_{}", i);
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
    for (const InputFile& file : files_) {
      for (size_t row = 1; row <= file.samples.shape(0); ++row, ++index) {
        const auto values = SliceRows(table, index, index + 1).ToVector<double>();
        if (json_) {
          add(values, &objects.emplace_back(Json{{"file", file.path}, {"row", row}}));
          continue;
        }
        text_ += '\n';
        text_ += name_files_ ? CsvText(fmt::format("{}:{}", file.path, row)) : std::to_string(row);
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
  const std::vector<InputFile>& files_;
  std::string text_;
};

void RequireOtherFile(const std::string& output, const std::string& input) {
  std::error_code missing;
  Require(!std::filesystem::equivalent(output, input, missing),
          "--output would replace {}, which this command reads; choose another file", input);
}

void RunPredict(const PredictArguments& arguments) {
  const Model model = arguments.model.Load();
  const bool regression = model.net().loss() && model.net().loss()->conf().type() == "mse";
  Require(!regression || arguments.top == 0,
          "--top ranks classes, but this model predicts values; drop it");
  const bool print_values = regression || (!arguments.layer.empty() && arguments.output.empty());
  const size_t classes = std::max<size_t>(Product(model.net().output_shape()), 2);
  const size_t top = std::max(arguments.top, 1);
  Require(!print_values || arguments.top == 0,
          "--top ranks classes, but --layer without --output prints that layer's values; drop one");
  Require(top <= classes, "--top {} is more than the model's {} classes", top, classes);

  const std::vector<InputFile> files = ReadInputs(arguments.inputs, model);
  RequireOtherFile(arguments.output, arguments.model.path);
  for (const InputFile& file : files) RequireOtherFile(arguments.output, file.path);

  const Tensor output = PredictAll(model, files, arguments.layer);
  if (!arguments.output.empty()) WriteNpy(arguments.output, output);
  RowPrinter printer(arguments, files);
  if (print_values) {
    printer.PrintValues(output);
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
  command->add_option("INPUT", arguments->inputs, "IDX or .npy files, or folders of them")
      ->required()
      ->type_name("");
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
  command->callback([arguments] { RunPredict(*arguments); });
}

}  // namespace singa::cli
