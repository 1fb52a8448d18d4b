#pragma once

#include <limits>
#include <string>
#include <vector>

namespace singa::html {

/// The range of some values, of which only the finite ones count.
struct Extent {
  double low = std::numeric_limits<double>::infinity();
  double high = -std::numeric_limits<double>::infinity();

  void Add(double value);
};

/// A chart's scale. It has a length whatever the values: none, equal ones or huge ones.
class Axis {
 public:
  struct Tick {
    double value;
    std::string label;
  };

  /// These end at round values.
  static Axis Linear(Extent extent);
  static Axis Percentages(Extent shares);
  /// Logarithmic for positive values that span over two decades, and else linear.
  static Axis Magnitudes(Extent extent);
  /// From 0, with ticks at whole numbers.
  static Axis Counts(double highest);
  /// From the first to the last.
  static Axis Epochs(size_t count);

  /// From 0 at the low end to 1 at the high end.
  double Place(double value) const;
  /// Whether a finite value lies above the high end, by more than a rounding of that.
  bool Exceeds(double value) const;
  bool logarithmic() const { return logarithmic_; }
  const std::vector<Tick>& ticks() const { return ticks_; }

 private:
  double low_ = 0;
  double high_ = 1;
  /// If so, the ends are exponents of ten.
  bool logarithmic_ = false;
  std::vector<Tick> ticks_;
};

}  // namespace singa::html
