#include "singa-like/model/layer/arrange.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "model/layer/batches.h"
#include "model/layer/built_in_traits.h"
#include "model/settings.h"
#include "singa-like/core/tensor_index.h"

namespace singa {
namespace {

Shape ReshapedSample(const ReshapeConf& c, const Shape& sample) {
  const auto require = [&](bool holds, const char* why) {
    if (!holds)
      Reject("cannot reshape samples {} to [{}]: {}", sample,
             fmt::to_string(fmt::join(c.shape(), ", ")), why);
  };
  require(!c.shape().empty() && std::cmp_less(c.shape_size(), kMaxRank),
          "reshape_conf.shape needs from 1 to 7 sizes");
  Shape taken = sample;  // These two leave out the axes that are kept.
  Shape given;
  Shape out;
  std::optional<size_t> free;
  for (const int64_t size : c.shape()) {
    require(size > 0 || (size == 0 ? out.size() < sample.size() : size == -1 && !free),
            "a size is above 0, or 0 for an axis that it has, or -1 once");
    if (size > 0) given.push_back(size);
    if (size < 0) free = out.size();
    out.push_back(size == 0 ? std::exchange(taken[out.size()], 1) : static_cast<size_t>(size));
  }
  if (Varies(taken)) {
    require(free.has_value(), "an axis varies, so keep it with 0 or give -1 for one size");
    return out;  // -1 is kVaries.
  }
  require(free ? Product(taken) % Product(given) == 0 : Product(taken) == Product(given),
          "the numbers of values differ; the shape leaves out the batch's axis");
  if (free) out[*free] = Product(taken) / Product(given);
  return out;
}

// Of a batch's axes.
std::vector<size_t> OrderOf(const TransposeConf& c, const Shape& sample) {
  Require(sample.size() > 1, "needs samples with at least two axes, got {}", sample);
  std::vector<int64_t> named(c.axes().begin(), c.axes().end());
  if (named.empty()) named = {-2, -1};
  const size_t rank = sample.size() + 1;
  Require(named.size() == 2 || named.size() == rank,
          "axes holds two axes to swap, or all {} with the batch's 0 first, got {}", rank,
          named.size());
  const std::vector<size_t> axes = Axes(named).In(rank);
  std::vector<size_t> order = axes.size() == rank ? axes : Axes().In(rank);
  if (axes.size() != rank) std::swap(order[axes[0]], order[axes[1]]);
  Require(order[0] == 0, "axis 0 is the batch, which stays first; a sample's axes count from 1");
  return order;
}

PadMode PadModeOf(const PadConf& c) {
  struct Row {
    std::string_view name;
    PadMode mode;
  };
  static constexpr auto kModes = std::to_array<Row>({{"constant", PadMode::kConstant},
                                                     {"reflect", PadMode::kReflect},
                                                     {"replicate", PadMode::kReplicate},
                                                     {"circular", PadMode::kCircular}});
  const PadMode mode = FindType(kModes, c.mode(), "mode").mode;
  Require(mode == PadMode::kConstant || !c.has_value(), "value has no effect on the mode \"{}\"",
          c.mode());
  return mode;
}

Shape PaddedSample(const PadConf& c, Shape sample) {
  Require(!c.pad().empty() && c.pad_size() % 2 == 0 &&
              std::cmp_less_equal(c.pad_size() / 2, sample.size()),
          "pad_conf.pad needs two amounts for each of the last axes of samples {}, got {}", sample,
          c.pad_size());
  const PadMode mode = PadModeOf(c);
  for (int i = 0; i < c.pad_size(); i += 2) {
    size_t& length = sample[sample.size() - 1 - (i / 2)];
    if (length == kVaries) continue;
    const auto size = static_cast<int64_t>(length);
    const int64_t before = c.pad(i);
    const int64_t after = c.pad(i + 1);
    Require(size + std::min<int64_t>(before, 0) + std::min<int64_t>(after, 0) > 0,
            "a pad of {} and {} leaves nothing of an axis of {}", before, after, size);
    Require(mode != PadMode::kReflect || std::max(before, after) < size,
            "it can reflect fewer than the {} values of an axis, got {}", size,
            std::max(before, after));
    length = size + before + after;
  }
  return sample;
}

}  // namespace

std::optional<Shape> Reshaping::OutputShape(const std::vector<Shape>& in) const {
  return ReshapedSample(conf().reshape_conf(), OnlyShape(in));
}

Tensor Reshaping::Compute(const Tensor& x) {
  return Reshape(
      x, WithBatch(x.shape(0), ReshapedSample(conf().reshape_conf(), SampleShape(x.shape()))));
}

LayerTraits Reshaping::traits() const { return UsualTraits(this, 1); }

std::optional<Shape> Transposition::OutputShape(const std::vector<Shape>& in) const {
  Shape out;
  for (const size_t axis : SampleShape(OrderOf(conf().transpose_conf(), OnlyShape(in))))
    out.push_back(in[0][axis - 1]);
  return out;
}

Tensor Transposition::Compute(const Tensor& x) {
  return Transpose(x, OrderOf(conf().transpose_conf(), SampleShape(x.shape())));
}

LayerTraits Transposition::traits() const { return UsualTraits(this, 1); }

std::optional<Shape> Padding::OutputShape(const std::vector<Shape>& in) const {
  return PaddedSample(conf().pad_conf(), OnlyShape(in));
}

Tensor Padding::Compute(const Tensor& x) {
  const PadConf& c = conf().pad_conf();
  PaddedSample(c, SampleShape(x.shape()));  // Which checks the settings.
  return Pad(x, {c.pad().begin(), c.pad().end()}, PadModeOf(c), c.value());
}

LayerTraits Padding::traits() const { return UsualTraits(this); }

}  // namespace singa
