// The user's own settings in a starter.
#include <fmt/ranges.h>
#include <google/protobuf/text_format.h>
#include <google/protobuf/util/message_differencer.h>

#include <algorithm>
#include <sstream>

#include "core/muted_warnings.h"
#include "data/table/uses.h"
#include "data/table/vocabulary.h"
#include "job/init/draft.h"
#include "job/language.h"
#include "job/net.h"
#include "job/syntax.h"
#include "singa-like/train/job.h"

namespace singa {
namespace {

using DraftLines = std::vector<std::string>;

/// Replaces the lines of each field in which two blocks differ, and adds new fields before the line
/// `end`, or last. A draft has each field on a line of its own.
void Overrule(const google::protobuf::Message& drafted, const google::protobuf::Message& wanted,
              const std::string& indent, std::string_view end, DraftLines& lines) {
  for (int i = 0; i < wanted.GetDescriptor()->field_count(); ++i) {
    const auto* field = wanted.GetDescriptor()->field(i);
    const std::string start = fmt::format("{}{}", indent, field->name());
    if (start == "data" || google::protobuf::util::MessageDifferencer().CompareWithFields(
                               drafted, wanted, {field}, {field})) {
      continue;
    }
    const auto states_it = [&](const std::string& line) {
      return line.starts_with(start + ':') || line.starts_with(start + " {");
    };
    auto place = std::ranges::find_if(lines, states_it);
    if (place == lines.end() && !end.empty()) place = std::ranges::find(lines, end);
    const auto position = place - lines.begin();
    std::erase_if(lines, states_it);
    lines.insert(lines.begin() + position, FieldLines(wanted, *field, indent));
  }
}

/// Makes the paths that the user has set, which start at the working directory, start at the job.
void RebasePaths(const Draft& draft, const JobConf& drafted, JobConf& wanted) {
  const auto rebase = [&](const std::string& before, std::string* path) {
    if (*path != before) *path = draft.FromJob(*path);
  };
  const auto rebase_source = [&](const SourceConf& before, SourceConf* source) {
    if (source->has_path()) rebase(before.path(), source->mutable_path());
    if (source->has_labels()) rebase(before.labels(), source->mutable_labels());
  };
  DataConf& data = *wanted.mutable_data();
  if (data.has_validation()) rebase_source(drafted.data().validation(), data.mutable_validation());
  if (data.has_test()) rebase_source(drafted.data().test(), data.mutable_test());
  if (wanted.has_init_from()) rebase("", wanted.mutable_init_from());
  if (wanted.has_pretrained()) *wanted.mutable_pretrained() = drafted.pretrained();
  if (NamesTokenizerFile(data.text())) rebase("", data.mutable_text()->mutable_tokenizer());
}

/// Every text in a block's own settings, among which are the columns that it names.
std::vector<std::string> TextsIn(const google::protobuf::Message& block) {
  const auto& reflection = *block.GetReflection();
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  reflection.ListFields(block, &fields);
  std::vector<std::string> texts;
  for (const auto* field : fields) {
    if (field->cpp_type() != google::protobuf::FieldDescriptor::CPPTYPE_STRING) continue;
    if (!field->is_repeated()) texts.push_back(reflection.GetString(block, field));
    for (int i = 0; field->is_repeated() && i < reflection.FieldSize(block, field); ++i)
      texts.push_back(reflection.GetRepeatedString(block, field, i));
  }
  return texts;
}

void AddTypedColumns(const StarterRequest& request, DataConf& data) {
  std::vector<std::string> named = TextsIn(data.table());
  named.insert(named.end(), data.ignore_column().begin(), data.ignore_column().end());
  const Vocabulary settled(named);
  for (const std::string& name : request.categories) {
    if (!settled.Find(name)) data.mutable_table()->add_category_column(name);
  }
  for (const std::string& name : request.numbers) {
    if (!settled.Find(name)) data.mutable_table()->add_amount_column(name);
  }
}

}  // namespace

JobConf GivenSettings(const StarterRequest& request) {
  constexpr std::string_view kFields[] = {"data",   "loss",       "pretrained",
                                          "epochs", "batch_size", "early_stopping"};
  Job job{JobConf()};
  for (const std::string& assignment : JoinTableLists(request.assignments)) {
    const std::string field = assignment.substr(0, assignment.find_first_of(".[= "));
    if (std::ranges::count(kFields, field) > 0) job.Set(assignment);
  }
  JobConf given = job.conf();
  DataConf& data = *given.mutable_data();
  job.Require("data.target", request.targets.empty() || !NamesTargets(data),
              "--target names the target already; leave one out");
  if (request.targets.size() == 1) data.set_target(request.targets[0]);
  if (request.targets.size() > 1)
    data.mutable_targets()->Add(request.targets.begin(), request.targets.end());
  job.Require("pretrained", request.pretrained.empty() || !given.has_pretrained(),
              "--pretrained names the model already; leave one out");
  if (!request.pretrained.empty()) given.mutable_pretrained()->set_path(request.pretrained);
  AddTypedColumns(request, data);
  return given;
}

std::string FieldLines(const google::protobuf::Message& block,
                       const google::protobuf::FieldDescriptor& field, std::string_view indent) {
  google::protobuf::TextFormat::Printer printer;
  printer.SetSingleLineMode(true);
  printer.SetUseShortRepeatedPrimitives(true);
  printer.SetUseUtf8StringEscaping(true);
  const auto& reflection = *block.GetReflection();
  std::vector<std::string> values(field.is_repeated() ? reflection.FieldSize(block, &field)
                                  : reflection.HasField(block, &field) ? 1
                                                                       : 0);
  for (int i = 0; std::string & value : values)
    printer.PrintFieldValueToString(block, &field, field.is_repeated() ? i++ : -1, &value);

  std::string lines;
  if (field.message_type() != nullptr) {
    for (const std::string& value : values)
      lines += fmt::format("{}{} {{ {}}}\n", indent, field.name(), value);
  } else if (field.is_repeated() && !values.empty()) {
    lines = fmt::format("{}{}: [{}]\n", indent, field.name(), fmt::join(values, ", "));
  } else if (!values.empty()) {
    lines = fmt::format("{}{}: {}\n", indent, field.name(), values.front());
  }
  return lines;
}

void ApplyAssignments(Draft* draft) {
  const std::vector<std::string>& assignments = draft->request.assignments;
  if (assignments.empty()) return;
  JobConf drafted;
  MergeText(draft->starter.text, &drafted);
  Job job(drafted);
  {
    const QuietThread since_the_drafted_lists_are_kept;
    for (const std::string& assignment : assignments) job.Set(assignment);
  }
  CheckSettings(job);
  JobConf wanted = job.conf();
  RebasePaths(*draft, drafted, wanted);
  DataConf& data = *wanted.mutable_data();
  data.mutable_train()->set_path(drafted.data().train().path());
  if (drafted.data().train().has_labels())
    data.mutable_train()->set_labels(drafted.data().train().labels());
  if (draft->starter.format == "table") {  // These are in the draft, joined with what it found.
    data.clear_target();
    if (drafted.data().has_target()) data.set_target(drafted.data().target());
    *data.mutable_targets() = drafted.data().targets();
    *data.mutable_table() = drafted.data().table();
    *data.mutable_ignore_column() = drafted.data().ignore_column();
  }

  DraftLines lines;
  std::istringstream text(draft->starter.text);
  for (std::string line; std::getline(text, line);) lines.push_back(line + '\n');
  Overrule(drafted.data(), data, "  ", "}\n", lines);
  Overrule(drafted, wanted, "", "", lines);
  draft->starter.text = fmt::to_string(fmt::join(lines, ""));
  draft->Say("your own settings come before all of that: {}", fmt::join(assignments, ", "));
}

}  // namespace singa
