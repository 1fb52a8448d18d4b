#pragma once

#include <string>
#include <vector>

#include "train/report/report.h"

namespace singa::html {

/// One output of one sample, which is counted in its Dataset.
struct Miss {
  double badness;
  size_t sample;
  size_t output;
};

/// Keeps as many of the worst misses as the page shows. NaN is the worst of all, and among equals
/// the earlier one wins.
class WorstMisses {
 public:
  void Add(Miss miss);
  /// The worst first.
  const std::vector<Miss>& misses() const { return misses_; }

 private:
  std::vector<Miss> misses_;
};

/// A miss in words, as HTML.
struct Mistake {
  size_t sample;
  std::string truth;
  std::string predicted;
  /// How sure the model was, or how far off.
  std::string measure;
};

/// A card with the samples' pictures if they are images, and else with a table, which has
/// their cells if they are a table's rows.
std::string MistakesCard(const std::string& title, const std::string& note,
                         const std::string& measure_name, const std::vector<Mistake>& mistakes,
                         const RunReport& run, const Findings& findings);

bool IsPicture(const Shape& sample);
/// A file by its class's folder and its name, and any other sample by its row.
std::string SampleName(const Dataset& data, size_t sample);
/// A sample with its colours as a screen takes them.
Tensor PictureOf(const Dataset& data, size_t sample);
/// The element that shows a Thumbnail.
std::string ImageTag(const Tensor& pixels, const std::string& alt);

/// An image [1 or 3, H, W] of raw values as small kUChar pixels [h, w, 1 or 3]. Other types are
/// stretched to the range of a byte.
Tensor Thumbnail(const Tensor& image);

}  // namespace singa::html
