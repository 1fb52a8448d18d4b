// The kinds of data. Each is fitted once, to a job's training set, and what that finds is kept in a
// ModelInfo, by which all other data of that kind is read.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "data/dataset.h"
#include "singa-like/proto/job.pb.h"

namespace singa {

enum class DataFormat { kArray, kTable, kImages, kLibsvm, kText };

/// The source's `format`, or else what its content shows. A folder or an image file is kImages.
DataFormat FormatOf(const SourceConf& source);
/// The same for a job or a model that is `of_text`, which takes for text whatever is neither an
/// array nor images.
DataFormat FormatOf(const SourceConf& source, bool of_text);
/// The same for a model. One that reads whole texts goes by the file's name: .csv and .tsv are
/// tables, .txt is lines, and any other is what the model was trained on.
DataFormat FormatFor(const SourceConf& source, const ModelInfo& info);
/// In lower case, before any .gz: ".csv".
std::string EndingOfData(const std::string& path);
/// "a table"
const char* Describe(DataFormat format);

/// Positions in a training file, each list in the file's order.
struct RowSplit {
  /// Of a value for each row of the file, those of the training rows.
  template <class T>
  std::vector<T> TrainingPart(const std::vector<T>& all) const {
    std::vector<T> part;
    part.reserve(train.size());
    for (const int32_t row : train) part.push_back(all[row]);
    return part;
  }

  std::vector<int32_t> train, validation;
};

struct FitRequest {
  /// Sets aside conf.validation_fraction of the samples that have these targets.
  RowSplit Split(const Tensor& targets) const;

  const DataConf& conf;
  /// The job's inputs, or the one of its input_shape; none where the data decides.
  std::vector<InputConf> inputs;
  /// Whether the loss takes classes, and not values.
  bool classifies;
  uint64_t seed;
  /// Those who read it together. Each takes a share of a folder of images, and all of a file.
  Group* group = Group::Alone().get();
  /// Those that decode images; 0 for the cores allowed.
  size_t threads = 0;
  /// For text or a table's column of it: the vocabulary to use, or null to find one.
  const TextLayout* vocabulary = nullptr;
  /// The loss's ignore_label.
  std::optional<int> ignored = {};
};

struct FittedData {
  /// All of conf.train, within its limit, with targets.
  Dataset samples;
  RowSplit split;
  /// If this has a `preprocessing`, that is what normalize "standard" means for the format.
  ModelInfo info = {};
  /// Lines that tell the user what was made of the data.
  std::vector<std::string> description = {};
};

/// Columns whose text is wanted beside the samples, such as an id.
struct KeptColumns {
  std::vector<std::string> names;
  /// Each table that is read adds its columns of those names, with a cell for each sample.
  std::vector<std::vector<std::vector<std::string>>> tables = {};
};

struct ReadRequest {
  /// Its `limit` applies.
  const SourceConf& source;
  const ModelInfo& info;
  const Net& net;
  /// Without them, a table needs no target column, and images need no folders by class.
  bool with_targets;
  /// For skip_bad_images and cache_mib.
  const DataConf& conf = DataConf::default_instance();
  /// If not null, it receives lines like FittedData's.
  std::vector<std::string>* description = nullptr;
  /// These two are as in FitRequest.
  Group* group = Group::Alone().get();
  size_t threads = 0;
  KeptColumns* kept = nullptr;
};

/// `format` is the training set's FormatOf.
FittedData FitData(const FitRequest& request, DataFormat format);
/// It chooses by FormatFor, and its result has been through Dataset::For.
Dataset ReadData(const ReadRequest& request);

FittedData FitArrays(const FitRequest& request);
Dataset ReadArrays(const ReadRequest& request);

FittedData FitTable(const FitRequest& request);
Dataset ReadTable(const ReadRequest& request);

/// With `labels`, those are a folder of masks.
FittedData FitImages(const FitRequest& request);
/// Without targets, the source may be one image or a folder with images at any depth.
Dataset ReadImages(const ReadRequest& request);

FittedData FitLibsvm(const FitRequest& request);
Dataset ReadLibsvm(const ReadRequest& request);

FittedData FitText(const FitRequest& request);
Dataset ReadText(const ReadRequest& request);

}  // namespace singa
