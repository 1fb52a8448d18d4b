#include "check/sizes.h"

#include <fmt/format.h>

namespace singa::check {
namespace {

Window ThreeByThree(size_t pad) { return {.kernel = {3, 3}, .pad = {pad, pad}}; }

std::string StepsOf(const Window& window) {
  return fmt::format("stride {}x{}, pad {}x{}", window.stride[0], window.stride[1], window.pad[0],
                     window.pad[1]);
}

}  // namespace

std::vector<ProductSize> ProductSizes() {
  std::vector<ProductSize> sizes = {{1, 1, 1},     {1, 33, 1},     {67, 131, 97}, {5, 4099, 19},
                                    {1, 301, 401}, {2003, 17, 10}, {461, 3, 70},  {13, 3, 1601},
                                    {64, 128, 32}};  // Only aligned sizes reach tensor cores.
  for (const size_t size : kAwkwardSizes)
    sizes.insert(sizes.end(), {{size, 5, 9}, {3, size, 9}, {3, 5, size}});
  for (size_t rows = 1; rows <= 15; ++rows) sizes.push_back({rows, 4, 10 + (5 * rows)});
  return sizes;
}

std::string ConvolutionSize::Text() const {
  return fmt::format("{} * {}, {}, dilation {}x{}", ToString(x), ToString(WeightShape()),
                     StepsOf(window), window.dilation[0], window.dilation[1]);
}

std::vector<ConvolutionSize> ConvolutionSizes() {
  std::vector<ConvolutionSize> sizes = {
      // Strides, padding and dilation.
      {{2, 3, 9, 8}, 5, {{3, 3}, {2, 2}, {1, 1}}},
      {{2, 17, 8, 7}, 19, {{3, 3}, {2, 2}, {1, 1}}},
      {{2, 3, 11, 13}, 4, {{2, 5}, {3, 2}, {0, 2}, {2, 1}}},
      {{1, 5, 9, 9}, 7, {{3, 3}, {1, 1}, {2, 2}, {2, 2}}},
      {{1, 16, 7, 9}, 16, {{3, 2}, {2, 3}, {3, 1}, {3, 2}}},
      {{2, 2, 10, 11}, 3, {{2, 2}, {4, 4}}},        // Some inputs reach no output.
      {{2, 3, 3, 4}, 2, {{2, 2}, {1, 1}, {3, 4}}},  // Some outputs see only padding.
      {{3, 4, 5, 6}, 7, {{5, 6}}},                  // One window.
      {{2, 3, 1, 2}, 4, {{5, 5}, {1, 1}, {2, 2}}},  // A kernel larger than the image.
      {{2, 7, 1, 33}, 5, {{1, 7}, {1, 1}, {0, 3}}},
      {{1, 16, 5, 6}, 16, {{3, 3}, {1, 1}, {0, 2}}},
      {{1, 3, 15, 17}, 64, {{7, 7}, {2, 2}, {3, 3}}},
      // Groups.
      {{2, 6, 5, 7}, 9, ThreeByThree(1), 3},
      {{1, 32, 4, 5}, 32, ThreeByThree(1), 2},
      {{2, 4, 6, 5}, 2, {{2, 3}, {2, 1}, {1, 1}, {1, 2}}, 2},
      {{2, 12, 3, 3}, 8, {}, 4},
      {{2, 5, 6, 6}, 10, {{3, 3}, {1, 1}, {2, 2}, {2, 2}}, 5},
      // Kernels of one pixel.
      {{1, 1, 1, 1}, 1, {}},
      {{3, 17, 5, 3}, 33, {}},
      {{2, 257, 1, 1}, 7, {}},
      {{2, 16, 7, 6}, 32, {.stride = {2, 2}}},
      {{2, 5, 4, 3}, 7, {.pad = {1, 2}}},
      // Enough work for several threads.
      {{5, 1, 28, 28}, 32, ThreeByThree(1)},
      {{5, 32, 14, 13}, 32, ThreeByThree(1)},
      {{2, 128, 4, 4}, 144, ThreeByThree(1)},
      {{7, 16, 15, 16}, 32, {{3, 3}, {2, 2}, {1, 1}}},
  };
  for (const size_t channels : {7, 16, 33}) {  // A group for each channel.
    sizes.push_back({{2, channels, 5, 6}, channels, ThreeByThree(1), channels});
    sizes.push_back({{1, channels, 7, 6}, channels, {{3, 3}, {2, 2}, {1, 1}}, channels});
  }
  for (const size_t inputs : {1, 2, 3, 4}) {
    sizes.push_back({{2, inputs, 9, 11}, 16 + (inputs / 3), ThreeByThree(1)});
    sizes.push_back({{1, inputs, 8, 7}, 32, {{5, 5}}});
  }
  // 3×3 kernels, which Winograd's method cuts into tiles of pixels and panels of channels.
  for (size_t turn = 0; const size_t inputs : {1, 7, 16, 17, 32, 64}) {
    for (const size_t outputs : {1, 8, 16, 33, 48}) {
      sizes.push_back({{1 + (turn % 2), inputs, 4 + (turn % 4), 8 - (turn % 5)},
                       outputs,
                       ThreeByThree(turn % 3)});
      ++turn;
    }
  }
  for (const size_t pad : {0, 1, 2}) {
    for (const Shape& side :
         {Shape{1, 1}, {2, 5}, {3, 3}, {4, 4}, {7, 7}, {8, 8}, {9, 14}, {17, 3}}) {
      if (side[0] + (2 * pad) >= 3)
        sizes.push_back({{1, 16, side[0], side[1]}, 16, ThreeByThree(pad)});
    }
  }
  return sizes;
}

std::string PoolingSize::Text() const {
  return fmt::format("{}, kernel {}x{}, {}", ToString(x), window.kernel[0], window.kernel[1],
                     StepsOf(window));
}

std::vector<PoolingSize> PoolingSizes() {
  const Window halving = {{2, 2}, {2, 2}};
  const Window overlapping = {{3, 3}, {2, 2}, {1, 1}};
  std::vector<PoolingSize> sizes = {
      {{2, 3, 1, 2}, overlapping},
      {{3, 33, 25, 24}, overlapping},
      {{3, 20, 24, 25}, halving},
      // Whole images, one of more places than a byte counts.
      {{1, 2, 17, 19}, {{17, 19}}},
      {{3, 36, 8, 8}, {{8, 8}}},
      {{2, 257, 7, 7}, {{7, 7}}},
      {{2, 8, 41, 43}, {{41, 43}}},
  };
  for (const Window& window : {halving,
                               overlapping,
                               ThreeByThree(1),
                               {{3, 2}, {2, 3}, {0, 1}},
                               {{1, 1}, {2, 2}},
                               {{2, 2}, {3, 4}},
                               {{3, 4}, {2, 3}, {2, 3}},
                               {{7, 6}}}) {
    sizes.push_back({{2, 3, 7, 6}, window});
  }
  for (const size_t channels : kAwkwardSizes)
    sizes.insert(sizes.end(), {{{1, channels, 4, 3}, halving}, {{1, channels, 3, 4}, overlapping}});
  return sizes;
}

std::vector<Shape> NormalizationSizes() {
  std::vector<Shape> sizes = {{9001, 16}, {1003, 20}, {301, 36}, {50, 660}, {2, 33, 25, 24}};
  for (const size_t size : kAwkwardSizes)
    sizes.insert(sizes.end(), {{3, size}, {size, 3}, {2, size, 1, 2}});
  return sizes;
}

std::vector<ReductionSize> ReductionSizes() {
  std::vector<ReductionSize> sizes = {{{3001, 33}, {0}},
                                      {{3001, 33}, {1}},
                                      {{99033}, {0}},
                                      {{5, 67, 3, 4}, {1}},
                                      {{5, 6, 13, 4}, {0, 2}}};
  for (const size_t size : kAwkwardSizes) {
    for (const Shape& axes : {Shape{0}, {1}, {0, 1}})
      sizes.insert(sizes.end(), {{{size, 3}, axes}, {{3, size}, axes}});
  }
  return sizes;
}

std::vector<Shape> ScoreSizes() {
  std::vector<Shape> sizes = {{0, 3}, {1, 2}, {7, 17}, {1001, 37}, {2, 1031}};
  for (const size_t size : kAwkwardSizes) sizes.insert(sizes.end(), {{3, size}, {size, 3}});
  return sizes;
}

}  // namespace singa::check
