// Finds the folders of classes below a folder that only holds them: in a wrapper, or in sets.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace singa {

/// The words of a folder's name in lower case: "segTrain_2017" has seg and train.
std::vector<std::string> WordsOfName(const std::string& name);

/// Whether a word of a folder's name says what is known of images, as in train_masks.
bool NamesAnnotations(const std::string& name);

struct ImageListing;

enum class SetRole { kNone, kTrain, kValidation, kTest, kUnlabelled };

/// The kind of set that a word of a folder's name stands for.
SetRole RoleOfName(const std::string& name);

/// Paths of folders that each have a folder for each class.
struct ImageSets {
  /// Says that the classes are not those of the folder that was named, and what to name.
  std::string Advice(const std::string& named) const;

  std::string train;
  /// Empty where there is none. Their classes are among those of `train`.
  std::string validation = {}, test = {};
  /// The other folders that have images.
  std::vector<std::string> unused = {};
  /// The folder whose folders are the sets; empty if `train` is only wrapped in others.
  std::string parent = {};
  /// If not, the parent's folders may as well be classes that are divided in the same way.
  bool sure = true;
};

/// Nothing if the folder's own folders seem to be the classes. It goes by names and counts alone.
std::optional<ImageSets> FindImageSets(const std::string& folder);

/// Warns if the listing's classes may be sets or wrappers, in a way that FindImageSets leaves open.
void WarnOfFalseClasses(const ImageListing& listing);

}  // namespace singa
