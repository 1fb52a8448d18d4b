#include "job/init/starter.h"

#include <algorithm>
#include <filesystem>

#include "data/formats.h"
#include "data/table/memory.h"
#include "data/table/uses.h"
#include "io/text.h"
#include "job/init/draft.h"
#include "model/loss/formulas.h"

namespace singa {

std::string JobString(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (c == '"' || c == '\\') quoted += '\\';
    quoted += byte < 0x20 || byte == 0x7F ? fmt::format("\\{:03o}", byte) : std::string(1, c);
  }
  return quoted + '"';
}

DataConf Draft::Data() const {
  DataConf conf = given.data();
  conf.mutable_train()->set_path(request.data);
  return conf;
}

std::string Draft::FromJob(const std::string& path) const {
  namespace fs = std::filesystem;
  if (fs::path(path).is_absolute()) return path;
  // fs::relative follows links, as a ".." from the job's folder will.
  return fs::relative(path, fs::absolute(request.job_path).parent_path());
}

void Draft::Source(std::string_view field, const std::string& path, const std::string& labels) {
  Line("  {} {{ path: {}{} }}", field, JobString(FromJob(path)),
       labels.empty() ? "" : " labels: " + JobString(FromJob(labels)));
}

bool Draft::ValidationFraction(size_t many) {
  if (given.data().has_validation()) return true;
  if (given.data().has_validation_fraction()) return given.data().validation_fraction() > 0;
  if (starter.samples < std::max<size_t>(10, 3 * starter.classes)) {
    Say("too few samples to set any aside, so nothing will show how well the model generalises");
    return false;
  }
  const int percent = starter.samples < many ? 20 : starter.samples < 500'000 ? 10 : 2;
  Line("  validation_fraction: {}  # Set aside to judge each epoch; the best one is kept.",
       percent / 100.0);
  validation_samples = starter.samples * percent / 100;
  Say("{}% of the samples are set aside for validation", percent);
  return true;
}

size_t Draft::OutputCount(const std::vector<size_t>& counts) const {
  return counts.empty() ? std::max(values, QuantileCount(given.loss())) : counts.size();
}

const char* Draft::OutputMeaning(const std::vector<size_t>& counts) const {
  if (QuantileCount(given.loss()) > 1) return "One for each quantile.";
  if (counts.empty()) return values == 1 ? "The value." : "One for each target.";
  return labels ? "One for each label." : "One for each class.";
}

void Draft::Output(const std::vector<size_t>& counts, std::string_view dense,
                   std::string_view layer) {
  Line(R"(layer {{ name: "out" type: "dense" dense_conf {{ num_output: {}{} }}{} }}  # {})",
       OutputCount(counts), dense, layer, OutputMeaning(counts));
  Line("");
  Loss(counts, true);
}

void Draft::Loss(const std::vector<size_t>& counts, bool balance) {
  if (counts.empty()) return Line(R"(loss {{ type: "mse" }})");
  if (labels) return Line(R"(loss {{ type: "sigmoid_cross_entropy" }})");
  const auto [fewest, most] = std::ranges::minmax(counts);
  const bool uneven = most >= 5 * fewest;
  if (uneven && balance) {
    Line("# The classes have from {} to {} samples. `balanced` makes each count the same.", fewest,
         most);
    Say("the classes have from {} to {} samples, so they get balanced weights", fewest, most);
  } else if (uneven) {
    Line("# The classes have from {} to {} samples. To find more of the rare ones, at the cost of",
         fewest, most);
    Line("# more mistakes in all, add `balanced: true`.");
    Say("the classes have from {} to {} samples; to favour the rare ones, set loss.balanced=true",
        fewest, most);
  }
  Line(R"(loss {{ type: "softmax_cross_entropy"{} }})", uneven && balance ? " balanced: true" : "");
}

