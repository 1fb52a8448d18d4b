// What a segmentation made of a set.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "data/mask/stored.h"
#include "model/loss/targets.h"
#include "train/report/findings.h"
#include "train/report/grouped.h"
#include "train/report/html.h"
#include "train/report/mistakes.h"

namespace singa {

Tensor SampleMasks(const Model& model, const Dataset& set) {
  constexpr size_t kMasksShown = 8;
  if (!html::IsPicture(set.sample_shape()) || model.net().output_shape().size() != 3) return {};
  const Dataset some = set.Spread(kMasksShown);
  return model.Segment(some.Read(0, some.size()));
}

namespace html {
namespace {

constexpr size_t kMaskClassesShown = 200;

/// Black for class 0, white for no class, and hues that turn by the golden angle for the others.
Colour ColourOfClass(int64_t label) {
  if (label <= 0) return label == 0 ? Colour{0, 0, 0} : Colour{255, 255, 255};
  Colour colour{};
  for (size_t c = 0; c < colour.size(); ++c) {
    const double turns =
        static_cast<double>(label - 1) * std::numbers::phi + static_cast<double>(c) / 3;
    colour[c] = static_cast<uint8_t>(145 + 105 * std::cos(2 * std::numbers::pi * turns));
  }
  return colour;
}

/// `labels` has a mask in its last two axes.
std::string MaskImage(const Tensor& labels, std::optional<int> ignored, const char* name) {
  const std::vector<double> values = labels.ToVector<double>();
  std::vector<uint8_t> planes(3 * values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    const Colour colour = ColourOfClass(values[i] == ignored ? -1 : std::llround(values[i]));
    for (size_t c = 0; c < colour.size(); ++c) planes[c * values.size() + i] = colour[c];
  }
  const size_t width = labels.shape().back();
  return ImageTag(Thumbnail(Tensor::From({3, values.size() / width, width}, planes)), name);
}

std::string ExamplesCard(const RunReport& run, const Findings& findings) {
  if (findings.predictions.empty()) return "";
  const Dataset some = findings.data.Spread(findings.predictions.shape(0));
  std::string figures;
  for (size_t i = 0; i < some.size(); ++i) {
    figures +=
        fmt::format("<figure>{}{}{}<figcaption><span>{}</span></figcaption></figure>\n",
                    ImageTag(Thumbnail(PictureOf(some, i)), "image"),
                    MaskImage(some.ReadTargets(i, i + 1), IgnoredLabel(run.job.loss()), "mask"),
                    MaskImage(SliceRows(findings.predictions, i, i + 1), {}, "prediction"),
                    SampleName(some, i));
  }
  return Row(
      Card("Examples",
           "From the top: the image, its mask and the prediction. White pixels do not count.",
           "<div class=pictures>" + figures + "</div>"));
}

std::string OverlapsCard(const RunReport& run, const Metrics& metrics) {
  const auto share = [](size_t part, size_t whole) {
    return Percent(whole == 0 ? NAN : static_cast<double>(part) / static_cast<double>(whole));
  };
  std::vector<Cells> rows;
  for (size_t i = 0; i < std::min(metrics.overlaps.size(), kMaskClassesShown); ++i) {
    const Overlap& overlap = metrics.overlaps[i];
    const std::optional<double> iou = overlap.iou();
    rows.push_back({fmt::format(R"(<span class=key style="color:{}"></span><bdi>{}</bdi>)",
                                ColourName(PackColour(ColourOfClass(static_cast<int64_t>(i)))),
                                ClassName(run.model, i, 60)),
                    Grouped(overlap.labelled), share(overlap.both, overlap.predicted),
                    share(overlap.both, overlap.labelled), iou ? Bar(*iou) : Percent(NAN)});
  }
  if (const size_t more = metrics.overlaps.size() - rows.size(); more > 0)
    rows.push_back({"… and " + Grouped(more) + " more", "", "", "", ""});
  return Row(Card("Classes",
                  "IoU is a class's pixels in both the masks and the predictions, as a share of "
                  "those in either.",
                  Table({"Class", "Pixels", "Precision", "Recall", "IoU"}, rows, 1,
                        {"Mean", "", "", "", Percent(metrics.iou().value_or(NAN))})));
}

}  // namespace

std::string MaskCards(const RunReport& run, const Findings& findings) {
  return OverlapsCard(run, findings.metrics) + ExamplesCard(run, findings);
}

}  // namespace html
}  // namespace singa
