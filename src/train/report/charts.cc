#include "train/report/charts.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "train/report/html.h"

namespace singa::html {
namespace {

/// A chart's axes and grid, to which marks are added.
class Plot {
 public:
  /// In SVG's units, which are near a pixel on the page.
  struct Size {
    double width, height;
  };

  Plot(Size size, Axis x, Axis y, const std::string& x_name, const std::string& y_name = "")
      : size_(size), x_(std::move(x)), y_(std::move(y)) {
    left_ = LabelWidth(y_) + (y_name.empty() ? 8 : 26);
    for (const Axis::Tick& tick : y_.ticks()) {
      const double at = Y(tick.value);
      Line("grid", {left_, at}, {right(), at});
      Add(R"(<text class="y" x="{:.1f}" y="{:.1f}">{}</text>)", left_ - 7, at + 3.5, tick.label);
    }
    const double room = LabelWidth(x_) + 6;
    for (double free_from = 0; const Axis::Tick& tick : x_.ticks()) {
      const double at = X(tick.value);
      if (at < free_from) continue;
      free_from = at + room;
      Label({at, bottom() + 16}, tick.label);
    }
    Label({(left_ + right()) / 2, size.height - 2}, x_name);
    if (!y_name.empty()) {
      Add(R"svg(<text transform="translate(9 {:.1f}) rotate(-90)">{}</text>)svg",
          (kTop + bottom()) / 2, y_name);
    }
  }

  double X(double value) const { return std::lerp(left_, right(), x_.Place(value)); }
  double Y(double value) const { return std::lerp(bottom(), kTop, y_.Place(value)); }

  template <class... Args>
  void Add(fmt::format_string<Args...> format, Args&&... args) {
    marks_ += fmt::format(format, std::forward<Args>(args)...);
  }
  void Line(const char* style, Point from, Point to) {
    Add(R"(<path class="{}" d="M{:.1f} {:.1f}L{:.1f} {:.1f}"/>)", style, from.x, from.y, to.x,
        to.y);
  }
  void Dot(Point values, double radius, const char* attributes = "") {
    Add(R"(<circle cx="{:.1f}" cy="{:.1f}" r="{}"{}/>)", X(values.x), Y(values.y), radius,
        attributes);
  }
  void Polyline(std::span<const Point> values, const std::string& tooltip = "") {
    Add(R"(<polyline points=")");
    for (const Point& point : values) Add("{:.1f},{:.1f} ", X(point.x), Y(point.y));
    marks_ += tooltip.empty() ? R"("/>)" : R"("><title>)" + tooltip + "</title></polyline>";
  }
  /// An arrowhead for a value above the chart.
  void Spike(Point values) {
    Add(R"(<path class="spike" d="M{:.1f} {}l4.5 8h-9z"><title>{} in epoch {}</title></path>)",
        X(values.x), kTop - 6, Number(values.y), values.x);
  }
  bool Exceeds(double y) const { return y_.Exceeds(y); }
  /// A dashed line from the top to the bottom.
  void Guide(double x, const std::string& label) {
    Line("guide", {X(x), kTop}, {X(x), bottom()});
    Label({X(x), kTop - 8}, label);
  }

  std::string Svg(const std::string& description) const {
    return fmt::format(R"(<svg viewBox="0 0 {} {}" role="img" aria-label="{}">{}</svg>)",
                       size_.width, size_.height, description, marks_);
  }

 private:
  static constexpr double kTop = 16;

  static double LabelWidth(const Axis& axis) {
    size_t longest = 0;
    for (const Axis::Tick& tick : axis.ticks()) longest = std::max(longest, tick.label.size());
    return 6.5 * longest;
  }
  double right() const { return size_.width - 14; }
  double bottom() const { return size_.height - 34; }
  void Label(Point at, const std::string& label) {
    Add(R"(<text x="{:.1f}" y="{:.1f}">{}</text>)", at.x, at.y, label);
  }

