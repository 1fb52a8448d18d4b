// A thin input is small beside its output, so it is copied with its padding. Then every window has
// the same shape, and the value under a weight is at the window's corner plus that weight's offset.
#include "core/device/cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/device/cpu/kernels/thin.cc"
#include <hwy/foreach_target.h>

#include "core/device/cpu/kernels/backend-inl.h"
#include "core/device/cpu/kernels/convolution-inl.h"
#include "core/device/cpu/kernels/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {
namespace {

constexpr size_t kThinBlock = 192;  // Pixels.

class PaddedImages {
 public:
  PaddedImages(const Geometry& g, const Tensor& beside)
      : g_(g),
        line_((g.width + 2 * g.pad_w) * g.channels),
        image_((g.height + 2 * g.pad_h) * line_),
        values_({g.batch, image_}, beside.device()) {
    for (size_t i = 0; i < g.kernel_h; ++i) {
      for (size_t j = 0; j < g.kernel_w; ++j) {
        for (size_t c = 0; c < g.channels; ++c)
          offsets_.push_back(i * g.dilation_h * line_ + j * g.dilation_w * g.channels + c);
      }
    }
  }

  float* values() { return Out<float>(values_); }
  const std::vector<size_t>& offsets() const { return offsets_; }

  /// Calls visit(a row here, its place in the images without padding, its length) for each row.
  template <class Visitor>
  void ForEachRow(const Team& team, const Visitor& visit) {
    const size_t length = g_.width * g_.channels;
    team.For(g_.batch * g_.height, length, [&, padded = values()](Part part) {
      for (size_t row = part.begin; row < part.end; ++row) {
        visit(padded + row / g_.height * image_ + (row % g_.height + g_.pad_h) * line_ +
                  g_.pad_w * g_.channels,
              row * length, length);
      }
    });
  }
  const float* Fill(const Team& team, const Tensor& x) {
    ForEachRow(team, [from = In<float>(x)](float* row, size_t first, size_t length) {
      std::copy_n(from + first, length, row);
    });
    return values();
  }

  /// The corners of the windows of output pixels [first, first + count).
  std::array<size_t, kThinBlock> Corners(size_t first, size_t count) const {
    std::array<size_t, kThinBlock> corners;
    Pixel pixel(first, g_.out_height, g_.out_width);
    for (size_t i = 0; i < count; ++i, pixel.Advance()) {
      corners[i] = pixel.image * image_ + pixel.row * g_.stride_h * line_ +
                   pixel.column * g_.stride_w * g_.channels;
    }
    return corners;
  }

 private:
  const Geometry& g_;
  size_t line_, image_;
  Tensor values_;
  std::vector<size_t> offsets_;
};

// One panel of the product of A and B, where A(i, k) = values[rows[i] + depths[k]]. Calls
// write(first row, tile) for each tile.
template <class Writer>
HWY_NOINLINE HWY_FLATTEN void MultiplyScattered(const float* values, std::span<const size_t> rows,
                                                std::span<const size_t> depths, const float* panel,
                                                size_t columns, Writer write) {
  ForTiles<float>(rows.size(), columns, [&]<size_t kRows, size_t kVectors>(size_t row) {
    std::array<const float*, kRows> starts;
    for (size_t i = 0; i < kRows; ++i) starts[i] = values + rows[row + i];
    Tile<float, kRows, kVectors> tile;
    tile.Accumulate([&](size_t i, size_t k) { return starts[i][depths[k]]; }, panel, depths.size());
    write(row, tile);
  });
}

}  // namespace

void ThinConvolution::Forward(const Tensor& x, const FilterBank& filters, const Epilogue& epilogue,
                              Tensor& y) const {
  PaddedImages padded(g, x);
  const float* values = padded.Fill(team, x);
  const Tensor panels = PackFilters<float>(team, g, filters);
  const size_t window = padded.offsets().size();
  const size_t channels = g.out_channels;
  const size_t pixels = y.Size() / channels;
  const size_t block =
      std::clamp<size_t>(4096 / channels / kTileRows * kTileRows, kTileRows, kThinBlock);
  const size_t blocks = DivideUp(pixels, block);
  const Finish<float> finish(epilogue);
  auto* out = Out<float>(y);
  team.Deal(blocks, team.Parts(blocks, block * channels * window / 8), [&](size_t, size_t item) {
    const size_t first = item * block;
    const size_t count = std::min(block, pixels - first);
    const auto corners = padded.Corners(first, count);
    for (size_t j = 0; j < channels; j += kTileColumns<float>) {
      finish.Into(out, [&](auto store) {
        const auto write = [=](size_t row, const auto& tile) {
          tile.ForEach(channels - j, [=](size_t i, size_t c, size_t n, Vec<float> sums) {
            store(sums, (first + row + i) * channels + j + c, j + c, n);
          });
        };
        MultiplyScattered(values, {corners.data(), count}, padded.offsets(),
                          In<float>(panels) + j * window, channels - j, write);
      });
    }
    finish.Activate(out + first * channels, count, channels, channels);
  });
}

