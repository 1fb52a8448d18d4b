#include "convert/onnx/export_samples.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <exception>
#include <optional>
#include <random>

#include "core/varying_axes.h"

namespace singa::onnx {
namespace {

// Only short axes suit a table of positions, only long ones outlast many strides, and skip
// connections need multiples. The first ones have every remainder of the usual strides.
constexpr auto kTrialSizes = std::to_array<size_t>(
    {2, 3, 4, 5, 6, 7, 8, 9, 11, 13, 16, 24, 32, 37, 48, 54, 64, 75, 96, 128, 192, 256});
// Where those are too short, these times a scale follow them.
constexpr auto kScaledSizes = std::to_array<size_t>({32, 37, 64, 75, 96, 128});
constexpr size_t kLongSequence = 1031;
// Bounds on the product of an input's varying sizes: the usual one, and that while few have worked.
constexpr double kUsualVolume = 0x1p15, kLargestVolume = 0x1p21;
// A position that has more values than this counts as several.
constexpr double kUsualChannels = 16;
constexpr size_t kMostVaryingAxes = 10;

/// Which inputs get ones followed by zeros, which pass for ids, indices and masks.
enum class Flags : uint8_t { kInIntegers, kInRowsToo, kInAll, kOnlyZeros };

class Sampler {
 public:
  Sampler(const SampleKinds& inputs, const TensorFunction& run, size_t scale)
      : device_(inputs.device),
        run_(run),
        shapes_(inputs.shapes),
        types_(inputs.types),
        scale_(scale) {
    for (const Shape& sample : shapes_) {
      const size_t count = std::ranges::count(sample, kVaries);
      axes_ += count;
      most_in_one_ = std::max(most_in_one_, count);
      if (count > 0) weight_ = std::max(weight_, Product(WithVarying(sample, 1)) / kUsualChannels);
    }
    Require(axes_ <= kMostVaryingAxes, "{} axes of the inputs vary, but the limit is {}", axes_,
            kMostVaryingAxes);
  }

  /// Whether enough of the scaled sizes are affordable.
  bool HasRoom() const { return axes_ > 0 && VolumeOf(kScaledSizes[2] * scale_) <= kLargestVolume; }

  Samples Draw() {
    for (const Flags flags :
         {Flags::kInIntegers, Flags::kInRowsToo, Flags::kInAll, Flags::kOnlyZeros}) {
      flags_ = flags;
      FindSizes();
      if (!sizes_.empty()) break;
    }
    if (sizes_.size() < (axes_ == 0 ? 1 : 2)) std::rethrow_exception(failure_);
    const std::vector<size_t> leaders = FindLeaders();
    const auto draw = [&](size_t batch, bool is_long, std::vector<Tensors>* into) {
      for (int attempt = 0; attempt < 16; ++attempt) {
        if (Try(batch, Mixed(leaders, is_long), into)) return;
      }
      std::rethrow_exception(failure_);
    };
    for (const size_t batch : {2, 3, 5}) draw(batch, false, &samples_.to_trace);
    draw(4, false, &samples_.to_check);
    const size_t values = Product(WithVarying(shapes_[0], sizes_[0]));
    Try(values > 0x1p15 ? 24 : 96, Shape(axes_, sizes_[0]), &samples_.to_check);
    if (axes_ == 0) {
      Try(1, {}, &samples_.to_check);
      return std::move(samples_);
    }
    for (const size_t batch : {3, 2}) draw(batch, false, &samples_.to_trace);
    for (const size_t batch : {2, 2}) draw(batch, true, &samples_.to_trace);
    for (size_t i = 0; i < std::min(kScaledSizes.size(), sizes_.size()) && scale_ > 1; ++i)
      Try(1 + (i % 2), Shape(axes_, sizes_[sizes_.size() - 1 - i]), &samples_.to_trace);
    Try(1, Shape(axes_, 1), &samples_.to_check);
    if (VolumeOf(kLongSequence * scale_) <= kLargestVolume && most_in_one_ == 1)
      Try(1, Shape(axes_, kLongSequence * scale_), &samples_.to_check);
    if (axes_ > 1) draw(2, true, &samples_.to_check);
    return std::move(samples_);
  }

 private:
  double VolumeOf(size_t size) const { return weight_ * std::pow(size, most_in_one_); }

  Tensor NewInput(const Shape& shape, DataType type) {
    const bool real =
        IsFloating(type) && flags_ < (shape.size() == 2 ? Flags::kInRowsToo : Flags::kInAll);
    const double low = shape[0] % 2 == 0 ? -1 : 0.1;  // Some suit a logarithm.
    std::vector<double> values(Product(shape));
    for (size_t i = 0, ones = 0; i < values.size() && flags_ != Flags::kOnlyZeros; ++i) {
      if (i % shape.back() == 0) ones = 1 + (random_() % shape.back());
      const double share = static_cast<double>(random_()) / std::mt19937::max();
      values[i] = real ? std::lerp(low, 1.0, share) : static_cast<double>(i % shape.back() < ones);
    }
    return Tensor::From(shape, values).AsType(type).To(device_);
  }

