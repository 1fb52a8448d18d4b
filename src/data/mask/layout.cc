#include "data/mask/layout.h"

#include <algorithm>
#include <filesystem>
#include <regex>
#include <vector>

#include "data/image/listing.h"

namespace singa {
namespace {

/// A folder, by its path below the data set's.
struct NamedFolder {
  explicit NamedFolder(const std::string& below) : path(below), role(RoleOfName(below)) {
    static const std::regex kImages("images?|imgs?|jpeg|photos?|frames?|inputs?");
    for (const std::string& word : WordsOfName(below)) {
      if (NamesAnnotations(word)) {
        of_masks = true;
      } else if (std::regex_match(word, kImages)) {
        of_images = true;
      } else if (word != "class") {  // As in Pascal VOC's SegmentationClass.
        other_words.push_back(word);
      }
    }
  }

  std::string path;
  SetRole role;
  bool of_images = false, of_masks = false;
  std::vector<std::string> other_words;
};

/// Those one or two levels down, but for those that are divided into sets or kinds themselves.
std::vector<NamedFolder> CandidatesIn(const std::filesystem::path& root) {
  const auto divides = [](const NamedFolder& inner) {
    return inner.role != SetRole::kNone || inner.of_images || inner.of_masks;
  };
  std::vector<NamedFolder> folders;
  for (const std::string& outer : FoldersIn(root)) {
    const size_t before = folders.size();
    for (const std::string& inner : FoldersIn(root / outer)) {
      if (divides(NamedFolder(inner))) folders.emplace_back(std::filesystem::path(outer) / inner);
    }
    if (folders.size() == before) folders.emplace_back(outer);
  }
  return folders;
}

}  // namespace

std::map<SetRole, SourceConf> FindMaskedSets(const std::string& folder) {
  const std::filesystem::path root = folder;
  const std::vector<NamedFolder> folders = CandidatesIn(root);
  const auto has_pictures = [&](const NamedFolder& one) {
    return CountImageNames(root / one.path) > 0;
  };
  std::map<SetRole, SourceConf> sets;
  for (const NamedFolder& images : folders) {
    const bool named = images.role != SetRole::kNone;
    // A set whose images are in several folders is one of classes.
    const bool of_classes = named && FoldersIn(root / images.path).size() > 1;
    if (images.of_masks || !(images.of_images || named) || of_classes) continue;
    const auto masks = std::ranges::find_if(folders, [&](const NamedFolder& other) {
      return other.of_masks && other.other_words == images.other_words && has_pictures(other);
    });
    if (masks == folders.end() || !has_pictures(images)) continue;
    SourceConf source;
    source.set_path((root / images.path).string());
    source.set_labels((root / masks->path).string());
    sets.emplace(named ? images.role : SetRole::kTrain, source);
  }
  return sets;
}

}  // namespace singa
