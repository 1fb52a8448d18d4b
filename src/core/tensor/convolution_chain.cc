#include "core/tensor/convolution_chain.h"

#include <algorithm>
#include <vector>

#include "core/tensor/convolution_ops.h"
#include "core/tensor/dispatch.h"
#include "core/tensor/windows.h"

namespace singa {
namespace {

// The geometry of a convolution's output rows from `row` on, for an input that starts at the row
// which it gives. The kernels take whatever lies beyond that input for padding.
size_t NarrowToRows(size_t row, size_t count, Geometry& g) {
  const size_t top = row * g.stride_h;  // These two count the padding.
  const size_t bottom = ((row + count - 1) * g.stride_h) + ((g.kernel_h - 1) * g.dilation_h) + 1;
  const size_t first = std::max(top, g.pad_h) - g.pad_h;
  g.batch = 1;
  g.height = std::min(bottom - g.pad_h, g.height) - first;
  g.pad_h -= std::min(top, g.pad_h);
  g.out_height = count;
  return first;
}

Tensor BandOf(const Tensor& images, size_t image, size_t row, size_t count) {
  if (images.empty()) return {};
  const Strides& strides = images.stride();
  const size_t line = images.shape(1) * images.shape(3);
  return images.View({1, images.shape(1), count, images.shape(3)}, strides,
                     ((image * images.shape(2)) + row) * line);
}

}  // namespace

Tensor ConvolveGated(const ConvolutionSpec& spec, const Tensor& x, const Tensor& gate,
                     const FilterBank& filters, const Epilogue& epilogue) {
  if (gate.empty()) return Convolve(spec, x, filters, epilogue);
  const Tensor& weight = filters.like();
  if (DeviceAccess::BackendOf(*x.device()).cores() == 0 || spec.groups != 1 || x.nDim() != 4 ||
      x.shape(1) != weight.shape(1) || gate.shape() != Shape{x.shape(0), x.shape(1), 1, 1} ||
      8 * weight.Size() > Product(SampleShape(x.shape())))
    return Convolve(spec, x * gate, filters, epilogue);

  RequireFloating("convolution", {{"x", x}, {"the weight", weight}, {"the gate", gate}});
  const Tensor y = NewImage(x, ConvolutionShape(spec, x.shape(), weight.shape()));
  RequireShape("convolution", {"the bias", epilogue.bias, kOptional}, {y.shape(1)});
  RequireShape("convolution", {"the residual", epilogue.residual, kOptional}, y.shape());
  const Tensor images = ChannelsLast(x);
  const Tensor residual = ChannelsLast(epilogue.residual);
  Geometry g = MakeGeometry(spec.window, x.shape(), y.shape(), 1);
  g.batch = 1;
  Run("gated convolution", y, [&](Backend& backend) {
    Epilogue own = epilogue;
    own.bias = Contiguous(epilogue.bias);
    for (size_t i = 0; i < x.shape(0); ++i) {
      own.residual = BandOf(residual, i, 0, g.out_height);
      Tensor out = BandOf(y, i, 0, g.out_height);
      backend.Convolve(g, BandOf(images, i, 0, g.height),
                       FilterBank(filters.Plain() * SliceRows(gate, i, i + 1)), own, out);
    }
  });
  return y;
}

Tensor ConvolveChain(std::span<const ChainLink> links, const Tensor& x) {
  std::vector<Geometry> whole;
  Shape shape = x.shape();
  size_t inner = 0;  // The values of one image between the links.
  for (const ChainLink& link : links) {
    if (!whole.empty()) inner += Product(SampleShape(shape));
    const Shape out = ConvolutionShape(link.spec, shape, link.filters.like().shape());
    whole.push_back(
        MakeGeometry(link.spec.window, std::exchange(shape, out), out, link.spec.groups));
  }
  // Neighbouring bands compute the rows between them twice, so a band is not too low.
  constexpr size_t kValues = 131072;
  constexpr size_t kLeastRows = 14;
  const size_t cores = DeviceAccess::BackendOf(*x.device()).cores();
  const size_t most = std::max<size_t>(shape[2] / kLeastRows, 1);
  const size_t bands =
      std::min(most, RoundUp(DivideUp(inner, kValues), std::max<size_t>(cores, 1)));
  if (cores == 0 || inner < kValues || shape[0] * bands < cores) {
    Tensor y = x;
    for (const ChainLink& link : links) y = Convolve(link.spec, y, link.filters, link.epilogue);
    return y;
  }

  RequireFloating("convolution", {{"x", x}, {"the weight", links[0].filters.like()}});
  const Tensor images = ChannelsLast(x);
  const Tensor residual = ChannelsLast(links.back().epilogue.residual);
  RequireShape("convolution", {"the residual", residual, kOptional}, shape);
  const Tensor y = NewImage(x, shape);
  Run("chain of convolutions", y, [&](Backend& backend) {
    backend.ForEachAlone(shape[0] * bands, [&](size_t item) {
      const size_t image = item / bands;
      const size_t row = shape[2] * (item % bands) / bands;
      const size_t rows = (shape[2] * ((item % bands) + 1) / bands) - row;
      std::vector<Geometry> parts = whole;
      size_t first = row;
      for (size_t i = parts.size(); i-- > 0;)
        first = NarrowToRows(first, i + 1 < parts.size() ? parts[i + 1].height : rows, parts[i]);
      Tensor in = BandOf(images, image, first, parts[0].height);
      for (size_t i = 0; i < parts.size(); ++i) {
        const Geometry& g = parts[i];
        const bool last = i + 1 == parts.size();
        Tensor out = last ? BandOf(y, image, row, rows)
                          : NewImage(x, {1, g.out_channels, g.out_height, g.out_width});
        Epilogue epilogue = links[i].epilogue;
        if (last) epilogue.residual = BandOf(residual, image, row, rows);
        backend.Convolve(g, in, links[i].filters, epilogue, out);
        in = std::move(out);
      }
    });
  });
  return y;
}

}  // namespace singa