void Draft::Training(double weight_decay, size_t batch_size, size_t epochs, size_t patience,
                     double learning_rate) {
  Line(R"(optimizer {{ type: "adamw" learning_rate: {} weight_decay: {} }})", learning_rate,
       weight_decay);
  Line(R"(schedule {{ type: "cosine" warmup: 0.05 }}  # The rate rises, then falls to 0.)");
  Line("batch_size: {}", batch_size);
  Line("epochs: {}", epochs);
  if (patience > 0) Line("early_stopping: {}  # Epochs without a new best.", patience);
  SaySteps(batch_size, epochs, patience);
}

void Draft::SaySteps(size_t batch_size, size_t epochs, size_t patience) {
  if (given.has_batch_size()) batch_size = given.batch_size();
  if (given.has_epochs()) epochs = given.epochs();
  if (given.has_early_stopping()) patience = given.early_stopping();
  Say("{}{} in batches of {}", patience > 0 ? "at most " : "", Counted(epochs, "epoch"),
      batch_size);
}

Starter DraftStarter(const StarterRequest& request) {
  std::error_code left_to_the_reader;
  Require(!std::filesystem::is_other(request.data, left_to_the_reader),
          "{}: a job cannot read a pipe or a device again; save the data as a file", request.data);
  const JobConf given = GivenSettings(request);
  Draft draft{request, given};
  DataFormat format = FormatOf(draft.Data().train(), given.data().has_text());
  const DataConf& data = given.data();
  const bool names_columns =
      NamesTargets(data) || data.has_table() || !data.ignore_column().empty();
  const std::string ending = EndingOfData(request.data);
  const bool guessed = format == DataFormat::kTable && !names_columns &&
                       NamedTable::Find(request.data) == nullptr && !data.train().has_format() &&
                       ending != ".csv" && ending != ".tsv";
  if (guessed && At(request.data, [&] { return LooksLikeProse(request.data); }))
    format = DataFormat::kText;
  Require(!given.data().train().has_path() || format == DataFormat::kImages,
          "{} is the training set; leave out --set data.train.path", request.data);
  Require(format != DataFormat::kArray,
          "{}: expected a table, text, LIBSVM rows or a folder of images, but this is an array; "
          "write a job like that of \"singa-like train --help\", with\n"
          "  data {{ train {{ path: {} labels: \"LABELS_FILE\" }} }}",
          request.data, JobString(request.data));
  Require(request.targets.empty() || format == DataFormat::kTable,
          "{}: --target names a table's column, but this is {}; leave it out", request.data,
          Describe(format));
  Require(!given.has_pretrained() || format != DataFormat::kLibsvm,
          "{}: no pretrained model reads LIBSVM rows; leave it out", request.data);

  draft.Line(
      "# A first job, for `singa-like train`. A relative path starts at this file's folder.");
  draft.Line("data {{");
  try {
    if (format == DataFormat::kTable) DraftForTable(&draft);
    if (format == DataFormat::kLibsvm) DraftForLibsvm(&draft);
    if (format == DataFormat::kImages && !DraftForMasks(&draft)) DraftForImages(&draft);
    if (format == DataFormat::kText)
      (given.has_pretrained() ? DraftLanguageFineTuning : DraftForText)(&draft);
  } catch (const InputError& error) {  // There is no job yet in which to follow its advice.
    const std::string_view message = error.what();
    const size_t start = message.find(" data.", message.rfind(';'));
    const char* or_text = guessed && format == DataFormat::kTable
                              ? "; if it is plain text and no table, add --set data.text.context=64"
                              : "";
    if (start == std::string_view::npos) Reject("{}{}", message, or_text);
    const size_t end = message.find_first_not_of("abcdefghijklmnopqrstuvwxyz_.", start + 1);
    Reject("{}; init takes such a setting as --set{}=VALUE{}", message,
           message.substr(start, end - start), or_text);
  }
  ApplyAssignments(&draft);
  return draft.starter;
}

}  // namespace singa
