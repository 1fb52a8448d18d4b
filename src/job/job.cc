#include "singa-like/train/job.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cctype>
#include <filesystem>
#include <string_view>
#include <utility>

#include "hub/folder.h"
#include "job/language.h"
#include "job/syntax.h"

namespace singa {
namespace {

/// Whether `path` is `block` or lies inside it.
bool IsWithin(std::string_view path, std::string_view block) {
  return path.starts_with(block) &&
         (path.size() == block.size() || path[block.size()] == '.' || path[block.size()] == '[');
}

/// Whether `message` has the last part of `path` as a word.
bool Mentions(std::string_view message, std::string_view path) {
  const std::string_view name = path.substr(path.rfind('.') + 1);
  const auto is_letter = [&](size_t i) {
    return i < message.size() &&
           (std::isalnum(static_cast<unsigned char>(message[i])) != 0 || message[i] == '_');
  };
  for (size_t at = message.find(name); at != std::string::npos; at = message.find(name, at + 1)) {
    if (!is_letter(at - 1) && !is_letter(at + name.size())) return true;
  }
  return false;
}

void ResolvePaths(const std::filesystem::path& folder, JobConf* conf) {
  const auto resolve = [&](std::string* path) { *path = folder / *path; };
  const auto resolve_source = [&](SourceConf* source) {
    if (!source->path().empty()) resolve(source->mutable_path());
    if (!source->labels().empty()) resolve(source->mutable_labels());
  };
  if (!conf->init_from().empty()) resolve(conf->mutable_init_from());
  if (const std::string& base = conf->pretrained().path();
      !base.empty() && !base.starts_with(hub::kHubPrefix))
    resolve(conf->mutable_pretrained()->mutable_path());
  if (NamesTokenizerFile(conf->data().text()))
    resolve(conf->mutable_data()->mutable_text()->mutable_tokenizer());
  if (conf->data().has_train()) resolve_source(conf->mutable_data()->mutable_train());
  if (conf->data().has_validation()) resolve_source(conf->mutable_data()->mutable_validation());
  if (conf->data().has_test()) resolve_source(conf->mutable_data()->mutable_test());
}

}  // namespace

Job::Job(JobConf conf) : conf_(std::move(conf)) {}

Job Job::Load(const std::string& path, const std::vector<std::string>& assignments) {
  Job job{JobConf()};
  job.file_ = path;
  job.lines_ = ParseJob(path, &job.conf_);
  ResolvePaths(std::filesystem::path(path).parent_path(), &job.conf_);
  for (const std::string& assignment : JoinTableLists(assignments)) job.Set(assignment);
  if (job.conf_.name().empty()) job.conf_.set_name(std::filesystem::path(path).stem());
  return job;
}

void Job::Set(const std::string& assignment) {
  const std::string place = "--set " + assignment;
  JobConf changed = conf_;
  const std::string field = singa::At(place, [&] { return Assign(assignment, &changed); });
  // --set takes text as it is, and a line break is hard to type.
  if (changed.data().text().end_token() == R"(\n)")
    changed.mutable_data()->mutable_text()->set_end_token("\n");
  WarnOfDroppedEntries(assignment, conf_.data(), changed.data());
  conf_ = std::move(changed);
  const auto replaced = [&](const auto& entry) { return IsWithin(entry.first, field); };
  std::erase_if(lines_, replaced);
  std::erase_if(assignments_, replaced);
  assignments_[field] = place;
}

void Job::AddPlace(const std::string& field, Error* error) const {
  // The longest path wins: that of a field inside `field` that the message names, or else that of
  // the nearest block around it.
  const auto closest = [&](const auto& places) {
    auto best = places.end();
    for (auto entry = places.begin(); entry != places.end(); ++entry) {
      const std::string& path = entry->first;
      const bool fits =
          IsWithin(field, path) || (IsWithin(path, field) && Mentions(error->what(), path));
      if (fits && (best == places.end() || path.size() > best->first.size())) best = entry;
    }
    return best;
  };
  if (const auto assignment = closest(assignments_); assignment != assignments_.end()) {
    error->AddPlace(assignment->second);
    return;
  }

  std::vector<std::string> places;
  if (const auto line = closest(lines_); line != lines_.end()) {
    places.push_back(fmt::format("{}:{}", file_, line->second));
  } else if (!file_.empty()) {
    places.push_back(file_);
  }
  // A change to another field of the block may be the cause.
  for (const auto& [path, place] : assignments_) {
    if (IsWithin(path, field)) places.push_back(place);
  }
  if (!places.empty()) error->AddPlace(fmt::to_string(fmt::join(places, ": with ")));
}

}  // namespace singa
