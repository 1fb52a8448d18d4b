// What the starters for each kind of data share.
#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>
#include <vector>

#include "job/init/starter.h"
#include "singa-like/proto/job.pb.h"

namespace singa {

struct FittedData;

/// Text in quotes on one line, which is safe as a job's string and in its comments.
std::string JobString(std::string_view text);

/// A starter being written, from top to bottom.
struct Draft {
  template <class... Args>
  void Line(fmt::format_string<Args...> line, Args&&... args) {
    starter.text += fmt::format(line, std::forward<Args>(args)...) + "\n";
  }
  /// Tells the user something.
  template <class... Args>
  void Say(fmt::format_string<Args...> line, Args&&... args) {
    starter.choices.push_back(fmt::format(line, std::forward<Args>(args)...));
  }

  /// The given settings for the data, with the request's as the training set.
  DataConf Data() const;
  /// A path from the working directory as one from the job's folder.
  std::string FromJob(const std::string& path) const;
  /// The `train`, `validation` or `test` line of the data block.
  void Source(std::string_view field, const std::string& path, const std::string& labels = "");
  /// Sets some of starter.samples aside, if there are enough, and a smaller share of `many`.
  /// Returns whether it did.
  bool ValidationFraction(size_t many = 5'000);
  /// The outputs that the net needs for classes of these sizes; with none, for a regression.
  size_t OutputCount(const std::vector<size_t>& counts) const;
  /// What one of them stands for.
  const char* OutputMeaning(const std::vector<size_t>& counts) const;
  /// The loss for them, which may be `balanced` if the classes are of very different sizes.
  void Loss(const std::vector<size_t>& counts, bool balance);
  /// The last layer and the loss. `dense` and `layer` are further settings.
  void Output(const std::vector<size_t>& counts, std::string_view dense = "",
              std::string_view layer = "");
  /// The optimizer and all after it. A `patience` of 0 never stops early.
  void Training(double weight_decay, size_t batch_size, size_t epochs, size_t patience,
                double learning_rate = 0.003);
  /// Tells the user of these drafted settings, or of those that the user has set in their place.
  void SaySteps(size_t batch_size, size_t epochs, size_t patience = 0);

  const StarterRequest& request;
  /// What the user has set. The data is read by it, and it overrules what the draft says.
  JobConf given = {};
  Starter starter = {};
  /// The size of the validation set: 0 if it is unknown, and 1 for a folder that was not counted.
  size_t validation_samples = 0;
  /// Whether a sample may have any number of the classes.
  bool labels = false;
  /// A regression's targets.
  size_t values = 1;
};

void DraftForTable(Draft* draft);
/// All that follows a table's data block.
void DraftTableNet(const FittedData& data, const std::vector<size_t>& counts, bool validates,
                   Draft* draft);
void DraftForLibsvm(Draft* draft);
void DraftForImages(Draft* draft);
/// For images with masks. If the data is none such, it writes nothing and returns false.
bool DraftForMasks(Draft* draft);
/// The `image` line of the data block, if there is anything to say.
void DraftPixels(const ImageConf& conf, Draft* draft);
void DraftForText(Draft* draft);
/// All that follows the data block, to fine-tune the given model on classes of these sizes; with
/// none, on a regression.
void DraftFineTuning(const std::vector<size_t>& counts, bool of_text, Draft* draft);
/// The whole draft for plain text and a language model.
void DraftLanguageFineTuning(Draft* draft);
/// Whether a file of lines is running text, and not a table.
bool LooksLikeProse(const std::string& path);

/// The user's assignments that bear on how the data is read, what is learnt and for how long.
JobConf GivenSettings(const StarterRequest& request);
/// The lines that state one field of a block, each with this indent.
std::string FieldLines(const google::protobuf::Message& block,
                       const google::protobuf::FieldDescriptor& field, std::string_view indent);
/// Carries out all the assignments on a finished draft, whose other lines and comments stay.
void ApplyAssignments(Draft* draft);

}  // namespace singa