  Size size_;
  Axis x_, y_;
  double left_ = 0;
  std::string marks_;
};

constexpr Plot::Size kCurvesSize = {330, 200};
constexpr Plot::Size kErrorsSize = {420, 320};

/// A long curve by the lowest and the highest point of each of its stretches, so that no spike is
/// lost.
std::vector<Point> Outline(const std::vector<double>& values) {
  constexpr size_t kStretches = 300;
  std::vector<Point> all;
  for (size_t i = 0; i < values.size(); ++i) {
    if (std::isfinite(values[i])) all.push_back({i + 1.0, values[i]});
  }
  if (all.size() <= 2 * kStretches) return all;
  std::vector<Point> outline = {all.front()};
  for (size_t i = 0; i < kStretches; ++i) {
    const auto [low, high] =
        std::ranges::minmax_element(all.begin() + i * all.size() / kStretches,
                                    all.begin() + (i + 1) * all.size() / kStretches, {}, &Point::y);
    outline.push_back(*std::min(low, high));
    outline.push_back(*std::max(low, high));
  }
  outline.push_back(all.back());
  return outline;
}

void DrawCurve(const std::vector<double>& values, size_t kept_epoch, Plot& plot) {
  const std::vector<Point> points = Outline(values);
  plot.Polyline(points);
  for (const Point& point : points) {
    if (plot.Exceeds(point.y)) {
      plot.Spike(point);
    } else if (points.size() <= 20) {
      plot.Dot(point, 2.2);
    }
  }
  const double kept = values.at(kept_epoch - 1);
  if (std::isfinite(kept)) {
    plot.Dot({static_cast<double>(kept_epoch), kept}, 3.5, R"( class="kept")");
  }
}

/// The extent without the highest few values, if they leave the others less than a third of the
/// axis. A few are one for each curve, or a tenth of all.
Extent WithoutSpikes(const std::vector<Curve>& curves, const Axis& axis, Extent extent) {
  constexpr size_t kFewestEpochs = 4;
  std::vector<double> values;
  for (const Curve& curve : curves) {
    std::ranges::copy_if(curve.values, std::back_inserter(values),
                         [](double value) { return std::isfinite(value); });
  }
  if (values.size() < kFewestEpochs * curves.size()) return extent;
  std::ranges::sort(values, std::greater());
  const auto height = [&](size_t i) { return axis.Place(values[i]) - axis.Place(extent.low); };
  for (size_t few = std::max(curves.size(), values.size() / 10); few > 0; --few) {
    if (height(few - 1) > 3 * height(few)) return {extent.low, values[few]};
  }
  return extent;
}

}  // namespace

std::string CurvesCard(const std::string& title, const std::vector<Curve>& curves,
                       Axis (*scale)(Extent), size_t kept_epoch, Spikes spikes) {
  Extent extent;
  for (const Curve& curve : curves) {
    for (const double value : curve.values) extent.Add(value);
  }
  const Axis axis =
      scale(spikes == Spikes::kClipped ? WithoutSpikes(curves, scale(extent), extent) : extent);
  Plot plot(kCurvesSize, Axis::Epochs(curves.front().values.size()), axis, "epoch");
  plot.Guide(kept_epoch, "kept");
  std::string legend;
  for (const Curve& curve : curves) {
    const char* colour = &curve == &curves.back() ? "first" : "second";
    legend += fmt::format(R"(<i class="key {}"></i>{})", colour, curve.name);
    plot.Add(R"(<g class="{}">)", colour);
    DrawCurve(curve.values, kept_epoch, plot);
    plot.Add("</g>");
  }
  if (axis.logarithmic()) legend += " · log scale";
  if (axis.Exceeds(extent.high)) legend += " · ▲ up to " + Number(extent.high);
  return Card(title, legend, plot.Svg(title + " by epoch"));
}

std::vector<Point> Thinned(std::span<const Point> points, double distance) {
  const auto apart = [&](const Point& a, const Point& b) {
    return std::max(std::abs(a.x - b.x), std::abs(a.y - b.y)) >= distance;
  };
  std::vector<Point> kept = {points.front()};
  for (size_t i = 1; i < points.size(); ++i) {
    // The point before a long stroke stays too, or a corner would be cut.
    if (i + 1 == points.size() || apart(points[i], kept.back()) || apart(points[i], points[i + 1]))
      kept.push_back(points[i]);
  }
  return kept;
}

std::string SharesCard(const std::string& title, std::span<const Trace> traces,
                       std::pair<double, double> chance, const std::string& x_name,
                       const std::string& y_name) {
  const Axis axis = Axis::Percentages({0, 1});
  Plot plot(kErrorsSize, axis, axis, x_name, y_name);
  plot.Line("guide", {plot.X(0), plot.Y(chance.first)}, {plot.X(1), plot.Y(chance.second)});
  std::string legend;
  for (size_t i = traces.size(); i-- > 0;) {
    const char* colour = i == 0 ? "first" : (i == 1 ? "second" : "faint");
    plot.Add(R"(<g class="{}">)", colour);
    plot.Polyline(i < 2 ? traces[i].points : Thinned(traces[i].points, 0.02), traces[i].name);
    plot.Add("</g>");
    if (i >= 2) continue;
    legend.insert(0, fmt::format(R"(<bdi class=legend><i class="key {}"></i>{}</bdi> )", colour,
                                 traces[i].name));
  }
  return Card(title, "The dashed line is what guessing gives.<br>" + legend, plot.Svg(title));
}

std::string ScatterChart(std::span<const Point> points) {
  Extent extent;
  for (const Point& point : points) {
    extent.Add(point.x);
    extent.Add(point.y);
  }
  const Axis axis = Axis::Linear(extent);
  Plot plot(kErrorsSize, axis, axis, "true", "predicted");
  const double low = axis.ticks().front().value;
  const double high = axis.ticks().back().value;
  plot.Line("guide", {plot.X(low), plot.Y(low)}, {plot.X(high), plot.Y(high)});
  const bool crowded = points.size() > 300;
  plot.Add(R"(<g class="first" fill-opacity="{}">)", crowded ? 0.35 : 0.6);
  for (const Point& point : points) {
    if (std::isfinite(point.x) && std::isfinite(point.y)) plot.Dot(point, crowded ? 2 : 3);
  }
  plot.Add("</g>");
  return plot.Svg("Predicted against true values");
}

std::string Histogram(std::span<const double> values, const std::string& name) {
  Extent extent = {0, 0};
  for (const double value : values) extent.Add(value);
  const Axis axis = Axis::Linear(extent);
  std::vector<size_t> counts((axis.ticks().size() - 1) * (values.size() < 500 ? 4 : 10));
  for (const double value : values) {
    if (!std::isfinite(value)) continue;
    ++counts[std::min(static_cast<size_t>(axis.Place(value) * counts.size()), counts.size() - 1)];
  }
  Plot plot(kErrorsSize, axis, Axis::Counts(std::ranges::max(counts)), name, "count");
  const double left = plot.X(axis.ticks().front().value);
  const double width = (plot.X(axis.ticks().back().value) - left) / counts.size();
  for (size_t i = 0; i < counts.size(); ++i) {
    if (counts[i] == 0) continue;
    const double height = std::max(plot.Y(0) - plot.Y(counts[i]), 1.0);  // A lone outlier shows.
    plot.Add(R"(<rect class="first" x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}"/>)",
             left + i * width + 0.5, plot.Y(0) - height, width - 1, height);
  }
  plot.Guide(0, "exact");
  return plot.Svg("Histogram of " + name);
}

}  // namespace singa::html
