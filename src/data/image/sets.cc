#include "data/image/sets.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <ranges>
#include <regex>
#include <tuple>
#include <utility>

#include "data/image/listing.h"
#include "data/table/vocabulary.h"
#include "model/settings.h"
#include "singa-like/core/log.h"

namespace singa {
namespace {

/// More wrappers than these are a loop of links.
constexpr int kMostWrappers = 8;

/// Whether a name is a set's or a date, such as a class's images are often divided by.
bool NamesPartOfClass(const std::string& name) {
  static const std::regex kDate(R"((19|20)\d\d(\D.*|\d{4})?)");
  return RoleOfName(name) != SetRole::kNone || std::regex_match(name, kDate);
}

/// A folder, and the names of its folders.
struct Branch {
  explicit Branch(const std::filesystem::path& folder) : path(folder), names(FoldersIn(folder)) {}

  /// Goes down while there is one folder, which holds others and is none of `classes`.
  Branch Unwrapped(const std::vector<std::string>& classes = {}) const {
    Branch branch = *this;
    for (int i = 0; i < kMostWrappers && branch.names.size() == 1; ++i) {
      Branch inner(branch.path / branch.names[0]);
      if (inner.names.empty() || std::ranges::binary_search(classes, branch.names[0])) break;
      branch = std::move(inner);
    }
    return branch;
  }
  bool HasClassesOf(const Branch& other) const {
    return !other.names.empty() && std::ranges::includes(names, other.names);
  }

