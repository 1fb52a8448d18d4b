#include "core/tensor/between_norms.h"

#include <algorithm>

#include "core/device/scalar_formulas.h"
#include "core/tensor/dispatch.h"
#include "core/tensor/windows.h"

namespace singa {
namespace {

/// A batch cut into pieces of whole images, and those into a few shares for each core.
struct ImagePieces {
  ImagePieces(const ConvolutionSpec& spec, const Shape& x, const Tensor& weight)
      : whole(MakeGeometry(spec.window, x, ConvolutionShape(spec, x, weight.shape()), spec.groups)),
        cores(DeviceAccess::BackendOf(*weight.device()).cores()) {
    // A piece fills part of a second-level cache, but is large beside the weight, which each piece
    // lays out and has a gradient for.
    constexpr size_t kValues = 131072;
    constexpr size_t kRatio = 64;
    const size_t pixels = whole.out_height * whole.out_width;
    const size_t image = Product(SampleShape(x)) + (whole.out_channels * pixels);
    const size_t images =
        std::max({size_t{1}, kValues / image, DivideUp(kRatio * weight.Size(), image)});
    count = DivideUp(whole.batch, images);
    shares = std::min(count, 4 * cores);
    if (shares > 0) count = std::min(whole.batch, RoundUp(count, shares));
  }

  /// Calls work(geometry, cut, piece, first) for each piece of a share. cut(x) gives the piece's
  /// part of the batch x.
  template <class Work>
  void ForShare(size_t share, const Work& work) const {
    const size_t begin = count * share / shares;
    for (size_t piece = begin; piece < count * (share + 1) / shares; ++piece) {
      const size_t from = whole.batch * piece / count;
      Geometry g = whole;
      g.batch = (whole.batch * (piece + 1) / count) - from;
      work(
          g, [&](const Tensor& x) { return SliceRows(x, from, from + g.batch); }, piece,
          piece == begin);
    }
  }

  Geometry whole;
  size_t cores, count, shares;
};

Tensor NormalizedPiece(Backend& backend, const std::optional<Normalization>& norm,
                       const Tensor& x) {
  if (!norm) return x;
  Tensor y = NewImage(x, x.shape());
  backend.Normalize(*norm, x, {}, y);
  return y;
}

// From those of the pieces, one in each row.
Moments JoinedMoments(const Moments& pieces, const std::vector<size_t>& sizes) {
  const size_t channels = pieces.mean.shape(1);
  Moments moments = {NewResult(pieces.mean, {channels}), NewResult(pieces.mean, {channels})};
  VisitFloating(pieces.mean.data_type(), [&]<class T>(T) {
    std::vector<RunningMoments> all(channels);
    for (size_t i = 0; i < pieces.mean.Size(); ++i) {
      const auto size = static_cast<double>(sizes[i / channels]);
      all[i % channels].Combine({size, In<T>(pieces.mean)[i], size * In<T>(pieces.variance)[i]});
    }
    std::ranges::transform(all, Out<T>(moments.mean), &RunningMoments::mean);
    std::ranges::transform(all, Out<T>(moments.variance),
                           [](const auto& each) { return each.m2 / each.count; });
  });
  return moments;
}

// A piece of the convolution's gradient, from that of the norm after it.
template <class Cut>
Tensor UndonePiece(Backend& backend, const std::optional<NormToUndo>& after, const Cut& cut,
                   const Tensor& dy) {
  if (!after) return dy;
  Tensor dz = NewImage(dy, dy.shape());
  backend.NormalizeGradient(after->norm, cut(after->x), dy, after->sums, after->count, dz);
  return dz;
}

}  // namespace

bool ConvolutionBetweenNorms::Pays(const ConvolutionSpec& spec, const Shape& x,
                                   const Tensor& weight) {
  const ImagePieces pieces(spec, x, weight);
  return pieces.cores > 0 && pieces.count >= 4 * pieces.cores;
}

Tensor ConvolutionBetweenNorms::Forward(const Tensor& bias, Moments* moments) const {
  const ImagePieces pieces(spec, x.shape(), weight);
  Tensor y = NewImage(x, ConvolutionShape(spec, x.shape(), weight.shape()));
  const Shape table = {pieces.count, y.shape(1)};
  const Moments found = {NewResult(x, table), NewResult(x, table)};
  std::vector<size_t> sizes(pieces.count);
  const FilterBank filters(weight, {});
  Run("convolution with batch norm", y, [&](Backend& backend) {
    backend.ForEachAlone(pieces.shares, [&](size_t share) {
      pieces.ForShare(share, [&](const Geometry& g, const auto& cut, size_t piece, bool /*first*/) {
        Tensor out = cut(y);
        backend.Convolve(g, NormalizedPiece(backend, before, cut(x)), filters, {.bias = bias}, out);
        Moments own = {SliceAt(found.mean, piece), SliceAt(found.variance, piece)};
        if (moments != nullptr) backend.ChannelMoments(out, own);
        sizes[piece] = g.batch;
      });
    });
  });
  if (moments != nullptr) *moments = JoinedMoments(found, sizes);
  return y;
}

ConvolutionBetweenNorms::Gradients ConvolutionBetweenNorms::Backward(
    const Tensor& dy, const std::optional<NormToUndo>& after, bool of_input, bool of_weight) const {
  const ImagePieces pieces(spec, x.shape(), weight);
  const Tensor gradient = ChannelsLast(dy);
  const Tensor filters = ChannelsLast(weight);
  const Tensor dx = of_input ? NewImage(x, x.shape()) : Tensor();
  const Tensor dweights = NewResult(x, {pieces.shares, weight.Size()});
  const Shape table = {pieces.count, x.shape(1)};
  const NormalizationSums found = {NewResult(x, table), NewResult(x, table)};
  const auto as_weight = [&](const Tensor& values) {
    return values.View(filters.shape(), filters.stride());
  };
  Run("convolution with batch norm gradients", x, [&](Backend& backend) {
    backend.ForEachAlone(pieces.shares, [&](size_t share) {
      Tensor sum = as_weight(SliceAt(dweights, share));
      Tensor more = NewImage(x, weight.shape());
      pieces.ForShare(share, [&](const Geometry& g, const auto& cut, size_t piece, bool first) {
        const Tensor dz = UndonePiece(backend, after, cut, cut(gradient));
        Tensor out = of_input ? cut(dx) : Tensor();
        Tensor& target = first ? sum : more;
        if (of_weight) {
          const Tensor in = NormalizedPiece(backend, before, cut(x));
          of_input ? backend.ConvolveGradients(g, in, dz, filters, out, target)
                   : backend.ConvolveWeightGradient(g, in, dz, target);
          if (!first) backend.Map(MapOp::kAdd, sum, more, 0, 0, sum);
        } else {
          backend.ConvolveInputGradient(g, dz, filters, out);
        }
        if (!before || !of_input) return;
        Tensor unmasked;
        NormalizationSums own = {SliceAt(found.scale, piece), SliceAt(found.bias, piece)};
        backend.NormalizeGradientSums(*before, cut(x), out, {}, unmasked, own);
      });
    });
  });
  return {dx, of_weight ? as_weight(Sum(dweights, 0)) : Tensor(),
          before && of_input ? NormalizationSums{Sum(found.scale, 0), Sum(found.bias, 0)}
                             : NormalizationSums()};
}

}  // namespace singa
