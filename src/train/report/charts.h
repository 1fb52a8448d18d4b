// Charts as inline SVG, of bounded size. Values that are not finite are left out.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "train/report/axis.h"

namespace singa::html {

struct Curve {
  std::string name;
  /// One for each epoch.
  std::vector<double> values;
};

/// A card with one or two curves, of which the last stands out. `kept_epoch` is counted from 1.
std::string CurvesCard(const std::string& title, const std::vector<Curve>& curves,
                       Axis (*scale)(Extent), size_t kept_epoch);

struct Point {
  double x, y;
};

/// Predicted values (y) against true ones (x), with the diagonal.
std::string ScatterChart(std::span<const Point> points);

std::string Histogram(std::span<const double> values, const std::string& name);

}  // namespace singa::html