// The sums are taken transposed, [weights of a filter][filters], so that vectors run along dy.
void ThinConvolution::WeightGradient(const Tensor& x, const Tensor& dy, Tensor& dweight) const {
  PaddedImages padded(g, x);
  const float* values = padded.Fill(team, x);
  const size_t window = padded.offsets().size();
  const size_t channels = g.out_channels;
  const size_t pixels = dy.Size() / channels;
  const size_t parts = team.Parts(pixels, dweight.Size() / 8 + 1);
  const size_t shares = ShareCount(parts, pixels, kThinBlock);
  const Scratch<float> sums(x, dweight.Size(), shares);
  const Scratch<float> panels(x, kThinBlock * RoundUp(channels, kTileColumns<float>), parts);
  team.Deal(shares, parts, [&](size_t thread, size_t index) {
    const Part share = Part::Of(pixels, shares, index);
    std::fill_n(sums[index], dweight.Size(), 0);
    for (size_t first = share.begin; first < share.end; first += kThinBlock) {
      const size_t count = std::min(kThinBlock, share.end - first);
      const auto corners = padded.Corners(first, count);
      PackPanels<float>({In<float>(dy) + first * channels, channels, 1}, count, channels,
                        panels[thread]);
      for (size_t j = 0; j < channels; j += kTileColumns<float>) {
        const auto add = [=, to = sums[index] + j](size_t row, const auto& tile) {
          tile.ForEach(channels - j, [=](size_t i, size_t c, size_t n, Vec<float> more) {
            float* sum = to + (row + i) * channels + c;
            Store(Load(sum, n) + more, sum, n);
          });
        };
        MultiplyScattered(values, padded.offsets(), {corners.data(), count},
                          panels[thread] + j * count, channels - j, add);
      }
    }
  });
  Tensor transposed = Tensor::Uninitialized({window, channels}, x.device(), kFloat32);
  SumShares(team, sums, shares, transposed);
  TransposeInto(In<float>(transposed), channels, 1, window, channels, Out<float>(dweight), window);
}

// Windows overlap, so a thread takes whole images.
void ThinConvolution::InputGradient(const Tensor& dy, const Tensor& weight, Tensor& dx) const {
  PaddedImages padded(g, dx);
  const std::vector<size_t>& offsets = padded.offsets();
  const size_t window = offsets.size();
  const size_t per_image = g.out_height * g.out_width;
  const size_t parts = team.Parts(g.batch, per_image * weight.Size() / 8 + 1);
  const Scratch<float> windows(dx, kThinBlock * window, parts);
  const Scratch<float> scratch(dx, Product<float>::ScratchSize(), parts);
  float* values = padded.values();
  team.Deal(g.batch, parts, [&](size_t thread, size_t image) {
    const size_t end = (image + 1) * per_image;
    for (size_t first = image * per_image; first < end; first += kThinBlock) {
      const size_t count = std::min(kThinBlock, end - first);
      const Matrix<float> gradients = {In<float>(dy) + first * g.out_channels, g.out_channels, 1};
      Product<float>{
          count,           window, g.out_channels, gradients, {In<float>(weight), window, 1},
          windows[thread], window}
          .Run(scratch[thread]);
      const auto corners = padded.Corners(first, count);
      const float* from = windows[thread];
      for (size_t i = 0; i < count; ++i) {
        for (const size_t offset : offsets) values[corners[i] + offset] += *from++;
      }
    }
  });
  padded.ForEachRow(team, [to = Out<float>(dx)](const float* row, size_t first, size_t length) {
    std::copy_n(row, length, to + first);
  });
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
