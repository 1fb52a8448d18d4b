#pragma once

#include "singa-like/core/grid_ops.h"

namespace singa {

/// SINGA's names for the sizes of a layer that has a window(). The width is the last axis and the
/// height the one before it, which for a signal has the size 1.
template <class WithWindow>
class WindowSizes {
 public:
  size_t kernel_h() const { return FromEnd(2).kernel; }
  size_t kernel_w() const { return FromEnd(1).kernel; }
  size_t stride_h() const { return FromEnd(2).stride; }
  size_t stride_w() const { return FromEnd(1).stride; }
  size_t pad_h() const { return FromEnd(2).before; }
  size_t pad_w() const { return FromEnd(1).before; }
  // Of the input.
  size_t channels() const { return Sample().front(); }
  size_t height() const { return Sample().size() > 2 ? Sample()[Sample().size() - 2] : 1; }
  size_t width() const { return Sample().back(); }

 private:
  friend WithWindow;
  WindowSizes() = default;

  const WithWindow& Self() const { return static_cast<const WithWindow&>(*this); }
  const Shape& Sample() const {
    Require(!Self().in_sample_shape().empty(), "call the layer's Setup first");
    return Self().in_sample_shape();
  }
  WindowAxis FromEnd(size_t place) const {
    const size_t axes = Sample().size() - 1;
    return place > axes ? WindowAxis() : Self().window().at(axes - place);
  }
};

}  // namespace singa
