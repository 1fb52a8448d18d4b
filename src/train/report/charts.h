// Charts as inline SVG, of bounded size. Values that are not finite are left out.
#pragma once

#include <span>
#include <string>
#include <utility>
#include <vector>

#include "serve/ranking.h"
#include "train/report/axis.h"

namespace singa::html {

struct Curve {
  std::string name;
  /// One for each epoch.
  std::vector<double> values;
};

/// Whether a few values that would flatten all others stretch the axis, or are marked at its top.
enum class Spikes { kShown, kClipped };

/// A card with one or two curves, of which the last stands out. `kept_epoch` is counted from 1.
std::string CurvesCard(const std::string& title, const std::vector<Curve>& curves,
                       Axis (*scale)(Extent), size_t kept_epoch, Spikes spikes = Spikes::kShown);

using Point = Ranking::Point;

/// A line through shares from 0 to 1.
struct Trace {
  std::string name;
  std::vector<Point> points;
};

/// A line's ends, and of its other points those that are `distance` away from the last one kept.
std::vector<Point> Thinned(std::span<const Point> points, double distance);

/// A card with lines of which the first two stand out. A dashed one shows what guessing gives,
/// between these heights at the left and the right.
std::string SharesCard(const std::string& title, std::span<const Trace> traces,
                       std::pair<double, double> chance, const std::string& x_name,
                       const std::string& y_name);

/// Predicted values (y) against true ones (x), with the diagonal.
std::string ScatterChart(std::span<const Point> points);

std::string Histogram(std::span<const double> values, const std::string& name);

}  // namespace singa::html