  // `sizes` has one for each axis that varies.
  bool Try(size_t batch, const Shape& sizes, std::vector<Tensors>* into = nullptr) {
    Tensors inputs;
    for (size_t next = 0; Shape sample : shapes_) {
      for (size_t& size : sample) size = size == kVaries ? sizes[next++] : size;
      inputs.push_back(NewInput(WithBatch(batch, sample), types_[inputs.size()]));
    }
    try {
      Tensors results = run_(inputs);
      if (into != nullptr) into->push_back(std::move(results));
      return true;
    } catch (const std::exception&) {
      if (!failure_) failure_ = std::current_exception();
      return false;
    }
  }

  // Those that work for all axes at once.
  void FindSizes() {
    for (const size_t size : kTrialSizes) {
      const bool few = sizes_.size() < 3;
      if (few ? failure_ && VolumeOf(size) > kLargestVolume : VolumeOf(size) > kUsualVolume) break;
      if (Try(2, Shape(axes_, size), &samples_.to_check)) sizes_.push_back(size);
      if (axes_ == 0) break;
    }
    for (size_t size : kScaledSizes) {
      size = (size * scale_) + (size % 2);
      if (scale_ > 1 && (sizes_.empty() || size > sizes_.back()) &&
          VolumeOf(size) <= kLargestVolume && Try(1, Shape(axes_, size), &samples_.to_check))
        sizes_.push_back(size);
    }
  }

  // Whether the axes that are the bits of `set` can have another size than the rest.
  bool CanPart(uint32_t set) {
    return std::ranges::any_of(std::array{0U, 1U}, [&](size_t larger) {
      Shape sizes(axes_);
      for (size_t axis = 0; axis < axes_; ++axis)
        sizes[axis] = sizes_[((set >> axis) & 1U) ^ larger];
      return Try(2, sizes);
    });
  }

  // For each axis, the first one that must have its size, as a mask must have that of its ids.
  std::vector<size_t> FindLeaders() {
    std::vector<size_t> leaders(axes_);
    for (uint32_t left = (1U << axes_) - 1; left != 0;) {
      const int leader = std::countr_zero(left);
      uint32_t best = left;
      for (uint32_t set = 1; set < left; ++set) {
        if ((set & ~left) == 0 && std::countr_zero(set) == leader &&
            std::popcount(set) < std::popcount(best) && CanPart(set))
          best = set;
      }
      for (size_t axis = 0; axis < axes_; ++axis) {
        if (((best >> axis) & 1U) != 0) leaders[axis] = leader;
      }
      left &= ~best;
    }
    return leaders;
  }

  // Sizes from the shorter or the longer half.
  Shape Mixed(const std::vector<size_t>& leaders, bool is_long) {
    const size_t half = (sizes_.size() / 2) + 1;
    Shape sizes(axes_);
    for (size_t axis = 0; axis < axes_; ++axis) {
      const size_t place = random_() % half;
      sizes[axis] = leaders[axis] < axis ? sizes[leaders[axis]]
                                         : sizes_[is_long ? sizes_.size() - 1 - place : place];
    }
    return sizes;
  }

  std::shared_ptr<Device> device_;
  const TensorFunction& run_;
  std::vector<Shape> shapes_;
  std::vector<DataType> types_;
  size_t scale_;
  size_t axes_ = 0, most_in_one_ = 0;  // Of those that vary.
  double weight_ = 1;
  Flags flags_ = Flags::kInIntegers;
  Shape sizes_;
  Samples samples_;
  std::exception_ptr failure_;
  std::mt19937 random_{1};  // Exports must be reproducible.
};

}  // namespace

SampleKinds InputsOf(const Net& net) {
  return {net.input_shapes(), net.input_types(), net.device()};
}

Samples DrawSamples(const SampleKinds& inputs, const TensorFunction& run,
                    const std::function<bool(const Samples&)>& suffice) {
  constexpr size_t kLargestScale = 512;
  std::exception_ptr failure;
  for (size_t scale = 1; scale <= kLargestScale; scale *= scale < 8 ? 2 : 8) {
    Sampler sampler(inputs, run, scale);
    if (scale > 1 && !sampler.HasRoom()) break;
    Samples samples;
    try {
      samples = sampler.Draw();
    } catch (const std::exception&) {
      if (scale == 1) failure = std::current_exception();
      continue;
    }
    if (suffice(samples)) return samples;
    failure = nullptr;
  }
  if (failure) std::rethrow_exception(failure);
  Reject(
      "its strides shrink an axis that varies to nearly one size for all inputs that a trace can "
      "afford; give the inputs a fixed shape");
}

}  // namespace singa::onnx
