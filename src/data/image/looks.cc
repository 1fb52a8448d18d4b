#include "data/image/looks.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <utility>

#include "data/dataset.h"
#include "data/image/resize.h"
#include "io/inputs.h"
#include "io/text.h"
#include "singa-like/core/log.h"

namespace singa {
namespace {

using LookVector = std::vector<float>;

double LookDot(const LookVector& a, const LookVector& b) {
  return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0);
}

double SquaredDistance(const LookVector& a, const LookVector& b) {
  return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0, std::plus(),
                               [](double x, double y) { return (x - y) * (x - y); });
}

LookVector UnitLength(LookVector feature) {
  const double length = std::sqrt(LookDot(feature, feature));
  for (float& value : feature) value = length > 0 ? value / length : 0;
  return feature;
}

FineBitmap AsSquare(const FineBitmap& picture, size_t side) {
  FineBitmap square = {picture.channels, {side, side}, LookVector(picture.channels * side * side)};
  ResizePart(picture.pixels.data(), picture.channels, picture.size, {0, 0, picture.size},
             square.pixels.data(), square.size);
  return square;
}

/// The structure tensor of the gradients (x, y), summed over the channels: x² + y² is the strength
/// of an edge, and x² − y² and 2xy give its direction. Which side is the brighter does not show.
FineBitmap EdgesOf(const FineBitmap& square) {
  const size_t stride = square.size.width;
  const size_t side = stride - 1;
  const size_t area = side * side;
  FineBitmap edges = {3, {side, side}, LookVector(3 * area)};
  const auto [least, most] = std::ranges::minmax(square.pixels);
  if (least == most) return edges;
  const float scale = most - least;
  for (size_t c = 0; c < square.channels; ++c) {
    for (size_t i = 0; i < area; ++i) {
      const float* at = &square.pixels[(c * stride + i / side) * stride + i % side];
      const float x = ((at[1] - at[0]) + (at[stride + 1] - at[stride])) / scale;
      const float y = ((at[stride] - at[0]) + (at[stride + 1] - at[1])) / scale;
      edges.pixels[i] += x * x + y * y;
      edges.pixels[area + i] += x * x - y * y;
      edges.pixels[2 * area + i] += 2 * x * y;
    }
  }
  return edges;
}

/// The sum of a[p]·b[p + (down, across)] over a square.
float ShiftedProduct(const float* a, const float* b, int side, int down, int across) {
  float sum = 0;
  for (int y = 0; y + down < side; ++y) {
    for (int x = std::max(0, -across); x < std::min(side, side - across); ++x)
      sum += a[y * side + x] * b[(y + down) * side + x + across];
  }
  return sum;
}

/// Which edges lie beside which: the planes' correlations at a few distances.
LookVector ShapesOf(const FineBitmap& all_edges) {
  constexpr int kSide = 20;
  constexpr size_t kArea = size_t{kSide} * kSide;
  LookVector edges = AsSquare(all_edges, kSide).pixels;
  // Noise adds strength everywhere.
  const float mean = std::reduce(edges.data(), edges.data() + kArea) / kArea;
  for (size_t i = 0; i < kArea; ++i) edges[i] = std::max(edges[i] - mean, 0.0F);
  LookVector shapes;
  for (const int down : {0, 1, 2, 4}) {
    for (const int across : {-4, -2, -1, 0, 1, 2, 4}) {
      for (size_t pair = 0; pair < 9; ++pair) {
        shapes.push_back(ShiftedProduct(&edges[pair / 3 * kArea], &edges[pair % 3 * kArea], kSide,
                                        down, across));
      }
    }
  }
  return UnitLength(std::move(shapes));
}

Look::Features FeaturesOf(const FineBitmap& square) {
  const FineBitmap edges = EdgesOf(square);
  return {ShapesOf(edges), UnitLength(AsSquare(edges, 4).pixels), AsSquare(square, 4).pixels};
}

/// The positions of each label.
std::map<int32_t, std::vector<size_t>> MembersOf(std::span<const int32_t> labels) {
  std::map<int32_t, std::vector<size_t>> members;
  for (size_t i = 0; i < labels.size(); ++i) members[labels[i]].push_back(i);
  return members;
}

/// One aspect of a class whose images all change in much the same way when they are mirrored.
struct HandedClass {
  int32_t label;
  /// The mean cosine between two images' changes.
  double agreement;
  LookVector plain, mirrored;  ///< The means.
};