  std::filesystem::path path;
  std::vector<std::string> names;
};

/// What may be a set.
struct Sibling {
  std::filesystem::path path;
  SetRole role;
  size_t images;
};

/// The folders with images: those of a role first, the plainest name first, and then the largest.
std::vector<Sibling> SiblingsIn(const Branch& parent) {
  std::vector<Sibling> siblings;
  for (const std::string& name : parent.names) {
    const Sibling sibling = {parent.path / name, RoleOfName(name),
                             CountImageNames(parent.path / name)};
    if (sibling.images > 0 || sibling.role != SetRole::kNone) siblings.push_back(sibling);
  }
  std::ranges::stable_sort(siblings, {}, [](const Sibling& sibling) {
    const bool named = sibling.role != SetRole::kNone;
    return std::tuple(!named, NamesAnnotations(sibling.path.filename()),
                      named ? sibling.path.native().size() : SIZE_MAX - sibling.images);
  });
  return siblings;
}

/// Gives each of the other folders that has the training classes the part that its name asks for.
/// One without such a name validates, if no other does.
ImageSets AssignSets(const Branch& parent, const Branch& train, const std::vector<Sibling>& others,
                     bool sure) {
  ImageSets sets = {.train = train.path, .parent = parent.path, .sure = sure};
  for (const Sibling& other : others) {
    const Branch set = Branch(other.path).Unwrapped(train.names);
    const bool validates = other.role == SetRole::kValidation || other.role == SetRole::kNone;
    std::string& part = validates ? sets.validation : sets.test;
    if ((validates || other.role == SetRole::kTest) && part.empty() && train.HasClassesOf(set)) {
      part = set.path;
    } else {
      sets.unused.push_back(other.path);
    }
  }
  return sets;
}

/// Sets of which one is named for training. It may also be a class of railway trains.
std::optional<ImageSets> NamedSets(const Branch& parent) {
  const auto is_training_set = [&](const std::filesystem::path& folder) {
    return RoleOfName(folder.filename()) == SetRole::kTrain &&
           Branch(folder).Unwrapped().names.size() > 1;
  };
  if (std::ranges::none_of(parent.names,
                           [&](const auto& name) { return is_training_set(parent.path / name); }))
    return std::nullopt;
  std::vector<Sibling> others = SiblingsIn(parent);
  const auto found = std::ranges::find_if(others, is_training_set, &Sibling::path);
  const Branch train = Branch(found->path).Unwrapped();
  const size_t images = found->images;
  others.erase(found);

  bool named = false;
  size_t other_images = 0;
  for (const Sibling& other : others) {
    named |= other.role != SetRole::kNone && other.role != SetRole::kTrain;
    if (other.role == SetRole::kNone) other_images += other.images;
  }
  if (!named && 3 * other_images > images) return std::nullopt;
  return AssignSets(parent, train, others, /*sure=*/true);
}

/// Folders of any names that all hold the same folders.
std::optional<ImageSets> LikeSets(const Branch& parent) {
  // Most folders of classes are ruled out by their first one.
  for (const std::string& name : parent.names) {
    if (Branch(parent.path / name).Unwrapped().names.size() < 2 &&
        CountImageNames(parent.path / name) > 0)
      return std::nullopt;
  }
  std::vector<Sibling> others = SiblingsIn(parent);
  if (others.size() < 2) return std::nullopt;
  const bool named = std::ranges::any_of(others, [](const Sibling& sibling) {
    return sibling.role == SetRole::kValidation || sibling.role == SetRole::kTest;
  });
  const auto found = std::ranges::find_if(others, [](const Sibling& sibling) {
    return sibling.role == SetRole::kTrain || sibling.role == SetRole::kNone;
  });
  const auto chosen = found == others.end() ? others.begin() : found;
  const Branch train = Branch(chosen->path).Unwrapped();
  others.erase(chosen);
  const auto is_like = [&](const Sibling& other) {
    return train.HasClassesOf(Branch(other.path).Unwrapped());
  };
  if (std::ranges::all_of(train.names, NamesPartOfClass) || !std::ranges::all_of(others, is_like))
    return std::nullopt;
  return AssignSets(parent, train, others, /*sure=*/named);
}

/// The class with half of all images that keeps them in several folders, unless those seem to be
/// its kinds or its years.
std::optional<Branch> ClassOfClasses(const ImageListing& listing) {
  const std::filesystem::path root = listing.root;
  const std::vector<size_t> counts = listing.Counts();
  const auto label =
      std::ranges::max(std::views::iota(size_t{0}, counts.size()), {}, [&](size_t i) {
        return std::pair(counts[i], RoleOfName(listing.classes[i]) == SetRole::kTrain);
      });
  const std::filesystem::path folder = root / listing.classes[label];
  Branch largest = Branch(folder).Unwrapped();
  const auto is_own = [&](const std::filesystem::path& file) {
    return file.parent_path() == folder;
  };
  if (2 * counts[label] < listing.paths.size() || largest.names.size() < 2 ||
      std::ranges::any_of(listing.paths, is_own)) {
    return std::nullopt;
  }
  bool all_divided = true;
  bool shared = false;
  for (const std::string& name : listing.classes) {
    if (name == listing.classes[label]) continue;
    const std::vector<std::string> inner = Branch(root / name).Unwrapped().names;
    all_divided &= !inner.empty();
    shared |= std::ranges::find_first_of(inner, largest.names) != inner.end();
  }
  const bool parts = std::ranges::all_of(largest.names, NamesPartOfClass);
  const bool years = parts && RoleOfName(largest.names[0]) == SetRole::kNone;
  if (all_divided ? parts || !shared : years) return std::nullopt;
  return largest;
}

}  // namespace

std::vector<std::string> WordsOfName(const std::string& name) {
  static const std::regex kWord("[A-Z]?[a-z]+|[A-Z]+(?![a-z])");
  std::vector<std::string> words;
  for (std::sregex_iterator word(name.begin(), name.end(), kWord), end; word != end; ++word)
    words.push_back(ToLower(word->str()));
  return words;
}

bool NamesAnnotations(const std::string& name) {
  static const std::regex kWord("(mask|label|annotation|segmentation|target)s?|gt");
  return std::ranges::any_of(WordsOfName(name),
                             [](const std::string& word) { return std::regex_match(word, kWord); });
}

SetRole RoleOfName(const std::string& name) {
  const auto pattern = [](const std::string& words) {
    return std::regex("(" + words + ")(set|data|dataset|split|images?|imgs?)?");
  };
  // A name with words of two roles, such as train_val, has the first.
  static const std::vector<std::pair<std::regex, SetRole>> kRoles = {
      {pattern("train|training|trainval|trn"), SetRole::kTrain},
      {pattern("val|valid|validate|validation|dev|eval|evaluation"), SetRole::kValidation},
      {pattern("test|tests|testing|tst|holdout"), SetRole::kTest},
      {pattern("pred|predict|predictions?|unlabell?ed|inference"), SetRole::kUnlabelled}};
  const std::vector<std::string> words = WordsOfName(name);
  for (const auto& [regex, role] : kRoles) {
    for (const std::string& word : words) {
      if (std::regex_match(word, regex)) return role;
    }
  }
  return SetRole::kNone;
}

std::string ImageSets::Advice(const std::string& named) const {
  const std::string classes = fmt::format("the classes' folders are in {}", train);
  if (parent.empty()) return fmt::format("{}: {}; name that folder", named, classes);
  std::string others;
  if (!validation.empty()) others += ", or for validation " + validation;
  if (!test.empty()) others += ", or for testing " + test;
  return fmt::format("{}: its folders {}; name one set, such as {}{}", named,
                     sure ? "are sets of images, not classes"
                          : "all hold the same folders, so they may be sets and not classes",
                     train, others);
}

std::optional<ImageSets> FindImageSets(const std::string& folder) {
  const Branch parent = Branch(folder).Unwrapped();
  if (parent.names.size() < 2) return std::nullopt;
  if (auto sets = NamedSets(parent)) return sets;
  if (auto sets = LikeSets(parent)) return sets;
  if (parent.path == folder) return std::nullopt;
  return ImageSets{.train = parent.path};
}

void WarnOfFalseClasses(const ImageListing& listing) {
  const std::vector<std::string>& classes = listing.classes;
  std::string doubt;
  if (const std::optional<Branch> inner = ClassOfClasses(listing)) {
    doubt = fmt::format("{} holds the folders {}; if the classes are in there, name that folder",
                        inner->path.string(), ListNames(inner->names));
  } else if (std::ranges::count(classes, SetRole::kNone, RoleOfName) == 0 &&
             std::ranges::count(classes, SetRole::kTrain, RoleOfName) == 1) {
    doubt = "these are names of sets; put each set's images in a folder for each class";
  }
  if (doubt.empty() || classes.size() < 2 || FindImageSets(listing.root)) return;
  Warn(fmt::format(
      "{}: the classes are taken to be {}, but {}, or else confirm them in data.class_name",
      listing.root, ListNames(classes), doubt));
}

}  // namespace singa
