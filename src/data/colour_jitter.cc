#include "data/colour_jitter.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <span>
#include <utility>

#include "data/sample_draws.h"

namespace singa {
namespace {

/// One image's values, channel after channel, which its methods change in place.
template <class T>
class Colours {
 public:
  Colours(std::span<T> values, size_t channels, bool bgr, bool bytes)
      : values_(values),
        area_(values.size() / channels),
        least_(bytes ? 0 : std::numeric_limits<T>::lowest()),
        most_(bytes ? 255 : std::numeric_limits<T>::max()) {
    if (channels != 3) return;
    red_ = values.data();
    green_ = red_ + area_;
    blue_ = green_ + area_;
    if (bgr) std::swap(red_, blue_);
  }

  void ScaleBrightness(T factor) {
    for (T& value : values_) value = Stretched(value, 0, factor);
  }

  void ScaleContrast(T factor) {
    const T grey = red_ == nullptr ? MeanOf(values_)
                                   : Luma(MeanOf({red_, area_}), MeanOf({green_, area_}),
                                          MeanOf({blue_, area_}));
    for (T& value : values_) value = Stretched(value, grey, factor);
  }

  void ScaleSaturation(T factor) {
    for (size_t i = 0; i < area_; ++i) {
      const T grey = Luma(red_[i], green_[i], blue_[i]);
      for (T* plane : {red_, green_, blue_}) plane[i] = Stretched(plane[i], grey, factor);
    }
  }

  /// By this share of the circle, from −½ to ½. A pixel keeps its largest and its smallest value.
  void TurnHue(T turn) {
    for (size_t i = 0; i < area_; ++i) {
      const T r = red_[i];
      const T g = green_[i];
      const T b = blue_[i];
      const T top = std::max({r, g, b});
      const T chroma = top - std::min({r, g, b});
      if (chroma == 0) continue;
      // In sixths of the circle, on which red is at 0, green at 2 and blue at 4.
      const T hue = 6 * turn + (top == r   ? (g - b) / chroma
                                : top == g ? 2 + (b - r) / chroma
                                           : 4 + (r - g) / chroma);
      // A channel is at the top within a sixth of its own place, and at the bottom beyond two.
      const auto level = [&](T place) {
        const T apart = std::abs(hue - place);
        return top - chroma * std::clamp<T>(std::min(apart, std::abs(6 - apart)) - 1, 0, 1);
      };
      red_[i] = level(0);
      green_[i] = level(2);
      blue_[i] = level(4);
    }
  }

 private:
  /// By the weights of ITU-R BT.601.
  static T Luma(T red, T green, T blue) {
    return T(0.299) * red + T(0.587) * green + T(0.114) * blue;
  }
  static T MeanOf(std::span<const T> values) {
    return std::accumulate(values.begin(), values.end(), 0.0) / values.size();
  }
  T Stretched(T value, T centre, T factor) const {
    return std::clamp(centre + factor * (value - centre), least_, most_);
  }

  std::span<T> values_;
  size_t area_;
  T least_, most_;
  T *red_ = nullptr, *green_ = nullptr, *blue_ = nullptr;  // Null unless it has three channels.
};

template <class T>
void JitterImage(Colours<T> image, const AugmentConf& conf, const SampleDraws& draws) {
  const auto factor = [&](int draw, double spread) {
    return draws.Between(draw, std::max(1 - spread, 0.0), 1 + spread);
  };
  if (conf.brightness() > 0) image.ScaleBrightness(factor(0, conf.brightness()));
  if (conf.contrast() > 0) image.ScaleContrast(factor(1, conf.contrast()));
  if (conf.saturation() > 0) image.ScaleSaturation(factor(2, conf.saturation()));
  if (conf.hue() > 0) image.TurnHue(draws.Between(3, -conf.hue(), conf.hue()));
}

}  // namespace

bool JittersColours(const AugmentConf& conf, const Shape& sample) {
  bool any = false;
  const auto check = [&](const char* name, double spread, bool needs_colours) {
    Require(spread >= 0, "augment: {} must be 0 or more, got {}", name, spread);
    if (spread == 0) return;
    any = true;
    Require(sample.size() == 3 && (sample[0] == 3 || !needs_colours),
            "augment: {} needs {}, but the samples have the shape {}; remove it", name,
            needs_colours ? "colour images [3, height, width]" : "images [channels, height, width]",
            sample);
  };
  check("brightness", conf.brightness(), false);
  check("contrast", conf.contrast(), false);
  check("saturation", conf.saturation(), true);
  check("hue", conf.hue(), true);
  Require(conf.hue() <= 0.5, "augment: hue is a share of the colour circle, at most 0.5; got {}",
          conf.hue());
  return any;
}

Tensor JitterColours(const Tensor& images, Rows rows, const Augmentation& augmentation, bool bgr) {
  Tensor changed = Tensor::Uninitialized(images.shape(), images.device(),
                                         images.data_type() == kFloat64 ? kFloat64 : kFloat32);
  changed.CopyData(images);
  const size_t values = Product(SampleShape(images.shape()));
  VisitFloating(changed.data_type(), [&]<class T>(T) {
    T* next = changed.mutable_data<T>();
    for (const int32_t row : rows) {
      JitterImage<T>({{std::exchange(next, next + values), values},
                      images.shape(1),
                      bgr,
                      images.data_type() == kUChar},
                     augmentation.conf, {augmentation, row, SampleDraws::kColour});
    }
  });
  return changed;
}

}  // namespace singa