/// In a class that faces neither way, each image's change is as likely as its negative. The sum of
/// the cosines between changes then has mean 0, and the sum of their squares is its variance.
std::optional<HandedClass> JudgeClass(std::span<const Look> looks, int32_t label,
                                      const std::vector<size_t>& members, size_t aspect) {
  const size_t width = looks[members[0]].plain[aspect].size();
  HandedClass judged = {label, 0, LookVector(width), LookVector(width)};
  std::vector<LookVector> changes;
  for (const size_t member : members) {
    const LookVector& plain = looks[member].plain[aspect];
    const LookVector& mirrored = looks[member].mirrored[aspect];
    LookVector change(width);
    for (size_t i = 0; i < width; ++i) {
      change[i] = plain[i] - mirrored[i];
      judged.plain[i] += plain[i] / members.size();
      judged.mirrored[i] += mirrored[i] / members.size();
    }
    // What is less comes from rounding, in a symmetric picture.
    if (LookDot(change, change) > 1e-5 * LookDot(plain, plain))
      changes.push_back(UnitLength(std::move(change)));
  }
  if (changes.size() < 3) return std::nullopt;
  double sum = 0;
  double variance = 0;
  for (size_t i = 0; i < changes.size(); ++i) {
    for (size_t j = 0; j < i; ++j) {
      const double cosine = LookDot(changes[i], changes[j]);
      sum += cosine;
      variance += cosine * cosine;
    }
  }
  const double pairs = 0.5 * static_cast<double>(members.size() * (members.size() - 1));
  judged.agreement = sum / pairs;
  // The sum is at most √pairs deviations, so a few images must nearly reach that.
  const double deviations = std::min(5.0, 0.9 * std::sqrt(pairs));
  if (sum <= deviations * std::sqrt(variance) || judged.agreement < 0.03) return std::nullopt;
  return judged;
}

}  // namespace

Look Look::Of(const FineBitmap& picture) {
  constexpr size_t kSide = 48;
  FineBitmap square = AsSquare(picture, kSide);
  Look look;
  look.plain = FeaturesOf(square);
  for (size_t row = 0; row < square.channels * kSide; ++row)
    std::ranges::reverse(std::span(square.pixels).subspan(row * kSide, kSide));
  look.mirrored = FeaturesOf(square);
  return look;
}

std::vector<size_t> ChooseFromClasses(std::span<const int32_t> labels) {
  constexpr size_t kMostClasses = 128;
  const auto members = MembersOf(labels);
  const size_t each = std::clamp<size_t>(512 / std::max<size_t>(members.size(), 1), 8, 128);
  std::vector<size_t> chosen;
  for (size_t place = 0; const auto& [label, all] : members) {
    // Of more classes than the most, this takes that many, evenly spread.
    if (place++ * kMostClasses % members.size() >= kMostClasses) continue;
    const size_t count = std::min(each, all.size());
    for (size_t i = 0; i < count; ++i) chosen.push_back(all[i * all.size() / count]);
  }
  std::ranges::sort(chosen);
  return chosen;
}

double Separation(std::span<const Look> looks, std::span<const int32_t> labels) {
  double best = 0;
  for (size_t aspect = 0; aspect < Look::kAspects; ++aspect) {
    std::array<double, 2> sums{};  // Between labels, and within one.
    std::array<double, 2> pairs{};
    for (size_t i = 0; i < looks.size(); ++i) {
      for (size_t j = 0; j < i; ++j) {
        const size_t within = labels[i] == labels[j] ? 1 : 0;
        sums[within] += SquaredDistance(looks[i].plain[aspect], looks[j].plain[aspect]);
        ++pairs[within];
      }
    }
    if (sums[0] > 0 && pairs[1] > 0)
      best = std::max(best, 1 - (sums[1] / pairs[1]) / (sums[0] / pairs[0]));
  }
  return best;
}

std::optional<Handedness> FindHandedness(std::span<const Look> looks,
                                         std::span<const int32_t> labels) {
  const auto members = MembersOf(labels);
  std::optional<Handedness> found;
  for (size_t aspect = 0; aspect < Look::kAspects; ++aspect) {
    std::vector<HandedClass> handed;
    for (const auto& [label, positions] : members) {
      if (auto judged = JudgeClass(looks, label, positions, aspect))
        handed.push_back(std::move(*judged));
    }
    for (const HandedClass& a : handed) {
      for (const HandedClass& b : handed) {
        if (SquaredDistance(a.mirrored, b.plain) < SquaredDistance(a.plain, b.plain) / 3)
          return Handedness{a.label, b.label};
      }
    }
    // Things that merely lie to one side stay what they are on the other.
    if (aspect == Look::kShapes && !handed.empty())
      found = {std::ranges::max_element(handed, {}, &HandedClass::agreement)->label, std::nullopt};
  }
  return found;
}

void WarnOfMirroring(const Dataset& samples, std::span<const std::string> names) {
  const Shape shape = samples.sample_shape();
  constexpr size_t kMostChannels = 4;
  if (shape.size() != 3 || shape[0] > kMostChannels || AreMaps(samples.targets())) return;
  const std::vector<int32_t> all =
      Tensor::From({samples.size()}, ClassesOf(samples.targets())).ToVector<int32_t>();
  std::vector<Look> looks;
  std::vector<int32_t> labels;
  for (const size_t i : ChooseFromClasses(all)) {
    looks.push_back(
        Look::Of({shape[0], {shape[1], shape[2]}, samples.Read(i, i + 1)[0].ToVector<float>()}));
    labels.push_back(all[i]);
  }
  const std::optional<Handedness> found = FindHandedness(looks, labels);
  if (!found || !found->opposite) return;
  const auto name = [&](size_t label) {
    return label < names.size() ? InQuotes(names[label]) : std::to_string(label);
  };
  Warn(fmt::format(
      "{}: mirrored images of the class {} look like the class {}, so flip would teach wrong "
      "labels; set data.augment.flip: false",
      samples.name(), name(found->label), name(*found->opposite)));
}

}  // namespace singa
